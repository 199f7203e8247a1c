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
	"github.com/kurier/kurier/internal/postgres"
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
	params := postgres.Params{org, before}
	rows := ` FROM kurier.events WHERE org_id = $1 AND seq < $2 AND seq >= ` + params.Add(from)
	if filter.RequestID != "" {
		if err := ident.Check("request_id", filter.RequestID); err != nil {
			return nil, "", err
		}
		rows += ` AND request_id = ` + params.Add(filter.RequestID)
	}
	if len(filter.Types) > 0 {
		stop, err := s.lastScanned(ctx, rows, params)
		if err != nil {
			return nil, "", err
		}
		if stop != 0 {
			next = stop.Text("")
		}
		rows += ` AND seq >= ` + params.Add(stop) + ` AND type ILIKE ANY(` + params.Add(endpoint.LikePatterns(filter.Types)) + `)`
	}
	events, more, err := ReadPage(ctx, s.db, limit, (*Event).size, `SELECT `+columns+rows+` ORDER BY seq DESC`, params...)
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
