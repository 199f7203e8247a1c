package account_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

func TestSignInGivesNoHintOfAnAccount(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.addUser(colleague, account.Admin, "acme")
	assert.Equal(t, 1, f.rows("users WHERE password_hash LIKE '$argon2id$v=19$m=19456,%'"))

	_, wrong := f.SignIn(t.Context(), colleague, newPassword, client)
	requireProblem(t, wrong, problem.Unauthenticated, "")
	for _, email := range []string{owner, "unknown@example.com", "\x00"} {
		_, err := f.SignIn(t.Context(), email, "", client)
		assert.Equal(t, wrong, err)
	}
}

func TestGuessingIsThrottledWithoutLockingTheOwnerOut(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Owner, "acme")
	try := func(address, password string) error {
		_, err := f.SignIn(ctx, owner, password, netip.MustParseAddr(address))
		return err
	}
	wrong := func() error {
		if err := try("2001:db8::1", "a wrong guess"); !problem.Is(err, problem.Unauthenticated) {
			return err
		}
		return nil
	}

	assert.Len(t, race(t, problem.Throttled, slices.Repeat([]func() error{wrong}, 14)...), 4)
	requireProblem(t, try("2001:db8::2", password), problem.Throttled, "")
	require.NoError(t, try("192.0.2.1", password))

	// As if many more clients had guessed at the account.
	_, err := f.db.ExecContext(ctx, `UPDATE kurier.throttles SET tries = 1000 WHERE tries >= 10`)
	require.NoError(t, err)
	requireProblem(t, try("192.0.2.2", "a wrong guess"), problem.Unauthenticated, "")
	requireProblem(t, try("192.0.2.2", password), problem.Throttled, "")
	require.NoError(t, try("192.0.2.1", password))

	f.db.Advance(15 * time.Minute)
	require.NoError(t, try("2001:db8::1", password))
}

func TestSessionsEnd(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Owner, "acme")
	laptop, phone, tablet := f.signIn(owner, password), f.signIn(owner, password), f.signIn(owner, password)

	require.NoError(t, f.SignOut(ctx, tablet.Token))
	f.requireSignedOut(tablet)
	f.visitor(phone)
	require.NoError(t, f.SignOutElsewhere(ctx, f.visitor(laptop)))
	f.requireSignedOut(phone)

	_, err := f.ChangePassword(ctx, f.visitor(laptop), "a wrong guess", newPassword, client)
	requireProblem(t, err, problem.Invalid, "current_password")
	renewed, err := f.ChangePassword(ctx, f.visitor(laptop), password, newPassword, client)
	require.NoError(t, err)
	f.requireSignedOut(laptop)
	f.visitor(renewed)

	f.db.Advance(account.SessionLife)
	f.requireSignedOut(renewed)
	require.NoError(t, account.Purge(ctx, f.db))
	assert.Zero(t, f.rows("sessions")+f.rows("throttles"))
}

func TestAnUnknownAddressIsThrottledLikeAKnownOne(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.addUser(colleague, account.Admin, "acme")
	answers := func(email string) (errs []error) {
		for range 11 {
			_, err := f.SignIn(t.Context(), email, "a wrong guess", client)
			errs = append(errs, err)
		}
		return errs
	}

	known := answers(colleague)

	requireProblem(t, known[10], problem.Throttled, "")
	assert.Equal(t, known, answers("unknown@example.com"))
	require.NoError(t, f.MailSignInLink(t.Context(), account.LinkRequest{Email: colleague, Client: client}))
	assert.Equal(t, colleague, f.visitor(f.use(f.token(f.mailTo(colleague, "sign-in link").Link()), account.LinkForm{})).Email,
		"a throttled person still gets in by a link")
}

func TestEveryKindOfLinkExpires(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	request := account.LinkRequest{Email: owner, Client: client}
	require.NoError(t, f.MailSignInLink(ctx, request))
	require.NoError(t, f.MailPasswordReset(ctx, request))
	mailed := func(subject string) string { return f.token(f.mailTo(owner, subject).Link()) }
	signIn, reset, invitation := mailed("sign-in link"), mailed("new password"), mailed("invited")
	first, err := f.FirstOperatorLink(ctx)
	require.NoError(t, err)
	portal, _, err := f.CreatePortalLink(ctx, cli, "acme", account.PortalGuest{Name: "Support"})
	require.NoError(t, err)
	copied, start := f.copyInvitation("acme", colleague), f.db.Now()

	for _, links := range []struct {
		life   time.Duration
		tokens []string
	}{
		{5 * time.Minute, []string{f.token(portal)}},
		{30 * time.Minute, []string{signIn}},
		{time.Hour, []string{reset}},
		{24 * time.Hour, []string{f.token(first)}},
		{7 * 24 * time.Hour, []string{invitation, copied}},
	} {
		f.db.Advance(start.Add(links.life - 2*time.Minute).Sub(f.db.Now()))
		for _, token := range links.tokens {
			_, err := f.PeekLink(ctx, token)
			require.NoError(t, err, links.life)
		}
		f.db.Advance(2*time.Minute + time.Second)
		for _, token := range links.tokens {
			f.requireDead(token)
		}
	}
}

func TestAReplacedPasswordEndsTheInvitationInTheInbox(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	invitation := f.token(f.mailTo(owner, "invited").Link())
	f.addUser(owner, account.Owner, "acme")

	_, err := f.ChangePassword(t.Context(), f.visitor(f.signIn(owner, password)), password, newPassword, client)

	require.NoError(t, err)
	f.requireDead(invitation)
}

func TestAnOlderRequestCannotReplaceAFirstPassword(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	visitor := f.visitor(f.use(f.token(f.mailTo(owner, "invited").Link()), account.LinkForm{}))
	_, err := f.ChangePassword(t.Context(), visitor, "", password, client)
	require.NoError(t, err)

	_, err = f.ChangePassword(t.Context(), visitor, "", newPassword, client)

	require.ErrorIs(t, err, account.ErrSignedOut)
	f.signIn(owner, password)
}
