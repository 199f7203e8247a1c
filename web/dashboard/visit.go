package dashboard

import (
	"context"
	"errors"
	"net/http"

	"github.com/gorilla/sessions"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
)

// visit is one request on its way through the dashboard.
type visit struct {
	*server
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context

	cookie   *sessions.Session
	visitor  account.Visitor // zero unless signed in
	org      account.Org     // zero unless the path names one
	role     account.Role    // in org
	language i18n.Language
	notices  []templates.Notice
}

func (s *server) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{server: s, w: w, r: r, ctx: r.Context()}
	v.cookie, _ = s.cookies.New(r, s.cookieName()) // A cookie that cannot be read counts as none.
	v.language, _ = i18n.Match(r.Header.Get("Accept-Language"))
	return v
}

// admit does all that must be done before a route's handler runs.
func (v *visit) admit(least account.Role) error {
	if v.origins.Check(v.r) != nil {
		return errCrossOrigin
	}
	err := v.identify()
	if least == Anyone {
		if err != nil && !errors.Is(err, account.ErrSignedOut) {
			return err
		}
		return v.parseForm(maxPublicForm)
	}
	if err != nil {
		return err
	}
	if err := v.authorize(least); err != nil {
		return err
	}
	if err := v.auditOperatorView(); err != nil {
		return err
	}
	return v.parseForm(maxForm)
}

func (v *visit) identify() (err error) {
	if v.token() == "" {
		return account.ErrSignedOut
	}
	v.visitor, err = v.app.Accounts.Visitor(v.ctx, v.token())
	v.language = v.visitor.Language.Or(v.language)
	return err
}

func (v *visit) authorize(least account.Role) (err error) {
	org := v.r.PathValue("org")
	v.role = v.visitor.RoleIn(org)
	if org != "" {
		if v.role == "" {
			return errNoPage
		}
		if v.org, err = v.app.Accounts.Org(v.ctx, org); err != nil {
			return err
		}
	}
	if least == SignedIn {
		return nil
	}
	if !v.role.AtLeast(least) {
		return problem.New(problem.Forbidden, "shell.error.role", "Role", v.t("shell.role."+string(least)))
	}
	return v.requireTwoStep()
}

func (v *visit) actor() account.Actor { return v.visitor.Actor() }

func (v *visit) t(id string, args ...any) string { return v.language.T(id, args...) }
