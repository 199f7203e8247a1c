package account

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

var errUnverified = problem.New(problem.Forbidden, "sso.unverified")

// Identity is a person as an OpenID Connect provider describes them.
type Identity struct {
	Issuer   string
	Subject  string
	Email    string
	Verified bool // whether the provider has checked the address
}

// SignInAs signs in the member or operator with the identity's address. The first subject to do
// so keeps the account, since a provider may give the address to someone else later.
func (s *Store) SignInAs(ctx context.Context, identity Identity) (session Session, err error) {
	email, err := mail.CleanAddress("email", identity.Email)
	// Only ASCII case may differ: tidying more, such as a Kelvin sign, would let one address pass for another.
	if err != nil || !identity.Verified || len(email) != len(identity.Email) || !strings.EqualFold(email, identity.Email) {
		return Session{}, errUnverified
	}
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		err := getOr(ctx, tx, problem.New(problem.Forbidden, "sso.not_invited", "Email", email), "find account", new(bool), `
			SELECT true FROM kurier.users WHERE email = $1 AND operator UNION ALL SELECT true FROM kurier.members WHERE email = $1 LIMIT 1`, email)
		if err != nil {
			return err
		}
		if err := s.putUser(ctx, tx, email, "", false); err != nil {
			return err
		}
		err = getOr(ctx, tx, problem.New(problem.Forbidden, "sso.other_subject", "Email", email), "remember identity", new(bool), `
			INSERT INTO kurier.identities AS i (email, issuer, subject) VALUES ($1, $2, $3)
			ON CONFLICT (email, issuer) DO UPDATE SET subject = i.subject WHERE i.subject = excluded.subject RETURNING true`,
			email, identity.Issuer, []byte(identity.Subject))
		if err != nil {
			return err
		}
		session, err = s.admitUser(ctx, tx, email, "")
		return err
	})
	return session, err
}

// ForgetIdentity signs a user out, and lets the next subject with their address take the account.
func (s *Store) ForgetIdentity(ctx context.Context, actor Actor, email string) error {
	email, err := mail.CleanAddress("email", email)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		err := getOr(ctx, tx, problem.New(problem.NotFound, "sso.never_used", "Email", email), "forget identity", new(bool),
			`DELETE FROM kurier.identities WHERE email = $1 RETURNING true`, email)
		if err != nil {
			return err
		}
		if err := endSessions(ctx, tx, email); err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, actor, "user.sso_reset", email, "")
	})
}
