package account

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

// Entry is one line of the audit log. It never holds a secret.
type Entry struct {
	ID     int64  // set by the database
	Org    string // empty for what concerns no organisation
	Actor  Actor
	Action string // such as "endpoint.created"
	Target string
	Detail string
	At     time.Time
}

// MessageID returns the ID of the text that words the entry's action.
func (e Entry) MessageID() string { return "audit." + strings.ReplaceAll(e.Action, ".", "_") }

// Audit records an action in the transaction that carries it out.
func Audit(ctx context.Context, tx *sqlx.Tx, entry Entry) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.audit_log (org_id, actor_kind, actor_name, action, target, detail, at)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		entry.Org, entry.Actor.Kind, entry.Actor.Name, entry.Action, storable(entry.Target), storable(entry.Detail), entry.At)
	if err != nil {
		return fmt.Errorf("audit %s: %w", entry.Action, err)
	}
	return nil
}

func (s *Store) audit(ctx context.Context, tx *sqlx.Tx, org string, actor Actor, action, target, detail string) error {
	return Audit(ctx, tx, Entry{Org: org, Actor: actor, Action: action, Target: target, Detail: detail, At: s.db.Now()})
}

// storable replaces what a text column refuses.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// AuditLog lists an organisation's entries, newest first.
func (s *Store) AuditLog(ctx context.Context, org string, page Page) (entries []Entry, next string, err error) {
	if !ident.Valid(org) {
		return nil, "", ErrNoOrg
	}
	return s.listAudit(ctx, page, `AND org_id = $3`, org)
}

// FullAuditLog lists the entries of all organisations and of the platform, newest first.
func (s *Store) FullAuditLog(ctx context.Context, page Page) (entries []Entry, next string, err error) {
	return s.listAudit(ctx, page, ``)
}

func (s *Store) listAudit(ctx context.Context, page Page, condition string, args ...any) ([]Entry, string, error) {
	before, err := strconv.ParseInt(page.Cursor, 10, 64)
	if page.Cursor == "" {
		before = math.MaxInt64
	} else if err != nil {
		return nil, "", problem.ErrBadCursor
	}
	var entries []Entry
	err = s.db.SelectContext(ctx, &entries, `
		SELECT id, org_id AS org, actor_kind AS "actor.actor_kind", actor_name AS "actor.actor_name", action, target, detail, at
		FROM kurier.audit_log WHERE id < $1 `+condition+` ORDER BY id DESC LIMIT $2`, append([]any{before, page.size() + 1}, args...)...)
	if err != nil {
		return nil, "", fmt.Errorf("list the audit log: %w", err)
	}
	entries, next := cutPage(entries, page, func(e Entry) string { return strconv.FormatInt(e.ID, 10) })
	return entries, next, nil
}
