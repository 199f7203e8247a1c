package dashboard_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/templates/paths"
	"github.com/kurier/kurier/web/dashboard"
)

var (
	appSecret    = regexp.MustCompile(`(?:[A-Z2-7]{4} ){7}[A-Z2-7]{4}`)
	recoveryCode = regexp.MustCompile(`(?:[A-Z2-7]{4}-){3}[A-Z2-7]{4}`)
)

// authenticator reads the secret off a page. Each call of the result waits a step and gives a code as apps show it.
func authenticator(t *testing.T, s *apptest.Server, page string) func() string {
	t.Helper()
	shared := strings.ReplaceAll(appSecret.FindString(page), " ", "")
	require.NotEmpty(t, shared)
	return func() string {
		s.DB.Advance(30 * time.Second)
		code, err := totp.GenerateCode(shared, s.DB.Now())
		require.NoError(t, err)
		return code[:3] + " " + code[3:]
	}
}

func (p *person) turnOnTwoStep(s *apptest.Server) (nextCode func() string) {
	p.t.Helper()
	nextCode = authenticator(p.t, s, p.get(paths.TwoStep).text)
	require.Len(p.t, recoveryCode.FindAllString(p.post(paths.TwoStep, "code", nextCode()).text, -1), 10)
	return nextCode
}

func requireTwoStep(t *testing.T, s *apptest.Server, org string) {
	t.Helper()
	var saved struct {
		Required bool `json:"require_two_step"`
	}
	kuriertest.NewClient(t, s.URL, apptest.PlatformKey).Must(t, http.MethodPatch, "/orgs/"+org, map[string]bool{"require_two_step": true}, &saved)
	require.True(t, saved.Required)
}

func TestEveryRouteWaitsForTheSecondStep(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "globex")
	owner, operator, halfIn := signedIn(t, s, account.Owner, "acme"), signedIn(t, s, account.Operator, ""), signedIn(t, s, account.Admin, "acme")
	halfIn.turnOnTwoStep(s)
	require.Equal(t, paths.LoginCode, halfIn.signIn("admin@acme.example", apptest.Password).location())
	requireTwoStep(t, s, "acme")
	wildcard := regexp.MustCompile(`\{\w+\}`)

	for _, route := range dashboard.Routes() {
		path := wildcard.ReplaceAllString(strings.NewReplacer("{org}", "acme", "{$}", "").Replace(route.Path), "x")
		if route.Least == dashboard.Anyone {
			continue
		}
		assert.Regexp(t, `^/login($|\?)`, halfIn.do(route.Method, path, "").location(), "%s without the code", path)
		if route.Least != dashboard.SignedIn {
			assert.Regexp(t, `^/profile/two-step\?next=`, operator.do(route.Method, path, "").location(), "%s as an operator", path)
		}
		if strings.Contains(route.Path, "{org}") && route.Least != account.Operator {
			assert.Regexp(t, `^/profile/two-step\?next=`, owner.do(route.Method, path, "").location(), "%s as an owner", path)
		}
	}

	require.NoError(t, s.Accounts.Invite(t.Context(), account.CommandLine, "globex", "owner@acme.example", account.Viewer))
	assert.Equal(t, paths.Webhooks("globex"), owner.get(paths.Home).location())
	assert.Equal(t, http.StatusOK, owner.get(paths.Members("globex")).status)
	assert.Equal(t, http.StatusSeeOther, operator.get(paths.Members("globex")).status)
	nextCode := operator.turnOnTwoStep(s)
	assert.Contains(t, operator.get(paths.Audit("acme")).text, "Two-step sign-in required")
	operator.post(paths.TwoStepOff, "code", nextCode())
	assert.Equal(t, http.StatusSeeOther, operator.get(paths.Audit("acme")).status)
}

func TestAGuestConfirmsTheAddressAndAPortalLinkIsExempt(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	requireTwoStep(t, s, "acme")
	const email = "guest@acme.example"
	copied, err := s.Accounts.InviteByLink(t.Context(), account.CommandLine, "acme", email, account.Viewer)
	require.NoError(t, err)
	portalLink, _, err := s.Accounts.CreatePortalLink(t.Context(), account.CommandLine, "acme", account.PortalGuest{Email: email})
	require.NoError(t, err)
	guest, portal := stranger(t, s), stranger(t, s)

	assert.Equal(t, http.StatusOK, portal.follow(portal.post(portalLink)).status)
	assert.Contains(t, guest.follow(guest.follow(guest.post(copied, "password", apptest.Password))).text, "Confirm your email address first")
	for _, p := range []*person{guest, portal} {
		assert.Equal(t, http.StatusForbidden, p.post(paths.TwoStep, "code", "123456").status)
		assert.Equal(t, http.StatusConflict, p.post(paths.TwoStepOff, "code", "123456").status)
	}

	guest.post(paths.LoginLink, "email", email)
	guest.post(s.Inbox.Wait(t, email, "sign-in link for").Link())
	guest.turnOnTwoStep(s)
	assert.Equal(t, http.StatusOK, guest.get(paths.Members("acme")).status)
}

func TestAnAppsCodesOutlastAKeyRotation(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	nextCode := signedIn(t, s, account.Operator, "").turnOnTwoStep(s)
	box, err := secret.NewBox(secret.NewKey())
	require.NoError(t, err)

	_, err = s.RotateKey(t.Context(), account.CommandLine, func() (*secret.Box, error) { return box, nil })
	require.NoError(t, err)

	restarted := s.Peer(t, func(c *app.Config) { c.Box = box })
	restarted.DB.Advance(time.Minute)
	p := stranger(t, restarted)
	p.signIn("operator@platform.example", apptest.Password)
	assert.Equal(t, paths.Home, p.post(paths.LoginCode, "code", nextCode()).location())
}

func TestTwoStepSignInInChromium(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	email := s.AddOrg(t, "acme")
	s.AddUser(t, email, account.Owner, "acme")
	b := browsertest.New(t, s.URL)
	b.Open(paths.Settings("acme"))
	b.SignIn(email, apptest.Password)
	b.Click("Require two-step sign-in")
	b.Check("two-step-required")
	b.Click("Save")

	b.Tour("two-step-set-up", b.Location())
	nextCode := authenticator(t, s, b.Text("main"))
	b.Fill("code", "12345")
	b.Click("Turn on")
	b.WaitText("This code is wrong")
	b.Fill("code", nextCode())
	b.Click("Turn on")
	recovery := recoveryCode.FindString(b.Text("pre"))
	b.Check("recovery-codes")
	b.Click("I have saved them")
	assert.Equal(t, paths.Settings("acme"), b.Location())

	b.Click(email)
	b.Click("Sign out")
	b.Open(paths.Members("acme"))
	b.SignIn(email, apptest.Password)
	b.Tour("two-step-code", b.Location())
	b.Fill("code", recovery)
	b.Click("Sign in")
	b.WaitText("You have 9 recovery codes left.")
	assert.Equal(t, paths.Members("acme"), b.Location())

	b.Tour("two-step", paths.TwoStep)
	b.Fill("code", nextCode())
	b.Click("Make new recovery codes")
	assert.NotContains(t, b.Text("pre"), recovery)
	b.Click("I have saved them")
	b.Click("Manage two-step sign-in")
	b.Fill("code", nextCode())
	b.Click("Turn off")
	b.WaitText("Two-step sign-in is off.")
}
