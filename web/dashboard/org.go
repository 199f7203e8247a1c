package dashboard

import (
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var orgRoutes = []Route{
	{get, paths.Org(anyOrg), account.Viewer, func(v *visit) error { return v.redirect(paths.Webhooks(v.org.ID)) }},
	{get, paths.Settings(anyOrg), account.Viewer, showOrg},
	{post, paths.Settings(anyOrg), account.Owner, saveOrg},
	{get, paths.DeleteOrg(anyOrg), account.Operator, askDeleteOrg},
	{post, paths.DeleteOrg(anyOrg), account.Operator, deleteOrg},
	{get, paths.Operator, account.Operator, goHome},
	{get, paths.OperatorNewOrg, account.Operator, showNewOrg},
	{post, paths.OperatorNewOrg, account.Operator, createOrg},
}

func showOrg(v *visit) error {
	return v.render(templates.OrgPage(filled(
		"name", v.org.Name, "language", string(v.org.Language), "require_two_step", strconv.FormatBool(v.org.RequireTwoStep),
	)))
}

func saveOrg(v *visit) error {
	change := account.OrgChange{Name: new(v.field("name")), Language: new(v.field("language")), RequireTwoStep: new(bool)}
	if err := v.readFlags(map[string]*bool{"require_two_step": change.RequireTwoStep}); err != nil {
		return err
	}
	if _, err := v.app.Accounts.UpdateOrg(v.ctx, v.actor(), v.org.ID, change); err != nil {
		return v.refuse(err, templates.OrgPage)
	}
	return v.done(paths.Settings(v.org.ID), "people.org.saved")
}

func askDeleteOrg(v *visit) error { return v.render(templates.DeleteOrgPage(v.org.Name, filled())) }

func deleteOrg(v *visit) error {
	if !strings.EqualFold(strings.TrimSpace(v.field("id")), v.org.ID) {
		return v.refuse(problem.Field("id", "people.org.delete_mismatch"), func(form templates.Form) templ.Component {
			return templates.DeleteOrgPage(v.org.Name, form)
		})
	}
	if err := v.app.Accounts.DeleteOrg(v.ctx, v.actor(), v.org.ID); err != nil {
		return err
	}
	return v.done(paths.OperatorOrgs, "people.org.deleted", "Org", v.org.Name)
}

func showNewOrg(v *visit) error {
	return v.render(templates.NewOrgPage(filled("language", string(v.language))))
}

func createOrg(v *visit) error {
	org, err := v.app.Accounts.CreateOrg(v.ctx, v.actor(), account.NewOrg{
		ID: v.field("id"), Name: v.field("name"), OwnerEmail: v.field("owner_email"), Language: v.field("language"),
	})
	if err != nil {
		return v.refuse(err, templates.NewOrgPage)
	}
	v.notify(templates.Success, "people.org.created", "Org", org.Name)
	v.notifyInvited(v.field("owner_email"))
	return v.redirect(paths.Members(org.ID))
}
