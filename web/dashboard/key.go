package dashboard

import (
	"slices"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// The platform's keys have the same pages as an organisation's.
var keyRoutes = slices.Concat(keyRoutesOf(anyOrg, account.Admin), keyRoutesOf(account.Platform, account.Operator))

func keyRoutesOf(org string, least account.Role) []Route {
	return []Route{
		{get, paths.Keys(org), least, showKeys},
		{get, paths.NewKey(org), least, showNewKey},
		{post, paths.NewKey(org), least, createKey},
		{get, paths.CreatedKey(org, "{key}"), least, showCreatedKey},
		{get, paths.RevokeKey(org, "{key}"), least, askRevokeKey},
		{post, paths.RevokeKey(org, "{key}"), least, revokeKey},
	}
}

func showKeys(v *visit) error {
	keys, next, err := v.app.Accounts.Keys(v.ctx, v.org.ID, v.page())
	if err != nil {
		return err
	}
	return v.render(templates.KeysPage(keys, next, v.org.ID == account.Platform && v.app.PlatformKey != ""))
}

func showNewKey(v *visit) error {
	return v.render(templates.NewKeyPage(filled("scopes", string(account.Read))))
}

func createKey(v *visit) error {
	var scopes []account.Scope
	for _, scope := range v.r.Form["scopes"] {
		scopes = append(scopes, account.Scope(scope))
	}
	key, token, err := v.app.Accounts.CreateKey(v.ctx, v.actor(), v.org.ID, v.field("name"), scopes)
	if err != nil {
		return v.refuse(err, templates.NewKeyPage)
	}
	return v.showOnce(paths.CreatedKey(v.org.ID, key.ID.String()), key.ID.String(), token)
}

func showCreatedKey(v *visit) error {
	key, err := v.app.Accounts.Key(v.ctx, v.org.ID, v.r.PathValue("key"))
	if err != nil {
		return err
	}
	token, err := v.takeOnce(key.ID.String())
	if err != nil {
		return err
	}
	if token == "" {
		v.notify(templates.Info, "people.keys.shown_before")
		return v.redirect(paths.Keys(v.org.ID))
	}
	return v.render(templates.CreatedKeyPage(key, token, v.app.PublicURL.JoinPath("api/v1").String()))
}

func askRevokeKey(v *visit) error {
	key, err := v.app.Accounts.Key(v.ctx, v.org.ID, v.r.PathValue("key"))
	if err != nil {
		return err
	}
	return v.render(templates.RevokeKeyPage(key))
}

func revokeKey(v *visit) error {
	if err := v.app.Accounts.RevokeKey(v.ctx, v.actor(), v.org.ID, v.r.PathValue("key")); err != nil {
		return err
	}
	return v.done(paths.Keys(v.org.ID), "people.keys.revoked")
}
