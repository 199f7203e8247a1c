package account

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"strings"
	"unicode"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/pquerna/otp/hotp"

	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

const (
	stepSeconds       = 30
	appCodeLength     = 6
	recoveryCodeCount = 10
	triesPerCode      = 5 // within one throttle window
)

var (
	errWrongCode      = problem.Field("code", "two_step.wrong_code")
	errCodesThrottled = problem.New(problem.Throttled, "two_step.throttled", "Minutes", int(throttleWindow.Minutes()))
	errTwoStepOff     = problem.New(problem.Conflict, "two_step.is_off")
)

// TOTPOwner is whom a user's secret is sealed for.
func TOTPOwner(email string) string { return "totp/" + email }

// cleanCode drops the spaces, dashes and letter case in which a code was typed.
func cleanCode(typed string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return -1
	}, typed)
}

// withCode runs then in the transaction that uses up a code from the user's app, or a recovery code.
//
// The app's codes are short, so all tries at an account count together. Recovery codes cannot be
// guessed and count for each sign-in, so that no one else can use up the owner's tries.
func (s *Store) withCode(ctx context.Context, email string, tokenHash []byte, typed string, then func(*sqlx.Tx) error) error {
	code, spend, counter := cleanCode(typed), s.spendAppCode, subject("code for", email)
	if len(code) != appCodeLength {
		spend, counter = s.spendRecoveryCode, subject("recovery code in", string(tokenHash))
	}
	// The try is committed before the code is checked, so that parallel tries cannot pass the limit.
	err := s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		tries, err := s.count(ctx, tx, counter)
		if err == nil && tries > triesPerCode {
			return errCodesThrottled
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := spend(ctx, tx, email, code); err != nil {
			return err
		}
		if err := refund(ctx, tx, counter); err != nil {
			return err
		}
		return then(tx)
	})
}

func (s *Store) spendAppCode(ctx context.Context, tx *sqlx.Tx, email, code string) error {
	var sealed []byte
	err := getOr(ctx, tx, errTwoStepOff, "read the app's secret", &sealed,
		`SELECT totp_secret FROM kurier.users WHERE email = $1 AND totp_secret IS NOT NULL FOR NO KEY UPDATE`, email)
	if err != nil {
		return err
	}
	shared, err := s.box.Open(sealed, TOTPOwner(email))
	if err != nil {
		return err
	}
	step, err := s.stepOf(string(shared), code)
	if err != nil {
		return err
	}
	return getOr(ctx, tx, problem.Field("code", "two_step.used_code"), "use up code", new(bool),
		`UPDATE kurier.users SET totp_step = $2 WHERE email = $1 AND totp_step < $2 RETURNING true`, email, step)
}

// stepOf returns the time step that a code belongs to. The app's clock may be one step off.
func (s *Store) stepOf(shared, code string) (int64, error) {
	now := s.db.Now().Unix() / stepSeconds
	for step := now + 1; step >= now-1; step-- {
		right, err := hotp.GenerateCode(shared, uint64(step)) //nolint:gosec // The time is after 1970.
		if err != nil {
			return 0, fmt.Errorf("compute code: %w", err)
		}
		if subtle.ConstantTimeCompare([]byte(right), []byte(code)) == 1 {
			return step, nil
		}
	}
	return 0, errWrongCode
}

func (s *Store) spendRecoveryCode(ctx context.Context, tx *sqlx.Tx, email, code string) error {
	err := getOr(ctx, tx, errWrongCode, "use up recovery code", new(bool), `
		UPDATE kurier.users SET recovery_codes = array_remove(recovery_codes, $2) WHERE email = $1 AND $2 = ANY(recovery_codes) RETURNING true`,
		email, hashRecoveryCode(email, code))
	if err != nil {
		return err
	}
	return s.audit(ctx, tx, Platform, Actor{Kind: ByUser, Name: email}, "user.recovery_code_used", email, "")
}

// lookalikes turns digits that no recovery code holds into the letters that were misread as them.
var lookalikes = strings.NewReplacer("0", "O", "1", "I", "8", "B")

// hashRecoveryCode may be fast, since a code holds 80 random bits.
func hashRecoveryCode(email, code string) []byte {
	return secret.Hash(email + "\n" + lookalikes.Replace(cleanCode(code)))
}

func replaceRecoveryCodes(ctx context.Context, tx *sqlx.Tx, email string) (codes []string, _ error) {
	var hashes pq.ByteaArray
	for range recoveryCodeCount {
		code := inFours(rand.Text()[:16], "-")
		codes, hashes = append(codes, code), append(hashes, hashRecoveryCode(email, code))
	}
	return codes, exec(ctx, tx, "store recovery codes", `UPDATE kurier.users SET recovery_codes = $2 WHERE email = $1`, email, hashes)
}

// inFours groups a text for people to copy.
func inFours(text, separator string) string {
	if len(text) <= 4 {
		return text
	}
	return text[:4] + separator + inFours(text[4:], separator)
}
