package account

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// Entry is one line of the audit log. It never holds a secret.
type Entry struct {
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

// storable replaces what a text column refuses.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
