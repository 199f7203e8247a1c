package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
)

func TestALinksLifeStartsWhenItsMailIsSent(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.db.Advance(30 * 24 * time.Hour)
	require.NoError(t, account.Purge(ctx, f.db))
	assert.Zero(t, f.rows("link_tokens"))

	token := f.token(f.mailTo(owner, "invited").Link())
	assert.Zero(t, f.rows("mails m WHERE m::text LIKE '%"+token+"%'"))
	f.db.Advance(6 * 24 * time.Hour)
	require.NoError(t, account.Purge(ctx, f.db))
	link, err := f.PeekLink(ctx, token)
	require.NoError(t, err)
	assert.Equal(t, []any{account.Invitation, "ACME Ltd", account.Owner, true}, []any{link.Kind, link.OrgName, link.Role, link.AsksPassword()})

	f.db.Advance(24 * time.Hour)
	f.requireDead(token)
	require.NoError(t, account.Purge(ctx, f.db))
	assert.Zero(t, f.rows("links"))
}

func TestASignInLinkServesAnOwnerWhoNeverAcceptedOnce(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	const page = "/orgs/acme/kyc/settings/webhooks/deliveries?status=exhausted"
	require.NoError(t, f.MailSignInLink(ctx, account.LinkRequest{Email: "Owner@acme.example", Next: page, Language: i18n.German, Client: client}))
	token := f.token(f.mailTo(owner, "Anmeldelink").Link())
	_, err := f.PeekLink(ctx, token)
	require.NoError(t, err)

	sessions := make(chan account.Session, 3)
	use := func() error {
		session, err := f.UseLink(ctx, token, account.LinkForm{Password: "is not asked for"})
		if err == nil {
			sessions <- session
		}
		return err
	}
	require.Len(t, race(t, problem.NotFound, use, use, use), 2)

	session := <-sessions
	assert.Equal(t, page, session.Next)
	assert.Equal(t, account.Owner, f.visitor(session).RoleIn("acme"))
	assert.False(t, f.visitor(session).HasPassword)
}

func TestLinkRequestsAreLimitedAlikeForEveryAddress(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	for _, email := range []string{owner, "unknown@example.com"} {
		request := account.LinkRequest{Email: email, Client: client}
		for range 5 {
			require.NoError(t, f.MailSignInLink(ctx, request))
		}
		requireProblem(t, f.MailPasswordReset(ctx, request), problem.Throttled, "")
	}
	assert.Equal(t, 1, f.rows("mails WHERE kind = 'sign_in'"), "unsent links replace each other")

	token := f.token(f.mailTo(owner, "sign-in link").Link())
	f.db.Advance(15 * time.Minute)
	require.NoError(t, f.MailSignInLink(ctx, account.LinkRequest{Email: owner, Client: client}))
	f.use(token, account.LinkForm{})
}

func TestAPasswordResetEndsSessionsAndOtherLinks(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Owner, "acme")
	earlier, request := f.signIn(owner, password), account.LinkRequest{Email: owner, Client: client}
	require.NoError(t, f.MailSignInLink(ctx, request))
	require.NoError(t, f.MailPasswordReset(ctx, request))
	reset, other := f.token(f.mailTo(owner, "new password").Link()), f.token(f.mailTo(owner, "sign-in link").Link())

	_, err := f.UseLink(ctx, reset, account.LinkForm{Password: "short"})
	requireProblem(t, err, problem.Invalid, "password")
	assert.True(t, f.visitor(f.use(reset, account.LinkForm{Password: newPassword})).HasPassword)

	f.requireSignedOut(earlier)
	f.requireDead(other)
	f.signIn(owner, newPassword)
}

func TestOnlyOneFirstOperator(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	claim := func(email string) func() error {
		url, err := f.FirstOperatorLink(ctx)
		require.NoError(t, err)
		token := f.token(url)
		return func() error {
			_, err := f.UseLink(ctx, token, account.LinkForm{Email: email, Password: password})
			return err
		}
	}

	assert.Len(t, race(t, problem.NotFound, claim("one@example.com"), claim("two@example.com")), 1)

	assert.Equal(t, 1, f.rows("users WHERE operator"))
	url, err := f.FirstOperatorLink(ctx)
	require.NoError(t, err)
	assert.Empty(t, url)
}

func TestAPortalSessionIsConfined(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Operator, "")
	f.createOrg("globex", owner)
	own := f.signIn(owner, password)
	issue := func() string {
		url, _, err := f.CreatePortalLink(ctx, cli, "acme", account.PortalGuest{Email: owner, Name: "From the app"})
		require.NoError(t, err)
		return f.token(url)
	}
	token, unused := issue(), issue()

	session := f.use(token, account.LinkForm{Password: newPassword})

	visitor := f.visitor(session)
	assert.Equal(t, "/orgs/acme/kyc/settings/webhooks/deliveries", session.Next)
	assert.Equal(t, []account.Role{account.Viewer, ""}, []account.Role{visitor.RoleIn("acme"), visitor.RoleIn("globex")})
	assert.Equal(t, owner+" (portal link)", visitor.Actor().String())
	_, err := f.ChangePassword(ctx, visitor, password, newPassword, client)
	requireProblem(t, err, problem.Forbidden, "")
	requireProblem(t, f.SignOutElsewhere(ctx, visitor), problem.Forbidden, "")
	require.NoError(t, f.UpdateProfile(ctx, visitor, "Changed", "de"))
	assert.Equal(t, i18n.German, f.visitor(session).Language)
	assert.Empty(t, f.visitor(own).Name+string(f.visitor(own).Language))

	f.requireDead(token)
	f.db.Advance(5 * time.Minute)
	f.requireDead(unused)
	f.db.Advance(8 * time.Hour)
	f.requireSignedOut(session)
	_, _, err = f.CreatePortalLink(ctx, cli, "acme", account.PortalGuest{Email: owner, Role: account.Operator})
	requireProblem(t, err, problem.Invalid, "role")
}

func TestLocalPath(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "/orgs/a?q=//x", account.LocalPath("/orgs/a?q=//x"))
	for _, path := range []string{"https://other.example", "//other.example", `/\other.example`, "/\t/other.example", "/a\x00", "orgs"} {
		assert.Empty(t, account.LocalPath(path), "%q", path)
	}
}
