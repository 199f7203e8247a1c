package dashboard

import (
	"errors"
	"net/http"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// Only the POST uses a mailed link up, since mail scanners GET every link that they see.
var linkRoutes = []Route{
	{get, paths.Link("{token}"), Anyone, withLink(showLink)},
	{post, paths.Link("{token}"), Anyone, withLink(useLink)},
}

func withLink(handle func(*visit, account.Link) error) func(*visit) error {
	return func(v *visit) error {
		link, err := v.app.Accounts.PeekLink(v.ctx, v.r.PathValue("token"))
		if err == nil {
			if link.Kind == account.Portal {
				v.language = link.Language.Or(v.language)
			}
			err = handle(v, link)
		}
		if errors.Is(err, account.ErrBadLink) {
			return v.respond(http.StatusNotFound, templates.BadLinkPage())
		}
		return err
	}
}

func showLink(v *visit, link account.Link) error {
	// The platform's app redirects to a portal link, so no scanner sees it. It still asks before it
	// ends a sign-in that the person made themselves.
	ownSession := v.visitor.Kind == account.UserSession || v.visitor.Kind == account.GuestSession
	if link.Kind == account.Portal && v.r.Method == http.MethodGet && !ownSession {
		return useLink(v, link)
	}
	return v.render(templates.LinkPage(link, templates.Form{}))
}

func useLink(v *visit, link account.Link) error {
	answers := account.LinkForm{Email: v.field("email"), Name: v.field("name"), Password: v.r.PostFormValue("password")}
	session, err := v.app.Accounts.UseLink(v.ctx, v.r.PathValue("token"), answers)
	if err != nil {
		return v.refuse(err, func(form templates.Form) templ.Component { return templates.LinkPage(link, form) })
	}
	if link.Kind == account.PasswordReset && !session.NeedsCode {
		v.notify(templates.Success, "people.profile.password_changed")
	}
	return v.enter(session)
}
