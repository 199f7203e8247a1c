package account

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

const totpSecretSize = 20

var (
	errNoTwoStep = problem.New(problem.Forbidden, "two_step.users_only")
	errTwoStepOn = problem.New(problem.Conflict, "two_step.is_on")
)

// Enrolment is what an authenticator app needs.
type Enrolment struct {
	URL    string // for a QR code
	Secret string // for typing
}

// Enrol returns the secret that [Store.TurnOnTwoStep] would confirm.
func (s *Store) Enrol(visitor Visitor) (Enrolment, error) {
	key, err := s.draftKey(visitor)
	if err != nil {
		return Enrolment{}, err
	}
	return Enrolment{URL: key.URL(), Secret: inFours(key.Secret(), " ")}, nil
}

// draftKey derives the secret from the session, so that it outlasts a reload, no other browser
// sees it, and nothing is stored before it is confirmed. Confirming it ends that session.
func (s *Store) draftKey(visitor Visitor) (*otp.Key, error) {
	if visitor.Kind != UserSession {
		return nil, errNoTwoStep
	}
	if visitor.TwoStep {
		return nil, errTwoStepOn
	}
	site, err := url.Parse(s.publicURL)
	if err != nil {
		return nil, fmt.Errorf("read the public URL: %w", err)
	}
	issuer := "Kurier"
	if host := site.Hostname(); !strings.Contains(host, ":") { // A colon would end the issuer's name.
		issuer += " (" + host + ")"
	}
	key, err := totp.Generate(totp.GenerateOpts{
		Issuer: issuer, AccountName: visitor.Email, Period: stepSeconds,
		Secret: s.box.Derive(fmt.Sprintf("totp secret %x", visitor.tokenHash))[:totpSecretSize],
	})
	if err != nil {
		return nil, fmt.Errorf("make the app's secret: %w", err)
	}
	return key, nil
}

// TurnOnTwoStep confirms the enrolment with a code. It ends the user's sessions, which never showed
// one, and returns a new session for this browser and the recovery codes.
func (s *Store) TurnOnTwoStep(ctx context.Context, visitor Visitor, code string) (session Session, recovery []string, err error) {
	key, err := s.draftKey(visitor)
	if err != nil {
		return Session{}, nil, err
	}
	step, err := s.stepOf(key.Secret(), cleanCode(code))
	if err != nil {
		return Session{}, nil, err
	}
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		box, err := s.box.Current(ctx, tx)
		if err != nil {
			return err
		}
		err = getOr(ctx, tx, errTwoStepOn, "store the app's secret", new(bool),
			`UPDATE kurier.users SET totp_secret = $2, totp_step = $3 WHERE email = $1 AND totp_secret IS NULL RETURNING true`,
			visitor.Email, box.Seal([]byte(key.Secret()), TOTPOwner(visitor.Email)), step)
		if err != nil {
			return err
		}
		if _, err := s.visitor(ctx, tx, visitor.tokenHash); err != nil { // It may have been revoked meanwhile.
			return err
		}
		if recovery, err = replaceRecoveryCodes(ctx, tx, visitor.Email); err != nil {
			return err
		}
		if err := endSessions(ctx, tx, visitor.Email); err != nil {
			return err
		}
		if err := s.audit(ctx, tx, Platform, visitor.Actor(), "user.two_step_on", visitor.Email, ""); err != nil {
			return err
		}
		session, err = s.startUserSession(ctx, tx, visitor.Email, "")
		return err
	})
	return session, recovery, err
}

// RenewRecoveryCodes replaces all of the visitor's recovery codes.
func (s *Store) RenewRecoveryCodes(ctx context.Context, visitor Visitor, code string) (recovery []string, err error) {
	err = s.withOwnCode(ctx, visitor, code, func(tx *sqlx.Tx) (err error) {
		if recovery, err = replaceRecoveryCodes(ctx, tx, visitor.Email); err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, visitor.Actor(), "user.recovery_codes_renewed", visitor.Email, "")
	})
	return recovery, err
}

// TurnOffTwoStep forgets the visitor's app and recovery codes.
func (s *Store) TurnOffTwoStep(ctx context.Context, visitor Visitor, code string) error {
	return s.withOwnCode(ctx, visitor, code, func(tx *sqlx.Tx) error { return s.dropTwoStep(ctx, tx, visitor.Actor(), visitor.Email) })
}

func (s *Store) withOwnCode(ctx context.Context, visitor Visitor, code string, then func(*sqlx.Tx) error) error {
	if !visitor.TwoStep {
		return errTwoStepOff
	}
	return s.withCode(ctx, visitor.Email, visitor.tokenHash, code, then)
}

// ResetTwoStep is the way back for someone without their device and recovery codes. It signs them
// out everywhere, since the device may be in other hands.
func (s *Store) ResetTwoStep(ctx context.Context, actor Actor, email string) error {
	email, err := mail.CleanAddress("email", email)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := s.dropTwoStep(ctx, tx, actor, email); err != nil {
			return err
		}
		return endSessions(ctx, tx, email)
	})
}

func (s *Store) dropTwoStep(ctx context.Context, tx *sqlx.Tx, actor Actor, email string) error {
	err := getOr(ctx, tx, problem.New(problem.NotFound, "two_step.none_for", "Email", email), "turn off two-step sign-in", new(bool), `
		WITH tries AS (DELETE FROM kurier.throttles WHERE subject = $2)
		UPDATE kurier.users SET totp_secret = NULL, recovery_codes = '{}' WHERE email = $1 AND totp_secret IS NOT NULL RETURNING true`,
		email, subject("code for", email))
	if err != nil {
		return err
	}
	return s.audit(ctx, tx, Platform, actor, "user.two_step_off", email, "")
}

// OwesTwoStep reports whether the visitor must set up two-step sign-in before they see an
// organisation. An operator's pages span organisations, so for them one that requires it is enough.
// For a portal session the platform has done the signing in.
func (s *Store) OwesTwoStep(ctx context.Context, visitor Visitor, org Org) (owes bool, err error) {
	if visitor.TwoStep || visitor.Kind == PortalSession {
		return false, nil
	}
	if !visitor.Operator {
		return org.RequireTwoStep, nil
	}
	err = getOr(ctx, s.db, nil, "find a strict organisation", &owes, `SELECT true FROM kurier.orgs WHERE require_two_step AND deleted_at IS NULL LIMIT 1`)
	return owes, err
}
