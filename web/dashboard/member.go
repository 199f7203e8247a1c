package dashboard

import (
	"strings"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var memberRoutes = []Route{
	{get, paths.Members(anyOrg), account.Viewer, showMembers},
	{get, paths.Invite(anyOrg), account.Owner, showInvite},
	{post, paths.Invite(anyOrg), account.Owner, invite},
	{get, paths.InvitationLink(anyOrg), account.Owner, showInvitationLink},
	{post, paths.MemberRole(anyOrg), account.Owner, setRole},
	{get, paths.RemoveMember(anyOrg), account.Owner, askRemoveMember},
	{post, paths.RemoveMember(anyOrg), account.Owner, removeMember},
}

func showMembers(v *visit) error {
	members, err := v.app.Accounts.Members(v.ctx, v.org.ID)
	if err != nil {
		return err
	}
	return v.render(templates.MembersPage(members))
}

func (v *visit) invitePage(form templates.Form) templ.Component {
	return templates.InvitePage(form, v.app.Mail.Configured())
}

// showInvite takes address and role from the query, so that someone can be invited again.
func showInvite(v *visit) error {
	if v.field("role") == "" {
		v.r.Form.Set("role", string(account.Viewer))
	}
	return v.render(v.invitePage(templates.Form{Values: v.r.Form}))
}

func showInvitationLink(v *visit) error {
	link, err := v.takeOnce(v.org.ID + " " + v.field("email"))
	if err != nil {
		return err
	}
	if link == "" {
		v.notify(templates.Info, "people.link_shown_before")
		return v.redirect(paths.Members(v.org.ID))
	}
	return v.render(templates.InvitationLinkPage(v.field("email"), link))
}

func invite(v *visit) error {
	email, role := strings.TrimSpace(v.field("email")), account.Role(v.field("role"))
	if v.field("by") == "link" {
		link, err := v.app.Accounts.InviteByLink(v.ctx, v.actor(), v.org.ID, email, role)
		if err != nil {
			return v.refuse(err, v.invitePage)
		}
		return v.showOnce(paths.With(paths.InvitationLink(v.org.ID), "email", email), v.org.ID+" "+email, link)
	}
	if err := v.app.Accounts.Invite(v.ctx, v.actor(), v.org.ID, email, role); err != nil {
		return v.refuse(err, v.invitePage)
	}
	v.notifyInvited(email)
	return v.redirect(paths.Members(v.org.ID))
}

func (v *visit) notifyInvited(email string) {
	if v.app.Mail.Configured() {
		v.notify(templates.Success, "people.members.invited", "Email", email)
	} else {
		v.notify(templates.Warning, "people.members.invited_unsent", "Email", email)
	}
}

func setRole(v *visit) error {
	if err := v.app.Accounts.SetRole(v.ctx, v.actor(), v.org.ID, v.field("email"), account.Role(v.field("role"))); err != nil {
		return v.keepMember(err)
	}
	return v.done(paths.Members(v.org.ID), "people.members.role_saved", "Email", v.field("email"))
}

func askRemoveMember(v *visit) error {
	members, err := v.app.Accounts.Members(v.ctx, v.org.ID)
	if err != nil {
		return err
	}
	for _, member := range members {
		if member.Email == v.field("email") {
			return v.render(templates.RemoveMemberPage(member))
		}
	}
	return errNoPage
}

func removeMember(v *visit) error {
	email := v.field("email")
	if err := v.app.Accounts.RemoveMember(v.ctx, v.actor(), v.org.ID, email); err != nil {
		return v.keepMember(err)
	}
	if email == v.visitor.Email {
		return v.done(paths.Home, "people.members.left", "Org", v.org.Name)
	}
	return v.done(paths.Members(v.org.ID), "people.members.removed", "Email", email)
}

// keepMember shows the list again, with the reason why the last owner stays.
func (v *visit) keepMember(refusal error) error {
	if !problem.Is(refusal, problem.Conflict) {
		return refusal
	}
	members, err := v.app.Accounts.Members(v.ctx, v.org.ID)
	if err != nil {
		return err
	}
	v.notices = append(v.notices, templates.Notice{Tone: templates.Danger, Text: problem.From(refusal).Message(v.language)})
	return v.respond(int(problem.Conflict), templates.MembersPage(members))
}
