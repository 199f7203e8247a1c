package dashboard

import (
	"strconv"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var orgRoutes = []Route{
	{get, paths.Org(anyOrg), account.Viewer, func(v *visit) error { return v.redirect(paths.Webhooks(v.org.ID)) }},
	{get, paths.Settings(anyOrg), account.Viewer, showOrg},
	{post, paths.Settings(anyOrg), account.Owner, saveOrg},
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
	change := account.OrgChange{
		Name: new(v.field("name")), Language: new(v.field("language")), RequireTwoStep: new(v.field("require_two_step") == "true"),
	}
	if _, err := v.app.Accounts.UpdateOrg(v.ctx, v.actor(), v.org.ID, change); err != nil {
		return v.refuse(err, templates.OrgPage)
	}
	return v.done(paths.Settings(v.org.ID), "people.org.saved")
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
