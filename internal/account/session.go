package account

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

const (
	// SessionLife is the longest that a sign-in lasts.
	SessionLife       = 14 * 24 * time.Hour
	portalSessionLife = 8 * time.Hour
)

// ErrSignedOut says that a session's token is unknown, expired or revoked.
var ErrSignedOut = problem.New(problem.Unauthenticated, "account.signed_out")

// SessionKind says how far a session reaches.
type SessionKind string

// The kinds of session.
const (
	// UserSession reaches all that belongs to a proven address.
	UserSession SessionKind = "user"
	// GuestSession reaches the organisations whose copied invitation set the password that was used.
	GuestSession SessionKind = "guest"
	// PortalSession reaches one organisation, in the role that the platform named.
	PortalSession SessionKind = "portal"
)

// Session is a new sign-in.
type Session struct {
	Token     string // for the cookie; only its hash is stored
	ExpiresAt time.Time
	Next      string // the local path that a link leads on to, if any
	// NeedsCode says that the token opens nothing yet, and is for [Store.AnswerChallenge].
	NeedsCode bool
}

type sessionRow struct {
	Kind     SessionKind
	Email    string
	Orgs     []string
	Role     Role
	Name     string
	Language i18n.Language
}

// shutOut takes the organisation from the guest and portal sessions of an address, or of all if it is empty.
// A session that then reaches nothing is removed, since it names a person.
func shutOut(ctx context.Context, tx *sqlx.Tx, org, email string) error {
	var emptied pq.ByteaArray
	err := tx.GetContext(ctx, &emptied, `
		WITH changed AS (
			UPDATE kurier.sessions SET org_ids = array_remove(org_ids, $1)
			WHERE $1 = ANY(org_ids) AND ($2 = '' OR email = $2) RETURNING token_hash, org_ids)
		SELECT array_agg(token_hash) FROM changed WHERE org_ids = '{}'`, org, email)
	if err != nil {
		return fmt.Errorf("narrow sessions: %w", err)
	}
	return exec(ctx, tx, "end sessions", `DELETE FROM kurier.sessions WHERE token_hash = ANY($1) AND kind <> 'user'`, emptied)
}

func (s *Store) startSession(ctx context.Context, tx *sqlx.Tx, row sessionRow) (Session, error) {
	now, life, auditedIn := s.db.Now(), SessionLife, Platform
	if row.Kind == PortalSession {
		life, auditedIn = portalSessionLife, row.Orgs[0]
	}
	session := Session{Token: secret.NewToken(), ExpiresAt: now.Add(life)}
	tokenHash := secret.Hash(session.Token)
	err := exec(ctx, tx, "start session", `
		INSERT INTO kurier.sessions (token_hash, kind, email, org_ids, role, name, language, created_at, expires_at)
		VALUES ($1, $2, $3, coalesce($4::text[], '{}'), $5, $6, $7, $8, $9)`,
		tokenHash, row.Kind, row.Email, pq.Array(row.Orgs), row.Role, row.Name, row.Language, now, session.ExpiresAt)
	if err != nil {
		return Session{}, err
	}
	visitor, err := s.visitor(ctx, tx, tokenHash)
	if err != nil {
		return Session{}, err
	}
	return session, s.audit(ctx, tx, auditedIn, visitor.Actor(), "user.signed_in", visitor.Actor().Name, string(row.Role))
}

// SignOut ends the session or challenge with this token, if there is one.
func (s *Store) SignOut(ctx context.Context, token string) error {
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		return exec(ctx, tx, "end session", `
			WITH challenge AS (DELETE FROM kurier.challenges WHERE token_hash = $1)
			DELETE FROM kurier.sessions WHERE token_hash = $1`, secret.Hash(token))
	})
}

// endSessions signs a user out everywhere, also where a sign-in is half done.
func endSessions(ctx context.Context, tx *sqlx.Tx, email string) error {
	return exec(ctx, tx, "end sessions", `
		WITH challenges AS (DELETE FROM kurier.challenges WHERE email = $1)
		DELETE FROM kurier.sessions WHERE email = $1 AND kind = 'user'`, email)
}
