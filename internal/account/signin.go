package account

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

// maxGuestPasswords bounds the work of one sign-in by someone who is a guest in many organisations.
const maxGuestPasswords = 5

var errWrongPassword = problem.New(problem.Unauthenticated, "account.wrong_password")

// credential is a user's password, or a guest's in one organisation.
type credential struct {
	Org  string `db:"org_id"` // empty for a user's
	Hash string `db:"hash"`
}

// SignIn checks a password and starts a session. The client is the address behind any trusted
// proxy. Answers and throttling are the same whether or not the account exists.
func (s *Store) SignIn(ctx context.Context, email, password string, client netip.Addr) (session Session, err error) {
	if email, err = mail.CleanAddress("email", email); err != nil {
		return Session{}, errWrongPassword
	}
	err = s.withPassword(ctx, email, password, client, func(tx *sqlx.Tx, guestIn []string) error {
		if len(guestIn) > 0 {
			session, err = s.startSession(ctx, tx, sessionRow{Kind: GuestSession, Email: email, Orgs: guestIn})
		} else if err = s.putUser(ctx, tx, email, "", false); err == nil {
			session, err = s.admitUser(ctx, tx, email, "")
		}
		return err
	})
	return session, err
}

// withPassword runs then if the password is right, in a transaction in which it cannot change.
// guestIn holds the organisations that a guest's password opens, and is empty for a user's.
func (s *Store) withPassword(ctx context.Context, email, password string, client netip.Addr, then func(tx *sqlx.Tx, guestIn []string) error) error {
	guess, err := s.countGuess(ctx, email, client)
	if err != nil {
		return err
	}
	matched, err := s.matchPassword(ctx, email, password)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := refund(ctx, tx, guess.client, guess.pair, guess.account); err != nil {
			return err
		}
		var guestIn []string
		for _, c := range matched {
			if err := c.lock(ctx, tx, email); err != nil {
				return err
			}
			if c.Org != "" {
				guestIn = append(guestIn, c.Org)
			}
		}
		return then(tx, guestIn)
	})
}

// matchPassword returns at least one credential, or an error.
func (s *Store) matchPassword(ctx context.Context, email, password string) (matched []credential, err error) {
	var stored []credential
	err = s.db.SelectContext(ctx, &stored, `
		SELECT '' AS org_id, password_hash AS hash FROM kurier.users WHERE email = $1 AND password_hash <> ''
		UNION ALL
		(SELECT org_id, guest_password FROM kurier.members
		 WHERE email = $1 AND guest_password <> '' AND NOT EXISTS (SELECT FROM kurier.users WHERE email = $1)
		 ORDER BY joined_at LIMIT $2)`, email, maxGuestPasswords)
	if err != nil {
		return nil, fmt.Errorf("read password: %w", err)
	}
	if len(stored) == 0 {
		stored = []credential{{Hash: decoyHash}}
	}
	for _, c := range stored {
		match, err := s.hasher.matches(ctx, password, c.Hash)
		if err != nil {
			return nil, err
		}
		if match {
			matched = append(matched, c)
		}
	}
	if len(matched) == 0 {
		return nil, errWrongPassword
	}
	return matched, nil
}

// lock fails if the password has changed since it was checked.
func (c credential) lock(ctx context.Context, tx *sqlx.Tx, email string) error {
	if c.Org == "" {
		return getOr(ctx, tx, errWrongPassword, "lock password", new(string),
			`SELECT email FROM kurier.users WHERE email = $1 AND password_hash = $2 FOR UPDATE`, email, c.Hash)
	}
	return getOr(ctx, tx, errWrongPassword, "lock password", new(string),
		`SELECT email FROM kurier.members WHERE org_id = $1 AND email = $2 AND guest_password = $3 FOR UPDATE`, c.Org, email, c.Hash)
}
