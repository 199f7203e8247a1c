package account

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/secret"
)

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

func (v Visitor) orgIDs() pq.StringArray {
	ids := make(pq.StringArray, len(v.Orgs))
	for i, membership := range v.Orgs {
		ids[i] = membership.Org
	}
	return ids
}
