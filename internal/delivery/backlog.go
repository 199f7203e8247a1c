package delivery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/postgres"
)

// queueBudget is how many rows of the queue one call of [Store.CountQueues] may count, twice over.
const queueBudget = 50_000

// LateAfter is how long a due delivery may wait for a slot before that is worth an operator's look.
const LateAfter = time.Minute

// Tally is a count that may have stopped early.
type Tally struct {
	Count int
	More  bool
}

// TallyUpTo returns the tally of a count that stopped once it had passed limit.
func TallyUpTo(limit, count int) Tally { return Tally{Count: min(count, limit), More: count > limit} }

// In prints the tally as "12" or "10,000+".
func (t Tally) In(language i18n.Language) string {
	if t.More {
		return language.Number(t.Count) + "+"
	}
	return language.Number(t.Count)
}

// Queue is an endpoint that has unfinished deliveries.
type Queue struct {
	endpoint.Ref
	Paused   bool
	FirstDue time.Time
}

// Overdue returns for how long the oldest due delivery has waited. Held ones are not due.
func (q Queue) Overdue(now time.Time) time.Duration {
	if q.Paused {
		return 0
	}
	return max(now.Sub(q.FirstDue), 0)
}

// Queues returns the queues of all organisations: the longest overdue first, the paused ones last.
// Its cost follows their number and not their length.
func (s *Store) Queues(ctx context.Context) ([]Queue, error) {
	lanes, err := s.Sweep(ctx)
	if err != nil || len(lanes) == 0 {
		return nil, err
	}
	var stopped []struct {
		endpoint.Ref
		Deleted bool
	}
	err = s.db.SelectContext(ctx, &stopped, `SELECT org_id, id AS endpoint_id, deleted_at IS NOT NULL AS deleted
		FROM kurier.endpoints WHERE paused_at IS NOT NULL OR deleted_at IS NOT NULL`)
	if err != nil {
		return nil, fmt.Errorf("read the paused and deleted endpoints: %w", err)
	}
	byEndpoint := make(map[endpoint.Ref]Queue, len(lanes))
	for _, lane := range lanes {
		if q, ok := byEndpoint[lane.Ref]; !ok || lane.Due.Before(q.FirstDue) {
			byEndpoint[lane.Ref] = Queue{Ref: lane.Ref, FirstDue: lane.Due}
		}
	}
	for _, p := range stopped {
		if q, ok := byEndpoint[p.Ref]; ok && !p.Deleted {
			q.Paused = true
			byEndpoint[p.Ref] = q
		} else {
			delete(byEndpoint, p.Ref)
		}
	}
	return slices.SortedFunc(maps.Values(byEndpoint), func(a, b Queue) int {
		switch {
		case a.Paused == b.Paused:
			return cmp.Or(a.FirstDue.Compare(b.FirstDue), cmp.Compare(a.Endpoint, b.Endpoint))
		case a.Paused:
			return 1
		default:
			return -1
		}
	}), nil
}

// Addresses returns the address of each queue's endpoint.
func (s *Store) Addresses(ctx context.Context, queues []Queue) (addresses []string, _ error) {
	refs := make([]endpoint.Ref, len(queues))
	for i, q := range queues {
		refs[i] = q.Ref
	}
	err := s.db.SelectContext(ctx, &addresses, `
		SELECT coalesce((SELECT address FROM kurier.endpoints WHERE (org_id, id) = (k.org_id, k.id)), '')
		FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY k (org_id, id, place) ORDER BY place`, endpoint.RefArrays(refs).Args()...)
	if err != nil {
		return nil, fmt.Errorf("read the addresses of queues: %w", err)
	}
	return addresses, nil
}

// QueueSize is how much waits in a group of queues.
type QueueSize struct {
	Waiting Tally // all unfinished deliveries
	Due     Tally // those that wait for nothing but a free slot
}

// CountQueues returns the size of each group of queues. The groups share a budget of rows, so the
// more there are, the sooner each count stops; give it a page of at most 50.
func (s *Store) CountQueues(ctx context.Context, groups ...[]Queue) ([]QueueSize, error) {
	const step = 1000
	members, busy, now := postgres.NewArrays(4), 0, s.db.Now()
	for i, group := range groups {
		busy += min(len(group), 1)
		for _, q := range group {
			members.Int(int64(i)).Text(q.Org).Int(int64(q.Endpoint)).Bool(!q.Paused && !q.FirstDue.After(now))
		}
	}
	sizes := make([]QueueSize, len(groups))
	if busy == 0 {
		return sizes, nil
	}
	limit := max(queueBudget/busy/step, 1) * step
	count := func(members, rows string) string {
		return `(SELECT count(*) FROM (SELECT FROM member m, LATERAL (
			SELECT FROM kurier.queue WHERE (org_id, endpoint_id) = (m.org_id, m.endpoint_id) AND due > 'epoch' ` + rows + ` OFFSET 0) q
			WHERE m.place = g.place ` + members + ` LIMIT $5) counted)`
	}
	var counts []struct{ Place, Waiting, Due int }
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		// Naming the lanes lets the scan of each end at its first row that is not due.
		return tx.SelectContext(ctx, &counts, `
			WITH member AS MATERIALIZED (
				SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::boolean[]) m (place, org_id, endpoint_id, has_due))
			SELECT place, `+count("", "")+` AS waiting, `+count("AND m.has_due", "AND lane IN ($6, $7) AND due <= $8")+` AS due
			FROM (SELECT DISTINCT place FROM member) g`, members.Args(limit+1, FreshLane, BacklogLane, now)...)
	})
	if err != nil {
		return nil, fmt.Errorf("count the backlog: %w", err)
	}
	for _, c := range counts {
		sizes[c.Place] = QueueSize{Waiting: TallyUpTo(limit, c.Waiting), Due: TallyUpTo(limit, c.Due)}
	}
	return sizes, nil
}
