package delivery

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
)

// MaxCount is where counting stops. A count above it reads "10,000+".
const MaxCount = 10_000

// List returns a page of the deliveries that match, and whether more follow.
func (s *Store) List(ctx context.Context, org string, filter Filter, page Page) (rows []Delivery, more bool, _ error) {
	s.showHandOffs(ctx, org)
	limit := page.Limit
	page.Limit++
	search := newSearch(org, filter, page)
	query := `
		SELECT d.org_id, d.event_seq, d.endpoint_id, ` + shownStatus + ` AS status, d.round, d.attempt_count,
			d.thin OR (p.thin AND d.status IN ('pending', 'failed')) AS thin,
			d.last_status_code AS status_code, d.last_fault AS fault, d.last_error AS error, d.last_location AS location,
			d.last_attempt_at, d.delivered_at,
			CASE WHEN p.paused_at IS NULL AND p.deleted_at IS NULL THEN d.next_attempt_at END AS next_attempt_at,
			coalesce(q.token IS NOT NULL AND q.due > ` + search.params.Add(s.db.Now()) + `, false) AS sending,
			coalesce((SELECT (SELECT id FROM kurier.events WHERE org_id = $1 AND seq = earlier.event_seq)
				FROM kurier.queue earlier WHERE q.token IS NULL AND ` + earlierInOrder + `
				ORDER BY earlier.event_seq LIMIT 1), '') AS waits_for,
			e.id AS event_id, e.type, coalesce(e.request_id, '') AS request_id, coalesce(e.version, 0) AS version,
			` + isSuperseded + ` AS superseded, e.data IS NULL AS erased,
			p.address, p.deleted_at IS NOT NULL AS endpoint_deleted
		FROM (` + search.pageOfIDs() + `) page,
		LATERAL (SELECT * FROM kurier.deliveries
			WHERE (org_id, event_seq, endpoint_id) = ($1, page.event_seq, page.endpoint_id) OFFSET 0) d
		CROSS JOIN LATERAL (SELECT * FROM kurier.events WHERE (org_id, seq) = ($1, d.event_seq) OFFSET 0) e
		JOIN kurier.endpoints p ON (p.org_id, p.id) = ($1, d.endpoint_id)
		LEFT JOIN LATERAL (SELECT * FROM kurier.queue
			WHERE (org_id, event_seq, endpoint_id) = ($1, d.event_seq, d.endpoint_id) OFFSET 0) q ON true` + search.orderBy("page")
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return tx.SelectContext(ctx, &rows, query, search.params...) })
	if err != nil {
		return nil, false, fmt.Errorf("list deliveries: %w", err)
	}
	for i := range rows {
		if row := &rows[i]; row.Status == Pending && row.NextAttemptAt == nil {
			row.NextAttemptAt = new(row.EventTime()) // A first attempt is due at once, which is not stored.
		}
	}
	return rows[:min(len(rows), limit)], len(rows) > limit, nil
}

// Get returns one delivery.
func (s *Store) Get(ctx context.Context, key Key) (*Delivery, error) {
	if key.Endpoint == 0 {
		return nil, ErrNotFound
	}
	rows, _, err := s.List(ctx, key.Org, Filter{IDs: []ID{key.ID}}, Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrNotFound
	}
	return &rows[0], nil
}

// Counts returns how many deliveries match the filter with each of the given statuses in place of
// its own. A count stops at one above [MaxCount].
func (s *Store) Counts(ctx context.Context, org string, filter Filter, statuses ...Status) (map[Status]int, error) {
	s.showHandOffs(ctx, org)
	counts := make(map[Status]int, len(statuses))
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) (err error) {
		for _, status := range statuses {
			filter.Statuses = []Status{status}
			if counts[status], err = countMatches(ctx, tx, org, filter); err != nil {
				return err
			}
		}
		return nil
	})
	return counts, err
}

// countMatches stops at one above [MaxCount].
func countMatches(ctx context.Context, tx *sqlx.Tx, org string, filter Filter) (count int, _ error) {
	search := newSearch(org, filter, Page{Limit: MaxCount + 1})
	query := `SELECT count(*) FROM (` + search.ids() + search.limit() + `) matching`
	if err := tx.GetContext(ctx, &count, query, search.params...); err != nil {
		return 0, fmt.Errorf("count deliveries: %w", err)
	}
	return count, nil
}
