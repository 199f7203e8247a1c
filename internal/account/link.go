package account

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

// ErrBadLink says that a link is unknown, used, expired or revoked.
var ErrBadLink = problem.New(problem.NotFound, "account.bad_link")

// LinkKind says what a one-time link does.
type LinkKind string

// The kinds of link.
const (
	FirstOperator    LinkKind = "first_operator"
	Invitation       LinkKind = "invitation"
	CopiedInvitation LinkKind = "copied_invitation"
	SignInLink       LinkKind = "sign_in"
	PasswordReset    LinkKind = "password_reset"
	Portal           LinkKind = "portal"
)

var linkLives = map[LinkKind]time.Duration{
	FirstOperator:    24 * time.Hour,
	Invitation:       7 * 24 * time.Hour,
	CopiedInvitation: 7 * 24 * time.Hour,
	SignInLink:       30 * time.Minute,
	PasswordReset:    60 * time.Minute,
	Portal:           5 * time.Minute,
}

// Link is what a one-time link stands for.
type Link struct {
	ID        int64         `db:"id"`
	Kind      LinkKind      `db:"kind"`
	Email     string        `db:"email"`
	Org       string        `db:"org_id"` // Org, OrgName and Role: of an invitation or a portal link
	OrgName   string        `db:"org_name"`
	Role      Role          `db:"role"`
	Name      string        `db:"name"`
	Language  i18n.Language `db:"language"`
	Next      string        `db:"next"`
	CreatedBy string        `db:"created_by"`
	// HasPassword is true if the address has a user with a password.
	HasPassword bool `db:"has_password"`
	// SignInFirst marks a copied invitation for an account that exists. It cannot be used: the
	// person is a member already, and signs in as usual.
	SignInFirst bool `db:"sign_in_first"`
}

// AsksEmail reports whether [Store.UseLink] needs an email address.
func (l Link) AsksEmail() bool { return l.Kind == FirstOperator }

// AsksName reports whether [Store.UseLink] takes a name, which may be left empty.
func (l Link) AsksName() bool { return l.AsksPassword() && l.Kind != PasswordReset }

// AsksPassword reports whether [Store.UseLink] takes a new password.
func (l Link) AsksPassword() bool { return l.NeedsPassword() || l.Kind == Invitation && !l.HasPassword }

// NeedsPassword reports whether that password is required. One who is invited by mail can do
// without, and sign in by mailed links.
func (l Link) NeedsPassword() bool {
	return l.Kind == FirstOperator || l.Kind == PasswordReset || l.Kind == CopiedInvitation && !l.SignInFirst
}

// PeekLink returns what a link would do, or [ErrBadLink]. It changes nothing, so a mail scanner's
// GET does not use the link up.
func (s *Store) PeekLink(ctx context.Context, token string) (Link, error) {
	return s.readLink(ctx, s.db, token)
}

func (s *Store) readLink(ctx context.Context, q sqlx.QueryerContext, token string) (Link, error) {
	var link Link
	err := getOr(ctx, q, ErrBadLink, "read link", &link, `
		SELECT l.id, l.kind, l.email, l.org_id, l.name, l.language, l.next, l.created_by, coalesce(o.name, '') AS org_name,
		       CASE WHEN l.kind = 'portal' THEN l.role ELSE coalesce(m.role, '') END AS role,
		       coalesce(u.password_hash <> '', false) AS has_password,
		       l.kind = 'copied_invitation' AND (u.email IS NOT NULL OR coalesce(m.guest_password <> '', true)) AS sign_in_first
		FROM kurier.link_tokens t JOIN kurier.links l ON l.id = t.link_id
		LEFT JOIN kurier.orgs o ON o.id = l.org_id
		LEFT JOIN kurier.members m ON m.org_id = l.org_id AND m.email = l.email
		LEFT JOIN kurier.users u ON u.email = l.email AND l.kind <> 'portal'
		WHERE t.token_hash = $1 AND t.expires_at > $2
		  AND (l.kind <> 'first_operator' OR NOT EXISTS (SELECT FROM kurier.users WHERE operator))`,
		secret.Hash(strings.ToLower(strings.TrimSpace(token))), s.db.Now())
	return link, err
}

// MintLink is the [mail.MintFunc] for the links that this package mails.
func (s *Store) MintLink(ctx context.Context, link int64) (url string, err error) {
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		var kind LinkKind
		err := getOr(ctx, tx, mail.ErrLinkGone, "read link", &kind, `SELECT kind FROM kurier.links WHERE id = $1 FOR KEY SHARE`, link)
		if err != nil {
			return err
		}
		url, _, err = s.mint(ctx, tx, link, kind)
		return err
	})
	return url, err
}

// issueLink makes a link whose life starts now, for a caller who passes it on.
func (s *Store) issueLink(ctx context.Context, tx *sqlx.Tx, link Link) (url string, expiresAt time.Time, err error) {
	id, err := s.insertLink(ctx, tx, link)
	if err != nil {
		return "", time.Time{}, err
	}
	return s.mint(ctx, tx, id, link.Kind)
}

func (s *Store) insertLink(ctx context.Context, tx *sqlx.Tx, link Link) (id int64, err error) {
	id = int64(s.db.NewID())
	return id, exec(ctx, tx, "store link", `
		INSERT INTO kurier.links (id, kind, email, org_id, role, name, language, next, created_by)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		id, link.Kind, link.Email, link.Org, link.Role, link.Name, link.Language, link.Next, link.CreatedBy)
}

func (s *Store) mint(ctx context.Context, tx *sqlx.Tx, link int64, kind LinkKind) (url string, expiresAt time.Time, err error) {
	token, expiresAt := secret.NewToken(), s.db.Now().Add(linkLives[kind])
	err = exec(ctx, tx, "store link's token", `INSERT INTO kurier.link_tokens (token_hash, link_id, expires_at) VALUES ($1, $2, $3)`,
		secret.Hash(token), link, expiresAt)
	return s.publicURL + "/links/" + token, expiresAt, err
}

// revokeLinks ends the links that meet a condition in SQL, and their unsent mail.
func revokeLinks(ctx context.Context, tx *sqlx.Tx, condition string, args ...any) error {
	var ids []int64
	if err := tx.SelectContext(ctx, &ids, `DELETE FROM kurier.links WHERE `+condition+` RETURNING id`, args...); err != nil {
		return fmt.Errorf("revoke links: %w", err)
	}
	return mail.Withdraw(ctx, tx, ids)
}
