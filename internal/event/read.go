package event

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

// maxScanned is how many events one page looks through for a type, which has no index.
const maxScanned = 20_000

// ErrNotFound is the problem of an event that the organisation does not have.
var ErrNotFound = problem.New(problem.NotFound, "api.no_event")

// Get returns the event with the ID.
func (s *Store) Get(ctx context.Context, org, id string) (*Event, error) {
	if !ident.Valid(id) {
		return nil, ErrNotFound
	}
	var e Event
	err := s.db.GetContext(ctx, &e, `SELECT `+columns+` FROM kurier.events WHERE (org_id, id) = ($1, $2)`, org, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read event: %w", err)
	}
	return &e, nil
}

// Filter picks events. An event must meet every field that is set.
type Filter struct {
	Types     []string // types, or patterns such as "kyc.request.*"
	RequestID string
	From, To  time.Time // From is included, To is not
}

// List returns a page of the events that match, newest first, and the next page's cursor, which is
// empty at the end. A page may be short, or even empty, before the end.
func (s *Store) List(ctx context.Context, org string, filter Filter, cursor string, limit int) (events []Event, next string, err error) {
	from, before := ident.Floor(filter.From), ident.ID(math.MaxInt64)
	if !filter.To.IsZero() {
		before = ident.Floor(filter.To)
	}
	if cursor != "" {
		last, ok := ident.Parse("", cursor)
		if !ok {
			return nil, "", problem.ErrBadCursor
		}
		before = min(before, last)
	}
	rows, args := ` FROM kurier.events WHERE org_id = $1 AND seq >= $2 AND seq < $3`, []any{org, from, before}
	if filter.RequestID != "" {
		if err := ident.Check("request_id", filter.RequestID); err != nil {
			return nil, "", err
		}
		rows, args = rows+` AND request_id = $4`, append(args, filter.RequestID)
	}
	if len(filter.Types) > 0 {
		if stop, err := s.lastScanned(ctx, rows, args); err != nil {
			return nil, "", err
		} else if stop != 0 {
			args[1], next = stop, stop.Text("")
		}
		args = append(args, endpoint.LikePatterns(filter.Types))
		rows += fmt.Sprintf(` AND type ILIKE ANY($%d)`, len(args))
	}
	events, more, err := ReadPage(ctx, s.db, limit, (*Event).size, `SELECT `+columns+rows+` ORDER BY seq DESC`, args...)
	if err != nil {
		return nil, "", fmt.Errorf("list events: %w", err)
	}
	if more {
		next = events[len(events)-1].Seq.Text("")
	}
	return events, next, nil
}

// lastScanned returns the event at which a search through the rows pauses, or 0 if they end before.
func (s *Store) lastScanned(ctx context.Context, rows string, args []any) (seq ident.ID, err error) {
	query := fmt.Sprintf(`SELECT coalesce((SELECT seq%s ORDER BY seq DESC OFFSET %d LIMIT 1), 0)`, rows, maxScanned)
	if err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return tx.GetContext(ctx, &seq, query, args...) }); err != nil {
		return 0, fmt.Errorf("list events: %w", err)
	}
	return seq, nil
}

func (e *Event) size() int { return len(e.Data) }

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
