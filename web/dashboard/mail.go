package dashboard

import (
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// An organisation sees its own mail on the pages on which operators see all.
var mailRoutes = slices.Concat(mailRoutesOf(anyOrg, account.Admin), mailRoutesOf(account.Platform, account.Operator), []Route{
	{post, paths.OperatorMail, account.Operator, sendTestMail},
	{post, paths.SendMail("{mail}"), account.Operator, sendMailNow},
})

func mailRoutesOf(org string, least account.Role) []Route {
	return []Route{
		{get, paths.Mail(org), least, showMailQueue},
		{get, paths.OneMail(org, "{mail}"), least, showMail},
	}
}

func (v *visit) mailScope() mail.Scope {
	if v.org.ID == account.Platform {
		return mail.Everyone
	}
	return mail.Of(v.org.ID)
}

func (v *visit) mailID() int64 {
	id, _ := strconv.ParseInt(v.r.PathValue("mail"), 10, 64) // Nonsense names no mail.
	return id
}

func (v *visit) mailQueue() (queue templates.MailQueue, err error) {
	queue = templates.MailQueue{All: v.field("show") == "all", CanSend: v.app.Mail.Configured()}
	if queue.Counts, err = v.app.Mail.Count(v.ctx, v.mailScope()); err != nil {
		return queue, err
	}
	queue.Mails, queue.Next, err = v.app.Mail.List(v.ctx, v.mailScope(), mail.Filter{Unsent: !queue.All, Cursor: v.field("cursor")})
	return queue, err
}

func showMailQueue(v *visit) error {
	queue, err := v.mailQueue()
	if err != nil {
		return err
	}
	return v.render(templates.MailQueuePage(queue, filled("to", v.visitor.Email)))
}

func showMail(v *visit) error {
	message, err := v.app.Mail.Get(v.ctx, v.mailScope(), v.mailID())
	if err != nil {
		return err
	}
	return v.render(templates.MailPage(message))
}

func sendTestMail(v *visit) error {
	if refusal := v.app.Accounts.SendTestMail(v.ctx, v.actor(), v.field("to"), v.language); refusal != nil {
		queue, err := v.mailQueue()
		if err != nil {
			return err
		}
		return v.refuse(refusal, func(form templates.Form) templ.Component { return templates.MailQueuePage(queue, form) })
	}
	v.notify(templates.Info, "people.mail.test_queued")
	return v.redirect(paths.With(paths.OperatorMail, "show", "all"))
}

func sendMailNow(v *visit) error {
	if err := v.app.Accounts.SendMailNow(v.ctx, v.actor(), mail.Everyone, v.mailID()); err != nil {
		return err
	}
	return v.redirect(paths.OneMail(account.Platform, v.r.PathValue("mail")))
}

// stuckAlertsBanner tells on the dashboard what the emails could not.
func stuckAlertsBanner(v *visit) (templ.Component, error) {
	if !v.role.AtLeast(account.Admin) {
		return nil, nil
	}
	counts, err := v.app.Mail.Count(v.ctx, v.mailScope())
	if err != nil || counts.StuckAlerts == 0 {
		return nil, err
	}
	return templates.StuckAlertsBanner(counts.StuckAlerts, v.app.Mail.Configured()), nil
}
