package intake

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
)

// Refusal is a call that its transaction committed, and that could not be published after all.
type Refusal struct {
	Row
	RefusedAt time.Time `db:"refused_at"`
	Reason    string    `db:"reason"`
}

// refuse takes a row out of the line, and keeps it with its cause.
func (s *Store) refuse(ctx context.Context, tx *sqlx.Tx, k key, cause *problem.Error) error {
	reasons := map[i18n.Language]string{}
	for _, language := range i18n.Languages {
		reasons[language] = cause.Message(language)
	}
	encoded, _ := json.Marshal(reasons) // Texts always encode.
	_, err := tx.ExecContext(ctx, `UPDATE kurier.intake SET refused_at = $3, reasons = $4 WHERE (org_id, id) = ($1, $2) AND reasons IS NULL`,
		k.Org, k.ID, s.db.Now(), string(encoded))
	if err != nil {
		return fmt.Errorf("keep a refused call: %w", err)
	}
	slog.WarnContext(ctx, "a committed SQL call was refused; operators can see it in the dashboard", "org", k.Org, "cause", cause)
	return nil
}

// Refusals lists a page of all organisations' refusals, newest first, with their reasons in the language.
func (s *Store) Refusals(ctx context.Context, language i18n.Language, cursor string, limit int) (refusals []Refusal, next string, err error) {
	before := int64(math.MaxInt64)
	if cursor != "" {
		if before, err = strconv.ParseInt(cursor, 10, 64); err != nil {
			return nil, "", problem.ErrBadCursor
		}
	}
	err = s.db.SelectContext(ctx, &refusals, `
		SELECT `+rowColumns+`, refused_at, coalesce(reasons ->> $1, reasons ->> 'en') AS reason FROM kurier.intake
		WHERE refused_at IS NOT NULL AND id < $2 ORDER BY id DESC LIMIT $3`, language, before, limit+1)
	if err != nil {
		return nil, "", fmt.Errorf("list refused calls: %w", err)
	}
	if len(refusals) > limit {
		refusals, next = refusals[:limit], strconv.FormatInt(refusals[limit-1].ID, 10)
	}
	return refusals, next, nil
}
