package dashboard

import (
	"cmp"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var profileRoutes = []Route{
	{get, paths.Profile, SignedIn, showProfile},
	{post, paths.Profile, SignedIn, saveProfile},
	{post, paths.Password, SignedIn, changePassword},
	{post, paths.LogoutOthers, SignedIn, signOutElsewhere},
}

func (v *visit) storedProfile() templates.Form {
	return filled("name", v.visitor.Name, "language", string(v.visitor.Language))
}

func showProfile(v *visit) error {
	return v.render(templates.ProfilePage(v.visitor, v.storedProfile(), templates.Form{}))
}

func saveProfile(v *visit) error {
	if err := v.app.Accounts.UpdateProfile(v.ctx, v.visitor, v.field("name"), v.field("language")); err != nil {
		return v.refuse(err, func(form templates.Form) templ.Component {
			return templates.ProfilePage(v.visitor, form, templates.Form{})
		})
	}
	// The notice is in the language of the page that will show it.
	v.language, _ = i18n.Match(cmp.Or(v.field("language"), v.r.Header.Get("Accept-Language")))
	return v.done(paths.Profile, "people.profile.saved")
}

func changePassword(v *visit) error {
	session, err := v.app.Accounts.ChangePassword(v.ctx, v.visitor, v.r.PostFormValue("current_password"), v.r.PostFormValue("password"), v.client())
	if err != nil {
		return v.refuse(err, func(form templates.Form) templ.Component {
			return templates.ProfilePage(v.visitor, v.storedProfile(), form)
		})
	}
	v.notify(templates.Success, "people.profile.password_changed")
	session.Next = paths.Profile
	return v.enter(session)
}

func signOutElsewhere(v *visit) error {
	if err := v.app.Accounts.SignOutElsewhere(v.ctx, v.visitor); err != nil {
		return err
	}
	return v.done(paths.Profile, "people.profile.signed_out_elsewhere")
}
