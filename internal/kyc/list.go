package kyc

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
)

// maxSorted is how many requests a list finds by another index and then sorts.
const maxSorted = 10_000

// Filter picks requests. A request must meet every field that is set. A period includes its start
// and not its end, so that going on from a time that was shown loses nothing.
type Filter struct {
	Statuses                    []Status
	CreatedAfter, CreatedBefore time.Time
	UpdatedAfter                time.Time
	Search                      string // an ID or its start
}

// List returns a page of the requests that match, newest first, and the next page's cursor, which
// is empty at the end. The order is always that of creation: in the order of updates, a request
// that changed between two pages would jump to one already read.
func (s *Store) List(ctx context.Context, org string, filter Filter, cursor string, limit int) (requests []Request, next string, err error) {
	if filter.Search = strings.TrimSpace(filter.Search); filter.Search != "" && !ident.Valid(filter.Search) {
		return nil, "", nil
	}
	q := &listQuery{args: []any{org}}
	created, err := q.created(filter, cursor)
	if err != nil {
		return nil, "", err
	}
	statuses := q.arg(filter.statuses()) + `::text[]`
	narrowing := q.narrowing(filter)
	conditions := strings.Join(narrowing, "")
	const newestFirst = ` ORDER BY created_at DESC, id DESC`
	firstPage := newestFirst + ` LIMIT ` + strconv.Itoa(limit+1)

	// OFFSET 0 leaves a subquery with only the conditions that its index serves.
	keys := `SELECT r.* FROM unnest(` + statuses + `) wanted, LATERAL (SELECT created_at, id FROM (
		SELECT * FROM kurier.requests WHERE org_id = $1 AND status <> '' AND status = wanted` + created + newestFirst + ` OFFSET 0
		) r WHERE true` + conditions + firstPage + `) r`
	if narrowest, err := s.narrowest(ctx, org, filter); err != nil {
		return nil, "", err
	} else if narrowest >= 0 {
		keys = `SELECT created_at, id FROM (SELECT * FROM kurier.requests WHERE org_id = $1` + narrowing[narrowest] + ` OFFSET 0) r
			WHERE status = ANY(` + statuses + `)` + created + conditions
	}
	requests, more, err := event.ReadPage(ctx, s.db, limit, (*Request).size, `
		SELECT r.* FROM (`+keys+firstPage+`) page,
		LATERAL (SELECT `+columns+` FROM kurier.requests WHERE (org_id, id) = ($1, page.id) OFFSET 0) r
		ORDER BY page.created_at DESC, page.id DESC`, q.args...)
	if err != nil {
		return nil, "", fmt.Errorf("list requests: %w", err)
	}
	if more {
		last := requests[len(requests)-1]
		next = ident.Floor(last.CreatedAt).Text("") + "." + last.ID
	}
	return requests, next, nil
}

// narrowest returns which of the filter's narrowing conditions few requests meet, or -1.
func (s *Store) narrowest(ctx context.Context, org string, filter Filter) (int, error) {
	for i, only := range []Filter{{Search: filter.Search}, {UpdatedAfter: filter.UpdatedAfter}} {
		q, count := &listQuery{args: []any{org}}, 0
		condition := q.narrowing(only)[i]
		if condition == "" {
			continue
		}
		query := `SELECT count(*) FROM (SELECT FROM kurier.requests WHERE org_id = $1` + condition + ` LIMIT ` + q.arg(maxSorted) + `) r`
		if err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return tx.GetContext(ctx, &count, query, q.args...) }); err != nil {
			return 0, fmt.Errorf("count requests: %w", err)
		}
		if count < maxSorted {
			return i, nil
		}
	}
	return -1, nil
}

func (f Filter) statuses() (names pq.StringArray) {
	for _, status := range Statuses {
		if len(f.Statuses) == 0 || slices.Contains(f.Statuses, status) {
			names = append(names, string(status))
		}
	}
	return names
}

type listQuery struct{ args []any }

func (q *listQuery) arg(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

// created returns the conditions on the time of creation.
func (q *listQuery) created(filter Filter, cursor string) (conditions string, _ error) {
	if !filter.CreatedAfter.IsZero() {
		conditions += ` AND created_at >= ` + q.arg(filter.CreatedAfter)
	}
	if !filter.CreatedBefore.IsZero() {
		conditions += ` AND created_at < ` + q.arg(filter.CreatedBefore)
	}
	if cursor == "" {
		return conditions, nil
	}
	timeText, id, _ := strings.Cut(cursor, ".")
	at, ok := ident.Parse("", timeText)
	if !ok || !ident.Valid(id) {
		return "", event.ErrBadCursor
	}
	return conditions + ` AND (created_at, id) < (` + q.arg(at.Time()) + `, ` + q.arg(id) + `)`, nil
}

// narrowing returns the conditions of the search and of the update time, each of which has an
// index of its own. One that is not set is empty.
func (q *listQuery) narrowing(filter Filter) []string {
	conditions := make([]string, 2)
	if filter.Search != "" {
		conditions[0] = ` AND id >= ` + q.arg(filter.Search) + ` AND id < ` + q.arg(filter.Search+"~")
	}
	if !filter.UpdatedAfter.IsZero() {
		conditions[1] = ` AND updated_at > 'epoch' AND updated_at >= ` + q.arg(filter.UpdatedAfter)
	}
	return conditions
}

func (r *Request) size() int { return len(r.Decision) + len(r.Metadata) }
