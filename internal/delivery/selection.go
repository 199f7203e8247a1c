package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
)

// chunkSize keeps each transaction of a bulk retry short.
const chunkSize = 1000

// Selection says what a bulk retry sends: of the deliveries that match the filter, the failed and
// exhausted ones that are not superseded.
type Selection struct {
	Filter            Filter `json:"filter"`
	IncludeDelivered  bool   `json:"include_delivered,omitempty"`
	IncludeSuperseded bool   `json:"include_superseded,omitempty"`
	// IncludeNeverSent adds stored events that the endpoint subscribes to but never had a delivery
	// of. The filter then names one endpoint, and may otherwise only have times.
	IncludeNeverSent bool `json:"include_never_sent,omitempty"`
	// AsOf is when the person saw the count; zero means now. Later events are left out, and so is
	// what a person or a success has dealt with since. So a form sent twice retries once.
	AsOf time.Time `json:"as_of"`
}

// Preview is what a selection would send.
type Preview struct {
	Count      int  // how many would be sent
	Superseded int  // how many more would be with IncludeSuperseded; or, with it, how many of Count are
	NeverSent  int  // how many of Count are events that never had a delivery
	More       bool // the count stopped at its limit
}

// Preview counts what a selection would send, and stops once it has passed limit.
func (s *Store) Preview(ctx context.Context, org string, selection Selection, limit int) (p Preview, _ error) {
	if err := selection.prepare(s.db.Now()); err != nil {
		return p, err
	}
	for after := (ID{}); !p.More; {
		var next chunk
		if err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) (err error) {
			next, err = s.nextChunk(ctx, tx, org, selection, after, readCandidates)
			return err
		}); err != nil {
			return p, err
		}
		p.Count, p.Superseded, p.NeverSent = p.Count+len(next.chosen), p.Superseded+next.superseded, p.NeverSent+next.neverSent
		if next.final {
			break
		}
		counted := p.Count
		if !selection.IncludeSuperseded {
			counted += p.Superseded
		}
		after, p.More = next.last, counted > limit
	}
	return p, nil
}

// Matches counts the deliveries that match the selection, superseded or not, up to [MaxCount]. It
// reads only an index, where [Store.Preview] makes several lookups for each delivery.
func (s *Store) Matches(ctx context.Context, org string, selection Selection) (Tally, error) {
	if err := selection.prepare(s.db.Now()); err != nil {
		return Tally{}, err
	}
	filter, count := selection.narrowed(), 0
	if len(filter.Statuses) == 0 {
		return Tally{}, nil
	}
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) (err error) {
		count, err = countMatches(ctx, tx, org, filter)
		return err
	})
	return TallyUpTo(MaxCount, count), err
}

func (sel *Selection) prepare(now time.Time) error {
	if sel.AsOf.IsZero() || sel.AsOf.After(now) {
		sel.AsOf = now
	}
	if f := sel.Filter; sel.IncludeNeverSent {
		if len(f.Endpoints) != 1 {
			return problem.Field("endpoint_id", "problem.required")
		}
		if len(f.Statuses)+len(f.Types)+len(f.Classes)+f.idCount() > 0 {
			return problem.Field("include_never_sent", "delivery.never_sent_filter")
		}
	}
	return sel.Filter.check()
}

// chunk is the next part of a selection, oldest first.
type chunk struct {
	chosen                []candidate
	superseded, neverSent int
	last                  ID
	final                 bool
}

type readFunc func(ctx context.Context, tx *sqlx.Tx, org string, ids []ID) ([]candidate, error)

func (s *Store) nextChunk(ctx context.Context, tx *sqlx.Tx, org string, sel Selection, after ID, read readFunc) (chunk, error) {
	var ids []ID
	if query, args := sel.query(org, after); query != "" {
		if err := tx.SelectContext(ctx, &ids, query, args...); err != nil {
			return chunk{}, fmt.Errorf("find deliveries to retry: %w", err)
		}
	}
	if len(ids) == 0 {
		return chunk{last: after, final: true}, nil
	}
	var candidates []candidate
	var recovering *endpoint.Endpoint
	var err error
	if sel.IncludeNeverSent {
		candidates, recovering, err = s.readToRecover(ctx, tx, org, ids, read)
	} else {
		candidates, err = read(ctx, tx, org, ids)
	}
	if err != nil {
		return chunk{}, err
	}
	next := chunk{last: ids[len(ids)-1], final: len(ids) < chunkSize}
	for _, c := range candidates {
		if !sel.wants(&c, recovering) {
			continue
		}
		if c.Superseded {
			if next.superseded++; !sel.IncludeSuperseded {
				continue
			}
		}
		if c.neverSent() {
			next.neverSent++
		}
		next.chosen = append(next.chosen, c)
	}
	return next, nil
}

// narrowed returns the filter up to AsOf, with only the statuses that may be sent. If it is left
// with none, nothing matches.
func (sel *Selection) narrowed() Filter {
	filter := sel.Filter
	if end := sel.AsOf.Add(time.Microsecond); filter.To.IsZero() || filter.To.After(end) {
		filter.To = end
	}
	filter.Statuses = slices.DeleteFunc([]Status{Failed, Exhausted, Delivered}, func(status Status) bool {
		return (status == Delivered && !sel.IncludeDelivered) ||
			(len(sel.Filter.Statuses) > 0 && !slices.Contains(sel.Filter.Statuses, status))
	})
	return filter
}

// query returns the query for the next IDs to look at, or none if nothing can match.
func (sel *Selection) query(org string, after ID) (query string, _ []any) {
	filter := sel.narrowed()
	search := newSearch(org, filter, Page{After: after, Limit: chunkSize, OldestFirst: true})
	switch {
	case sel.IncludeNeverSent:
		to := search.params.Add(filter.Endpoints[0]) + "::bigint"
		query = `SELECT seq AS event_seq, ` + to + ` AS endpoint_id FROM kurier.events WHERE org_id = $1` +
			search.inRange("seq", to) + ` ORDER BY seq` + search.limit()
	case len(filter.Statuses) > 0:
		query = search.pageOfIDs()
	}
	return query, search.params
}

// wants judges a candidate as it is now, which may differ from when it was found.
func (sel *Selection) wants(c *candidate, recovering *endpoint.Endpoint) bool {
	if c.neverSent() {
		return recovering != nil && recovering.Subscribes(c.Type) && !c.Erased
	}
	since := func(t *time.Time) bool { return t != nil && t.After(sel.AsOf) }
	return (c.CanRetry() || (sel.IncludeDelivered && c.CanSendAgain())) && !since(c.RetriedAt) && !since(c.DeliveredAt)
}
