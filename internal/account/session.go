package account

import (
	"cmp"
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

// Visitor is who is behind a session, with the rights that they have right now.
type Visitor struct {
	Kind          SessionKind   `db:"kind"`
	Email         string        `db:"email"` // may be empty in a portal session
	Name          string        `db:"name"`
	Language      i18n.Language `db:"language"` // empty unless they chose one
	Operator      bool          `db:"operator"`
	HasPassword   bool          `db:"has_password"`
	TwoStep       bool          `db:"two_step"`
	RecoveryCodes int           `db:"recovery_codes"` // how many are unused
	Orgs          []Membership  `db:"-"`              // by name; of an operator, only those that they are a member of
	tokenHash     []byte
}

// Membership is a visitor's role in an organisation.
type Membership struct {
	Org            string `db:"id"`
	Name           string `db:"name"` // the organisation's
	Role           Role   `db:"role"`
	RequireTwoStep bool   `db:"require_two_step"`
}

// RoleIn returns the visitor's role in an organisation, and the empty role if they have none.
// For an operator it does not say whether the organisation exists.
func (v Visitor) RoleIn(org string) Role {
	if v.Operator {
		return Operator
	}
	for _, membership := range v.Orgs {
		if membership.Org == org {
			return membership.Role
		}
	}
	return ""
}

// Actor names the visitor in the audit log.
func (v Visitor) Actor() Actor {
	switch {
	case v.Operator:
		return Actor{Kind: ByOperator, Name: v.Email}
	case v.Kind == PortalSession:
		return Actor{Kind: ByPortal, Name: cmp.Or(v.Email, v.Name)}
	default:
		return Actor{Kind: ByUser, Name: v.Email}
	}
}

// Visitor returns who holds a session's token, or [ErrSignedOut]. Nothing is cached, so a removal
// or a lowered role holds from the next request.
func (s *Store) Visitor(ctx context.Context, token string) (Visitor, error) {
	return s.visitor(ctx, s.db, secret.Hash(token))
}

func (s *Store) visitor(ctx context.Context, q sqlx.QueryerContext, tokenHash []byte) (Visitor, error) {
	visitor := Visitor{tokenHash: tokenHash}
	err := getOr(ctx, q, ErrSignedOut, "read session", &visitor, `
		SELECT s.kind, s.email, coalesce(u.operator, false) AS operator,
		       coalesce(u.name, g.guest_name, s.name) AS name,
		       coalesce(u.language, g.guest_language, s.language) AS language,
		       coalesce(u.password_hash, g.guest_password, '') <> '' AS has_password,
		       u.totp_secret IS NOT NULL AS two_step, coalesce(cardinality(u.recovery_codes), 0) AS recovery_codes
		FROM kurier.sessions s
		LEFT JOIN kurier.users u ON s.kind = 'user' AND u.email = s.email
		LEFT JOIN kurier.members g ON s.kind = 'guest' AND g.org_id = s.org_ids[1] AND g.email = s.email
		WHERE s.token_hash = $1 AND s.expires_at > $2 AND (s.kind = 'user' OR s.org_ids <> '{}')
		  AND (s.kind <> 'guest' OR NOT EXISTS (SELECT FROM kurier.users WHERE email = s.email))`, tokenHash, s.db.Now())
	if err != nil {
		return Visitor{}, err
	}
	err = sqlx.SelectContext(ctx, q, &visitor.Orgs, `
		SELECT o.id, o.name, o.require_two_step, r.role
		FROM kurier.sessions s, LATERAL (
			SELECT org_id, role FROM kurier.members
			WHERE email = s.email AND (s.kind = 'user' OR s.kind = 'guest' AND org_id = ANY(s.org_ids) AND guest_password <> '')
			UNION ALL
			SELECT s.org_ids[1], s.role WHERE s.kind = 'portal'
		) r JOIN kurier.orgs o ON o.id = r.org_id AND o.deleted_at IS NULL
		WHERE s.token_hash = $1 ORDER BY lower(o.name), o.id`, tokenHash)
	if err != nil {
		return Visitor{}, fmt.Errorf("read roles: %w", err)
	}
	return visitor, nil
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
