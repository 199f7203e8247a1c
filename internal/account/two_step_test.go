package account_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

const step = 30 * time.Second

// device is the owner's authenticator app, with what they got when they set it up.
type device struct {
	*fixture
	secret   string
	session  account.Session
	recovery []string
}

func withTwoStep(t *testing.T) *device {
	t.Helper()
	d := &device{fixture: setUp(t)}
	d.addUser(owner, account.Owner, "acme")
	d.db.Advance(d.db.Now().Truncate(step).Add(step).Sub(d.db.Now())) // So that no step ends by itself during a test.
	visitor := d.visitor(d.signIn(owner, password))
	enrolment, err := d.Enrol(visitor)
	require.NoError(t, err)
	key, err := otp.NewKeyFromURL(enrolment.URL)
	require.NoError(t, err)
	d.secret = key.Secret()
	d.session, d.recovery, err = d.TurnOnTwoStep(t.Context(), visitor, d.code(0))
	require.NoError(t, err)
	return d
}

func (d *device) code(offset time.Duration) string {
	d.t.Helper()
	code, err := totp.GenerateCode(d.secret, d.db.Now().Add(offset))
	require.NoError(d.t, err)
	return code
}

func (d *device) nextCode() string {
	d.db.Advance(step)
	return d.code(0)
}

func (d *device) signInWith(code string) error {
	d.t.Helper()
	_, err := d.AnswerChallenge(d.t.Context(), d.signIn(owner, password).Token, code)
	return err
}

func TestTurningOnNeedsACodeAndEndsOtherSessions(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Owner, "acme")
	here, elsewhere := f.signIn(owner, password), f.signIn(owner, password)
	enrol := func(session account.Session) string {
		enrolment, err := f.Enrol(f.visitor(session))
		require.NoError(t, err)
		return strings.ReplaceAll(enrolment.Secret, " ", "")
	}
	d := &device{fixture: f, secret: enrol(here)}
	assert.Equal(t, d.secret, enrol(here), "a reload keeps the secret")
	assert.NotEqual(t, d.secret, enrol(elsewhere))

	_, _, err := f.TurnOnTwoStep(ctx, f.visitor(here), d.code(time.Hour))
	requireProblem(t, err, problem.Invalid, "code")
	assert.False(t, f.visitor(here).TwoStep)
	session, recovery, err := f.TurnOnTwoStep(ctx, f.visitor(here), d.code(0))
	require.NoError(t, err)

	f.requireSignedOut(elsewhere)
	assert.Equal(t, 10, f.visitor(session).RecoveryCodes)
	_, err = f.Enrol(f.visitor(session))
	requireProblem(t, err, problem.Conflict, "")
	var stored string
	require.NoError(t, f.db.GetContext(ctx, &stored, `
		SELECT encode(totp_secret || (SELECT string_agg(code, '') FROM unnest(recovery_codes) code), 'escape') FROM kurier.users`))
	assert.NotContains(t, stored, d.secret)
	assert.NotContains(t, strings.ReplaceAll(stored, "-", ""), strings.ReplaceAll(recovery[0], "-", ""))
}

func TestNoWayInSkipsTheCode(t *testing.T) {
	t.Parallel()
	d, ctx := withTwoStep(t), t.Context()
	request := account.LinkRequest{Email: owner, Client: client}
	byMail := func(subject string, err error) account.Session {
		require.NoError(t, err)
		return d.use(d.token(d.mailTo(owner, subject).Link()), account.LinkForm{Password: password})
	}
	for way, enter := range map[string]func() account.Session{
		"password":       func() account.Session { return d.signIn(owner, password) },
		"sign-in link":   func() account.Session { return byMail("sign-in link", d.MailSignInLink(ctx, request)) },
		"password reset": func() account.Session { return byMail("new password", d.MailPasswordReset(ctx, request)) },
		"invitation":     func() account.Session { d.createOrg("globex", owner); return byMail("GLOBEX", nil) },
		"user add":       func() account.Session { d.addUser(owner, account.Owner, "acme"); return d.signIn(owner, password) },
		"first operator": func() account.Session {
			link, err := d.FirstOperatorLink(ctx)
			require.NoError(t, err)
			return d.use(d.token(link), account.LinkForm{Email: owner, Password: password})
		},
		"OpenID Connect": func() account.Session {
			session, err := d.SignInAs(ctx, account.Identity{Issuer: "https://id.example", Subject: "1", Email: owner, Verified: true})
			require.NoError(t, err)
			return session
		},
	} {
		half := enter()
		require.True(t, half.NeedsCode, way)
		d.requireSignedOut(half)
		whole, err := d.AnswerChallenge(ctx, half.Token, d.nextCode())
		require.NoError(t, err, way)
		assert.Equal(t, owner, d.visitor(whole).Email, way)
		_, err = d.AnswerChallenge(ctx, half.Token, d.nextCode())
		require.ErrorIs(t, err, account.ErrSignedOut, way)
	}
}

