package resend

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/delivery"
)

const (
	// maxCounted is where a preview stops counting. The resend itself has no such limit.
	maxCounted = 100_000
	// chunkOfIDs keeps each query short.
	chunkOfIDs = 500
)

// Reason says why a request ID leads to no delivery.
type Reason string

// The reasons. Of those that a request's deliveries give, the last one here is named.
const (
	NotFound   Reason = "not_found"
	NoDelivery Reason = "no_delivery" // no endpoint listened, or retention has removed its history
	Cancelled  Reason = "cancelled"   // its endpoint was deleted, or its payload erased
	Delivered  Reason = "delivered"
	Superseded Reason = "superseded"
	Waiting    Reason = "waiting" // still pending or held
	willBeSent Reason = ""
)

var reasons = []Reason{NotFound, NoDelivery, Cancelled, Delivered, Superseded, Waiting, willBeSent}

// Unsent is the request IDs that lead to no delivery for one reason.
type Unsent struct {
	Reason Reason
	IDs    []string
}

// Preview is what a plan would do.
type Preview struct {
	Send       delivery.Tally
	Paused     delivery.Tally // of Send: those that will be held, since their endpoint is paused
	Superseded delivery.Tally // left out, or part of Send if the plan includes them
	Delivered  delivery.Tally // before this resend
	Waiting    delivery.Tally // still pending or held, and so on their way
	Unsent     []Unsent
}

// Preview counts what a plan would send, and names every ID for which that is nothing.
func (t *Tool) Preview(ctx context.Context, plan *Plan) (*Preview, error) {
	counted, err := t.deliveries.Preview(ctx, plan.Org.ID, plan.Selection, maxCounted)
	if err != nil {
		return nil, err
	}
	preview := &Preview{
		Send:       delivery.Tally{Count: counted.Count, More: counted.More},
		Superseded: delivery.Tally{Count: counted.Superseded, More: counted.More && counted.Superseded > 0},
	}
	if preview.Paused, err = t.countPaused(ctx, plan); err != nil {
		return nil, err
	}
	if len(plan.List.IDs) > 0 {
		return preview, t.surveyIDs(ctx, plan, preview)
	}
	counts, err := t.deliveries.Counts(ctx, plan.Org.ID, plan.Selection.Filter, delivery.Delivered, delivery.Pending, delivery.Held)
	preview.Delivered = delivery.TallyUpTo(delivery.MaxCount, counts[delivery.Delivered])
	preview.Waiting = delivery.TallyUpTo(delivery.MaxCount, counts[delivery.Pending]+counts[delivery.Held])
	return preview, err
}

func (t *Tool) countPaused(ctx context.Context, plan *Plan) (_ delivery.Tally, err error) {
	endpoints, paused := plan.Endpoints, plan.Selection
	if endpoints == nil {
		if endpoints, err = t.endpoints.List(ctx, plan.Org.ID); err != nil {
			return delivery.Tally{}, err
		}
	}
	paused.Filter.Endpoints = nil
	for _, e := range endpoints {
		if e.Paused() {
			paused.Filter.Endpoints = append(paused.Filter.Endpoints, e.ID)
		}
	}
	if paused.Filter.Endpoints == nil {
		return delivery.Tally{}, nil
	}
	counted, err := t.deliveries.Preview(ctx, plan.Org.ID, paused, maxCounted)
	return delivery.Tally{Count: counted.Count, More: counted.More}, err
}

func (t *Tool) surveyIDs(ctx context.Context, plan *Plan, preview *Preview) error {
	standing := make(map[string]int, len(plan.List.IDs)) // as an index of reasons
	note := func(id string, reason Reason) { standing[id] = max(standing[id], slices.Index(reasons, reason)) }
	for ids := range slices.Chunk(plan.List.IDs, chunkOfIDs) {
		known, err := t.knownRequests(ctx, plan.Org.ID, ids)
		if err != nil {
			return err
		}
		for _, id := range known {
			note(id, NoDelivery)
		}
		filter := plan.Selection.Filter
		filter.RequestIDs = known
		for page, more := (delivery.Page{Limit: 4 * chunkOfIDs}), len(known) > 0; more; {
			var rows []delivery.Delivery
			if rows, more, err = t.deliveries.List(ctx, plan.Org.ID, filter, page); err != nil {
				return err
			}
			for _, row := range rows {
				preview.count(row.Status)
				note(row.RequestID, reasonFor(&row, plan.Selection))
				page.After = row.ID
			}
		}
	}
	for rank, reason := range reasons {
		ids := slices.DeleteFunc(slices.Clone(plan.List.IDs), func(id string) bool { return standing[id] != rank })
		if len(ids) > 0 && reason != willBeSent {
			preview.Unsent = append(preview.Unsent, Unsent{reason, ids})
		}
	}
	return nil
}

// knownRequests also looks at events, which may carry the ID of a request whose status was never set.
func (t *Tool) knownRequests(ctx context.Context, org string, ids []string) (known []string, _ error) {
	err := t.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return tx.SelectContext(ctx, &known, `
			SELECT wanted FROM unnest($2::text[]) wanted WHERE coalesce(
				(SELECT true FROM kurier.events WHERE org_id = $1 AND request_id = wanted LIMIT 1),
				(SELECT true FROM kurier.requests WHERE org_id = $1 AND id = wanted))`, org, pq.StringArray(ids))
	})
	if err != nil {
		return nil, fmt.Errorf("look up request IDs: %w", err)
	}
	return known, nil
}

func (p *Preview) count(status delivery.Status) {
	switch status {
	case delivery.Delivered:
		p.Delivered.Count++
	case delivery.Pending, delivery.Held:
		p.Waiting.Count++
	default:
	}
}

func reasonFor(d *delivery.Delivery, selection delivery.Selection) Reason {
	switch {
	case d.Status == delivery.Pending || d.Status == delivery.Held:
		return Waiting
	case d.CanSendAgain() && !selection.IncludeDelivered:
		return Delivered
	case !d.CanRetry() && !d.CanSendAgain():
		return Cancelled
	case d.Superseded && !selection.IncludeSuperseded:
		return Superseded
	default:
		return willBeSent
	}
}
