package dashboard

import (
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/resend"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var resendRoutes = []Route{
	{get, paths.OperatorResend, account.Operator, showResend},
	{get, paths.OperatorResendPreview, account.Operator, func(v *visit) error { return v.redirect(paths.OperatorResend) }},
	{post, paths.OperatorResendPreview, account.Operator, previewResend},
	{post, paths.OperatorResend, account.Operator, startResend},
}

func showResend(v *visit) error { return v.resendForm(nil) }

// resendForm shows the form with what was typed, and why it was refused if it was.
func (v *visit) resendForm(refusal error) error {
	const suggestions = 250
	orgs, _, err := v.app.Accounts.Orgs(v.ctx, "", account.Page{Limit: suggestions})
	if err != nil {
		return err
	}
	page := func(form templates.Form) templ.Component { return templates.ResendPage(form, orgs) }
	if refusal != nil {
		return v.refuse(refusal, page)
	}
	return v.render(page(templates.Form{Values: v.r.Form}))
}

func previewResend(v *visit) error {
	if v.field("change") != "" {
		return v.resendForm(nil)
	}
	plan, err := v.planResend(time.Time{})
	if err != nil {
		return v.resendForm(err)
	}
	if err := v.audit(account.Entry{Org: plan.Org.ID, Actor: v.actor(), Action: "resend.previewed", At: plan.Selection.AsOf}); err != nil {
		return err
	}
	preview, err := v.app.Resend.Preview(v.ctx, plan)
	if err != nil {
		return err
	}
	return v.render(templates.ResendPreviewPage(plan, preview, v.resendFields(plan)))
}

// resendFields spell out a plan, so that the next step reads it exactly as it was previewed.
func (v *visit) resendFields(plan *resend.Plan) url.Values {
	fields := url.Values{"org": {plan.Org.ID}, "as_of": {plan.Selection.AsOf.Format(time.RFC3339Nano)}}
	for _, name := range []string{"endpoint", "include_delivered", "include_superseded"} {
		if value := v.field(name); value != "" {
			fields.Set(name, value)
		}
	}
	if filter := plan.Selection.Filter; filter.From.IsZero() {
		fields.Set("ids", plan.List.Text())
	} else {
		fields.Set("from", filter.From.Format(time.RFC3339Nano))
		fields.Set("to", filter.To.Format(time.RFC3339Nano))
	}
	return fields
}

func startResend(v *visit) error {
	asOf, _ := time.Parse(time.RFC3339Nano, v.field("as_of")) // Without a preview, the time is now.
	plan, err := v.planResend(asOf)
	if err != nil {
		return v.resendForm(err)
	}
	bulk, err := v.app.Resend.Start(v.ctx, v.actor(), plan)
	if err != nil {
		return err
	}
	if bulk == nil {
		v.notify(templates.Info, "resend.nothing_left")
		return v.redirect(paths.Deliveries(plan.Org.ID))
	}
	return v.redirect(paths.BulkProgress(bulk.Org, bulk.ID.String()))
}

func (v *visit) planResend(asOf time.Time) (*resend.Plan, error) {
	list, err := v.resendList()
	if err != nil {
		return nil, err
	}
	order := resend.Order{
		Org: v.field("org"), List: list, From: v.field("from"), To: v.field("to"), Zone: v.zone(), Endpoint: v.field("endpoint"), AsOf: asOf,
	}
	if err := v.readFlags(map[string]*bool{"include_delivered": &order.IncludeDelivered, "include_superseded": &order.IncludeSuperseded}); err != nil {
		return nil, err
	}
	return v.app.Resend.Plan(v.ctx, order)
}

// resendList reads the pasted or uploaded IDs. A browser cannot be given a file back, so a file's
// text moves into the text area, where it outlasts a refusal.
func (v *visit) resendList() (resend.List, error) {
	pasted := strings.TrimSpace(v.field("ids")) != ""
	file, _, err := v.r.FormFile("file")
	switch {
	case err != nil && !pasted:
		return resend.List{}, nil
	case err != nil:
		return resend.ReadList(strings.NewReader(v.field("ids")), v.field("column"))
	}
	defer file.Close()
	if pasted {
		return resend.List{}, problem.Field("file", "resend.list_and_file")
	}
	text, err := resend.ReadText(file)
	if refusal := problem.From(err); refusal != nil {
		return resend.List{}, refusal.At("file")
	} else if err != nil {
		return resend.List{}, err
	}
	v.r.Form.Set("ids", text)
	return resend.ReadList(strings.NewReader(text), v.field("column"))
}