func TestAnInboxAloneChangesNoPassword(t *testing.T) {
	t.Parallel()
	d, ctx := withTwoStep(t), t.Context()
	require.NoError(t, d.MailPasswordReset(ctx, account.LinkRequest{Email: owner, Client: client}))

	reset := d.use(d.token(d.mailTo(owner, "new password").Link()), account.LinkForm{Password: newPassword})
	d.visitor(d.session)
	withOldPassword := d.signIn(owner, password)

	_, err := d.AnswerChallenge(ctx, reset.Token, d.nextCode())
	require.NoError(t, err)
	d.requireSignedOut(d.session)
	_, err = d.AnswerChallenge(ctx, withOldPassword.Token, d.nextCode())
	require.ErrorIs(t, err, account.ErrSignedOut)

	slow := d.signIn(owner, newPassword)
	d.db.Advance(10 * time.Minute)
	_, err = d.AnswerChallenge(ctx, slow.Token, d.code(0))
	require.ErrorIs(t, err, account.ErrSignedOut)
	require.NoError(t, account.Purge(ctx, d.db))
	assert.Zero(t, d.rows("challenges"))
}

func TestEachCodeWorksOnce(t *testing.T) {
	t.Parallel()
	d := withTwoStep(t)
	requireProblem(t, d.signInWith(d.code(0)), problem.Invalid, "code") // It confirmed the app.
	d.db.Advance(time.Hour)
	requireProblem(t, d.signInWith(d.code(-2*step)), problem.Invalid, "code")
	requireProblem(t, d.signInWith(d.code(3*step)), problem.Invalid, "code")
	late := d.code(-step)
	require.NoError(t, d.signInWith(" "+late[:3]+"\u00a0"+late[3:]+"\n"))

	for _, code := range []string{d.code(step), strings.ToLower(strings.ReplaceAll(d.recovery[0], "-", " "))} {
		var answers []func() error
		for range 3 {
			half := d.signIn(owner, password)
			answers = append(answers, func() error { _, err := d.AnswerChallenge(t.Context(), half.Token, code); return err })
		}
		assert.Len(t, race(t, problem.Invalid, answers...), 2)
	}
	assert.Equal(t, 9, d.visitor(d.session).RecoveryCodes)
	requireProblem(t, d.signInWith("\x00\xff"), problem.Invalid, "code")
}

func TestCodesAreThrottledWithoutLockingTheOwnerOut(t *testing.T) {
	t.Parallel()
	d := withTwoStep(t)
	half, wrongCode := d.signIn(owner, password), d.code(time.Hour)
	wrong := func() error {
		if _, err := d.AnswerChallenge(t.Context(), half.Token, wrongCode); !problem.Is(err, problem.Invalid) {
			return err
		}
		return nil
	}

	assert.Len(t, race(t, problem.Throttled, slices.Repeat([]func() error{wrong}, 8)...), 3)

	requireProblem(t, d.signInWith(d.nextCode()), problem.Throttled, "")
	requireProblem(t, d.TurnOffTwoStep(t.Context(), d.visitor(d.session), d.nextCode()), problem.Throttled, "")
	require.NoError(t, d.signInWith(d.recovery[0]))
	d.db.Advance(15 * time.Minute)
	require.NoError(t, d.signInWith(d.code(0)))
}

func TestRenewingAndTurningOffNeedACode(t *testing.T) {
	t.Parallel()
	d, ctx := withTwoStep(t), t.Context()
	visitor := d.visitor(d.session)

	_, err := d.RenewRecoveryCodes(ctx, visitor, "")
	requireProblem(t, err, problem.Invalid, "code")
	renewed, err := d.RenewRecoveryCodes(ctx, visitor, d.nextCode())
	require.NoError(t, err)
	requireProblem(t, d.TurnOffTwoStep(ctx, visitor, d.recovery[0]), problem.Invalid, "code")
	require.NoError(t, d.TurnOffTwoStep(ctx, visitor, renewed[0]))

	assert.Zero(t, d.visitor(d.signIn(owner, password)).RecoveryCodes)
	enrolment, err := d.Enrol(d.visitor(d.session))
	require.NoError(t, err)
	assert.NotContains(t, enrolment.URL, d.secret, "the next app gets a secret of its own")
}

func TestAResetIsTheWayBackFromALostDevice(t *testing.T) {
	t.Parallel()
	d := withTwoStep(t)

	require.NoError(t, d.ResetTwoStep(t.Context(), cli, " Owner@Acme.example"))

	d.requireSignedOut(d.session)
	assert.False(t, d.visitor(d.signIn(owner, password)).TwoStep)
	assert.Equal(t, 1, d.rows("audit_log WHERE action = 'user.two_step_off' AND actor_kind = 'command_line'"))
	requireProblem(t, d.ResetTwoStep(t.Context(), cli, owner), problem.NotFound, "")
}
