package event

import (
	"context"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

type positioned struct {
	Event
	Position int64 `db:"position"`
}

// CatchUp returns the events after the cursor, oldest first, with a cursor to resume from and
// whether more are ready. With no cursor it starts at since. It skips none, since it stops short of
// any write that may yet commit.
func (s *Store) CatchUp(ctx context.Context, org string, since time.Time, cursor string, limit int) (events []Event, next string, more bool, err error) {
	const rows, layout = `FROM kurier.events WHERE org_id = $1`, "%d %d %d"
	var position int64
	from, last := ident.Floor(since), ident.ID(0)
	if cursor == "" {
		position, err = StartPosition(ctx, s.db, org, since, rows, "seq", func(t time.Time) any { return ident.Floor(t) })
	} else if _, unreadable := fmt.Sscanf(cursor, layout, &from, &position, &last); unreadable != nil {
		err = problem.ErrBadCursor
	}
	if err != nil {
		return nil, "", false, err
	}
	// "+ 0" keeps the planner from reading by the key and sorting everything since the start.
	page, more, err := ReadPage(ctx, s.db, limit, (*positioned).size, `SELECT position, `+columns+` `+rows+`
		AND position > 0 AND (position, seq) > ($2, $3) AND position < (SELECT kurier.read_horizon()) AND seq + 0 >= $4
		ORDER BY position, seq`, org, position, last, from)
	if err != nil {
		return nil, "", false, fmt.Errorf("catch up on events: %w", err)
	}
	for _, row := range page {
		events, position, last = append(events, row.Event), row.Position, row.Seq
	}
	return events, fmt.Sprintf(layout, from, position, last), more, nil
}
