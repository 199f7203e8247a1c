package dashboard

import (
	"cmp"
	"context"
	"slices"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var signInRoutes = []Route{
	{get, paths.Home + "{$}", SignedIn, goHome},
	{get, paths.Login, Anyone, showSignIn},
	{post, paths.Login, Anyone, signIn},
	{get, paths.LoginLink, Anyone, showSignIn},
	{post, paths.LoginLink, Anyone, mailSignInLink},
	{get, paths.ForgotPassword, Anyone, showForgotPassword},
	{post, paths.ForgotPassword, Anyone, mailPasswordReset},
	{post, paths.Logout, Anyone, signOut},
}

func goHome(v *visit) error {
	switch {
	case v.visitor.Operator:
		return v.redirect(paths.OperatorOrgs)
	case len(v.visitor.Orgs) > 0:
		// An organisation that would first ask for two-step sign-in must not bar the way to the others.
		open := slices.IndexFunc(v.visitor.Orgs, func(m account.Membership) bool { return v.visitor.TwoStep || !m.RequireTwoStep })
		return v.redirect(paths.Webhooks(v.visitor.Orgs[max(open, 0)].Org))
	default:
		return v.render(templates.NoOrgPage())
	}
}

func (v *visit) signInPage(form templates.Form) templ.Component {
	return templates.SignInPage(form, v.next(), v.app.SSO != nil)
}

func showSignIn(v *visit) error {
	if v.visitor.Kind == account.UserSession {
		return v.redirect(cmp.Or(v.next(), paths.Home))
	}
	return v.render(v.signInPage(templates.Form{}))
}

func signIn(v *visit) error {
	session, err := v.app.Accounts.SignIn(v.ctx, v.field("email"), v.r.PostFormValue("password"), v.client())
	if err != nil {
		return v.refuse(err, v.signInPage)
	}
	session.Next = v.next()
	return v.enter(session)
}

// enter signs this browser in and leads on, by way of the second step if one is due.
func (v *visit) enter(session account.Session) error {
	if err := v.setToken(session.Token); err != nil {
		return err
	}
	if session.NeedsCode {
		return v.redirect(paths.With(paths.LoginCode, "next", session.Next))
	}
	return v.redirect(cmp.Or(session.Next, paths.Home))
}

func signOut(v *visit) error {
	if err := v.setToken(""); err != nil {
		return err
	}
	return v.done(paths.Login, "people.signin.signed_out")
}

func (v *visit) forgotPasswordPage(form templates.Form) templ.Component {
	return templates.ForgotPasswordPage(form, v.next())
}

func showForgotPassword(v *visit) error { return v.render(v.forgotPasswordPage(templates.Form{})) }

func mailSignInLink(v *visit) error { return v.mailLink(v.app.Accounts.MailSignInLink, v.signInPage) }

func mailPasswordReset(v *visit) error {
	return v.mailLink(v.app.Accounts.MailPasswordReset, v.forgotPasswordPage)
}

func (v *visit) mailLink(send func(context.Context, account.LinkRequest) error, page func(templates.Form) templ.Component) error {
	request := account.LinkRequest{Email: v.field("email"), Next: v.next(), Language: v.language, Client: v.client()}
	if err := send(v.ctx, request); err != nil {
		return v.refuse(err, page)
	}
	return v.render(templates.LinkMailedPage(request.Email, request.Next, v.app.Mail.Configured()))
}
