package dashboard

import (
	"encoding/json"
	"fmt"

	"github.com/gorilla/sessions"

	"github.com/kurier/kurier/internal/sso"
	"github.com/kurier/kurier/templates/paths"
)

const (
	flowKey = "flow"
	nextKey = "next"
	// maxKeptPath keeps the cookie below the 4 KiB that browsers store.
	maxKeptPath = 1500
)

// It begins with a link and not a form, whose redirect to the provider the CSP's form-action would stop.
var ssoRoutes = []Route{
	{get, paths.LoginSSO, Anyone, withFlowCookie(beginSSO)},
	{get, sso.CallbackPath, Anyone, withFlowCookie(finishSSO)},
}

func withFlowCookie(handle func(*visit, *sessions.Session) error) func(*visit) error {
	return func(v *visit) error {
		if v.app.SSO == nil {
			return errNoPage
		}
		cookie, _ := v.cookies.New(v.r, v.cookieName()+"-sso") // A cookie that cannot be read counts as none.
		return handle(v, cookie)
	}
}

func beginSSO(v *visit, cookie *sessions.Session) error {
	page, flow, err := v.app.SSO.Begin(v.ctx)
	if err != nil {
		return v.refuse(err, v.signInPage)
	}
	encoded, err := json.Marshal(flow)
	if err != nil {
		return fmt.Errorf("encode sign-in: %w", err)
	}
	cookie.Values = map[any]any{flowKey: encoded}
	if len(v.next()) <= maxKeptPath {
		cookie.Values[nextKey] = v.next()
	}
	cookie.Options.MaxAge = int(sso.FlowLife.Seconds())
	if err := v.save(cookie); err != nil {
		return err
	}
	return v.redirect(page)
}

func finishSSO(v *visit, cookie *sessions.Session) error {
	var flow sso.Flow
	encoded, _ := cookie.Values[flowKey].([]byte)
	_ = json.Unmarshal(encoded, &flow) // No flow is refused like one that has expired.
	next, _ := cookie.Values[nextKey].(string)
	v.r.Form.Set("next", next)
	cookie.Values, cookie.Options.MaxAge = nil, -1
	if err := v.save(cookie); err != nil {
		return err
	}
	identity, err := v.app.SSO.Finish(v.ctx, flow, v.r.URL.Query())
	if err != nil {
		return v.refuse(err, v.signInPage)
	}
	session, err := v.app.Accounts.SignInAs(v.ctx, identity)
	if err != nil {
		return v.refuse(err, v.signInPage)
	}
	session.Next = v.next()
	return v.enter(session)
}
