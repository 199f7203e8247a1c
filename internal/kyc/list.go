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
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// maxSorted is how many requests a list finds by another index and then sorts.
	maxSorted = 10_000
	// maxWalked is how many requests of each status one page checks for their ID and update time.
	maxWalked = 20_000

	newestFirst = ` ORDER BY created_at DESC, id DESC`
)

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
// With UpdatedAfter or Search, a page can be short before the end.
func (s *Store) List(ctx context.Context, org string, filter Filter, cursor string, limit int) (requests []Request, next string, err error) {
	if filter.Search = strings.TrimSpace(filter.Search); filter.Search != "" && !ident.Valid(filter.Search) {
		return nil, "", nil
	}
	q := listQuery{org: org, Filter: filter}
	if q.after, err = parseListKey(cursor); err != nil {
		return nil, "", err
	}
	if filter.Search != "" || !filter.UpdatedAfter.IsZero() {
		if err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return q.plan(ctx, tx) }); err != nil {
			return nil, "", fmt.Errorf("plan the list of requests: %w", err)
		}
	}
	params := postgres.Params{org}
	query := `SELECT r.* FROM (` + q.keys(&params, limit+1) + `) page,
		LATERAL (SELECT ` + columns + ` FROM kurier.requests WHERE (org_id, id) = ($1, page.id) OFFSET 0) r
		ORDER BY page.created_at DESC, page.id DESC`
	requests, more, err := event.ReadPage(ctx, s.db, limit, (*Request).size, query, params...)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("list requests: %w", err)
	case more:
		last := requests[len(requests)-1]
		next = listKey{last.CreatedAt, last.ID}.cursor()
	case q.last != nil:
		next = q.last.cursor()
	}
	return requests, next, nil
}

// listKey is a request's place in the list.
type listKey struct {
	CreatedAt time.Time `db:"created_at"`
	ID        string    `db:"id"`
}

func (k listKey) cursor() string { return ident.Floor(k.CreatedAt).Text("") + "." + k.ID }

// parseListKey returns nil for the empty cursor.
func parseListKey(cursor string) (*listKey, error) {
	if cursor == "" {
		return nil, nil
	}
	timeText, id, _ := strings.Cut(cursor, ".")
	at, ok := ident.Parse("", timeText)
	if !ok || !ident.Valid(id) {
		return nil, problem.ErrBadCursor
	}
	return &listKey{at.Time(), id}, nil
}

// condition returns a part of a WHERE clause, or "" if the filter does not have it.
type condition func(*postgres.Params) string

// listQuery finds the keys of one page. In its statements, the organisation is $1.
type listQuery struct {
	Filter
	org   string
	after *listKey
	// narrow has an index of its own, and few requests meet it. Without one, the page is found by
	// a walk in the order of creation, which ends at last if that is set.
	narrow condition
	last   *listKey
}

// plan sets narrow or last.
func (q *listQuery) plan(ctx context.Context, tx *sqlx.Tx) error {
	for _, candidate := range []condition{q.searched, q.updated} {
		params, count := postgres.Params{q.org}, 0
		where := candidate(&params)
		if where == "" {
			continue
		}
		query := `SELECT count(*) FROM (SELECT FROM kurier.requests WHERE org_id = $1` + where + ` LIMIT ` + params.Add(maxSorted) + `) r`
		if err := tx.GetContext(ctx, &count, query, params...); err != nil {
			return err
		}
		if count < maxSorted {
			q.narrow = candidate
			return nil
		}
	}
	params := postgres.Params{q.org}
	query := q.ofEachStatus(&params, q.walk(&params)+` OFFSET `+params.Add(maxWalked)+` LIMIT 1`) + newestFirst + ` LIMIT 1`
	var ends []*listKey
	if err := tx.SelectContext(ctx, &ends, query, params...); err != nil || len(ends) == 0 {
		return err
	}
	q.last = ends[0]
	return nil
}

// keys returns the query for the page. OFFSET 0 leaves a subquery with only the conditions that its index serves.
func (q *listQuery) keys(p *postgres.Params, limit int) string {
	rest := q.searched(p) + q.updated(p) + newestFirst + ` LIMIT ` + strconv.Itoa(limit)
	if q.narrow != nil {
		return `SELECT created_at, id FROM (SELECT * FROM kurier.requests WHERE org_id = $1` + q.narrow(p) + ` OFFSET 0) r
			WHERE status = ANY(` + p.Add(q.statuses()) + `::text[])` + q.created(p) + rest
	}
	return q.ofEachStatus(p, `SELECT * FROM (`+q.walk(p)+` OFFSET 0) r WHERE true`+rest) + newestFirst + ` LIMIT ` + strconv.Itoa(limit)
}

// ofEachStatus runs a query once for each status of the filter, which it knows as "wanted".
func (q *listQuery) ofEachStatus(p *postgres.Params, query string) string {
	return `SELECT r.created_at, r.id FROM unnest(` + p.Add(q.statuses()) + `::text[]) wanted, LATERAL (` + query + `) r`
}

func (q *listQuery) walk(p *postgres.Params) string {
	return `SELECT * FROM kurier.requests WHERE org_id = $1 AND status <> '' AND status = wanted` + q.created(p) + newestFirst
}

func (q *listQuery) created(p *postgres.Params) (conditions string) {
	if !q.CreatedAfter.IsZero() {
		conditions += ` AND created_at >= ` + p.Add(q.CreatedAfter)
	}
	if !q.CreatedBefore.IsZero() {
		conditions += ` AND created_at < ` + p.Add(q.CreatedBefore)
	}
	if q.after != nil {
		conditions += ` AND (created_at, id) < (` + p.Add(q.after.CreatedAt) + `, ` + p.Add(q.after.ID) + `)`
	}
	if q.last != nil {
		conditions += ` AND (created_at, id) >= (` + p.Add(q.last.CreatedAt) + `, ` + p.Add(q.last.ID) + `)`
	}
	return conditions
}

func (f Filter) searched(p *postgres.Params) string {
	if f.Search == "" {
		return ""
	}
	return ` AND id >= ` + p.Add(f.Search) + ` AND id < ` + p.Add(f.Search+"~")
}

func (f Filter) updated(p *postgres.Params) string {
	if f.UpdatedAfter.IsZero() {
		return ""
	}
	return ` AND updated_at > 'epoch' AND updated_at >= ` + p.Add(f.UpdatedAfter)
}

func (f Filter) statuses() (names pq.StringArray) {
	for _, status := range Statuses {
		if len(f.Statuses) == 0 || slices.Contains(f.Statuses, status) {
			names = append(names, string(status))
		}
	}
	return names
}

func (r *Request) size() int { return len(r.Decision) + len(r.Metadata) }
