package kyc

import (
	"context"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

type positioned struct {
	Request
	Position int64 `db:"position"`
}

// CatchUp is [event.Store.CatchUp] for requests, in the order of their last change. A request that
// changes again comes again.
func (s *Store) CatchUp(ctx context.Context, org string, since time.Time, cursor string, limit int) (requests []Request, next string, more bool, err error) {
	const rows, layout = `FROM kurier.requests WHERE org_id = $1`, "%d %d %q"
	var position int64
	from, last := ident.Floor(since), ""
	if cursor == "" {
		position, err = event.StartPosition(ctx, s.db, org, since, rows+` AND updated_at > 'epoch'`, "updated_at", func(t time.Time) any { return t })
	} else if _, unreadable := fmt.Sscanf(cursor, layout, &from, &position, &last); unreadable != nil {
		err = problem.ErrBadCursor
	}
	if err != nil {
		return nil, "", false, err
	}
	// The time is compared as a number, so that the planner cannot take it for the index's predicate.
	page, more, err := event.ReadPage(ctx, s.db, limit, (*positioned).size, `SELECT position, `+columns+` `+rows+`
		AND position > 0 AND (position, id) > ($2, $3) AND position < (SELECT kurier.read_horizon())
		AND extract(epoch FROM updated_at) * 1000000 >= $4 ORDER BY position, id`, org, position, last, from.Time().UnixMicro())
	if err != nil {
		return nil, "", false, fmt.Errorf("catch up on requests: %w", err)
	}
	for _, row := range page {
		requests, position, last = append(requests, row.Request), row.Position, row.ID
	}
	return requests, fmt.Sprintf(layout, from, position, last), more, nil
}
