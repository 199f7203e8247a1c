package delivery

import (
	"cmp"
	"context"
	"fmt"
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
	Address  string    `db:"address"`
	Paused   bool      `db:"paused"`
	FirstDue time.Time `db:"due"`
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
func (s *Store) Queues(ctx context.Context) (queues []Queue, _ error) {
	lanes, err := s.Sweep(ctx)
	if err != nil || len(lanes) == 0 {
		return nil, err
	}
	found := postgres.NewArrays(3)
	for _, lane := range lanes {
		found.Text(lane.Org).Int(int64(lane.Endpoint)).Time(lane.Due)
	}
	err = s.db.SelectContext(ctx, &queues, `
		SELECT p.org_id, p.id AS endpoint_id, p.address, p.paused_at IS NOT NULL AS paused, min(l.due) AS due
		FROM unnest($1::text[], $2::bigint[], $3::timestamptz[]) l (org_id, id, due) JOIN kurier.endpoints p USING (org_id, id)
		WHERE p.deleted_at IS NULL GROUP BY p.org_id, p.id`, found.Args()...)
	if err != nil {
		return nil, fmt.Errorf("read the endpoints with a backlog: %w", err)
	}
	slices.SortFunc(queues, func(a, b Queue) int {
		switch {
		case a.Paused == b.Paused:
			return cmp.Or(a.FirstDue.Compare(b.FirstDue), cmp.Compare(a.Endpoint, b.Endpoint))
		case a.Paused:
			return 1
		default:
			return -1
		}
	})
	return queues, nil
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
