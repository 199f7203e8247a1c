package account

import (
	"context"
	"net/netip"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/problem"
)

var errNoProfile = problem.New(problem.Forbidden, "problem.forbidden")

// UpdateProfile sets the visitor's own name and language; an empty language follows the browser.
// A portal session has no profile: it keeps the language for itself, and the name that the platform gave.
func (s *Store) UpdateProfile(ctx context.Context, visitor Visitor, name, language string) error {
	name, err := problem.CleanLine("name", name, maxNameLength)
	if err != nil {
		return err
	}
	chosen, err := cleanLanguage(language)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		switch visitor.Kind {
		case PortalSession:
			return exec(ctx, tx, "set language", `UPDATE kurier.sessions SET language = $2 WHERE token_hash = $1`, visitor.tokenHash, chosen)
		case GuestSession:
			err = exec(ctx, tx, "edit profile", `
				UPDATE kurier.members SET guest_name = $3, guest_language = $4 WHERE org_id = ANY($1) AND email = $2 AND guest_password <> ''`,
				visitor.orgIDs(), visitor.Email, name, chosen)
		case UserSession:
			err = exec(ctx, tx, "edit profile", `UPDATE kurier.users SET name = $2, language = $3 WHERE email = $1`, visitor.Email, name, chosen)
		}
		if err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, visitor.Actor(), "user.updated", visitor.Email, "")
	})
}

// ChangePassword sets the visitor's own password and ends all their sessions. It returns a new one
// for this browser. The current password is needed only if they have one.
func (s *Store) ChangePassword(ctx context.Context, visitor Visitor, current, password string, client netip.Addr) (session Session, err error) {
	if visitor.Kind == PortalSession {
		return Session{}, errNoProfile
	}
	hash, err := s.hasher.hash(ctx, password)
	if err != nil {
		return Session{}, err
	}
	change := func(tx *sqlx.Tx, guestIn []string) error {
		if len(guestIn) > 0 {
			session, err = s.setGuestPassword(ctx, tx, visitor.Email, guestIn, hash)
		} else if err = setPassword(ctx, tx, visitor.Email, hash); err == nil {
			session, err = s.startUserSession(ctx, tx, visitor.Email, "")
		}
		if err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, visitor.Actor(), "user.password_changed", visitor.Email, "")
	}
	if visitor.Kind == UserSession && !visitor.HasPassword {
		err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
			// Had a password been set meanwhile, this session would have ended.
			err := getOr(ctx, tx, ErrSignedOut, "lock user", new(bool),
				`SELECT true FROM kurier.users WHERE email = $1 AND password_hash = '' FOR NO KEY UPDATE`, visitor.Email)
			if err != nil {
				return err
			}
			return change(tx, nil)
		})
	} else {
		err = s.withPassword(ctx, visitor.Email, current, client, change)
	}
	if problem.From(err) == errWrongPassword {
		return Session{}, problem.Field("current_password", "account.wrong_current_password")
	}
	return session, err
}

// setGuestPassword replaces the guest's sessions in these organisations with a new one.
func (s *Store) setGuestPassword(ctx context.Context, tx *sqlx.Tx, email string, orgs []string, hash string) (Session, error) {
	err := exec(ctx, tx, "set password", `
		WITH sessions AS (DELETE FROM kurier.sessions WHERE email = $2 AND kind = 'guest' AND org_ids && $1::text[])
		UPDATE kurier.members SET guest_password = $3 WHERE org_id = ANY($1) AND email = $2`, pq.Array(orgs), email, hash)
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, tx, sessionRow{Kind: GuestSession, Email: email, Orgs: orgs})
}

// SignOutElsewhere ends the visitor's sessions in all other browsers.
func (s *Store) SignOutElsewhere(ctx context.Context, visitor Visitor) error {
	if visitor.Kind == PortalSession {
		return errNoProfile
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		err := exec(ctx, tx, "end sessions", `
			WITH challenges AS (DELETE FROM kurier.challenges WHERE email = $1 AND $2 = 'user')
			DELETE FROM kurier.sessions
			WHERE email = $1 AND kind = $2 AND token_hash <> $3 AND (kind = 'user' OR org_ids && $4::text[])`,
			visitor.Email, visitor.Kind, visitor.tokenHash, visitor.orgIDs())
		if err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, visitor.Actor(), "user.sessions_ended", visitor.Email, "")
	})
}
