package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/match"
	"github.com/kurier/kurier/internal/problem"
)

// readToRecover reads one endpoint's candidates, among which are events that it was never sent. It
// also returns the endpoint, unless that is gone.
func (s *Store) readToRecover(ctx context.Context, tx *sqlx.Tx, org string, sorted []ID, read readFunc) ([]candidate, *endpoint.Endpoint, error) {
	ids, err := withoutHandedOff(ctx, tx, org, sorted) // They would pass for never sent.
	if err != nil {
		return nil, nil, err
	}
	candidates, err := read(ctx, tx, org, ids)
	if err != nil {
		return nil, nil, err
	}
	to, err := s.endpoints.GetIn(ctx, tx, endpoint.Ref{Org: org, Endpoint: sorted[0].Endpoint})
	if problem.Is(err, problem.NotFound) {
		return candidates, nil, nil
	}
	if err == nil && to.Filter != "" {
		candidates, err = withoutFiltered(ctx, tx, to, candidates)
	}
	return candidates, to, err
}

// withoutFiltered drops the events that never had a delivery and that the endpoint's filter keeps
// back. It holds one payload at a time.
func withoutFiltered(ctx context.Context, tx *sqlx.Tx, to *endpoint.Endpoint, candidates []candidate) ([]candidate, error) {
	var seqs pq.Int64Array
	for _, c := range candidates {
		if c.neverSent() && to.Subscribes(c.Type) {
			seqs = append(seqs, int64(c.EventSeq))
		}
	}
	rows, err := tx.QueryContext(ctx, `
		SELECT k.seq, id, type, coalesce(request_id, ''), data FROM unnest($2::bigint[]) k (seq),
		LATERAL (SELECT * FROM kurier.events WHERE (org_id, seq) = ($1, k.seq) OFFSET 0) e`, to.Org, seqs)
	if err != nil {
		return nil, fmt.Errorf("read events to filter: %w", err)
	}
	defer rows.Close()
	keptBack := map[ident.ID]bool{}
	for rows.Next() {
		seq, subject := ident.ID(0), &match.Subject{}
		if err := rows.Scan(&seq, &subject.ID, &subject.Type, &subject.RequestID, &subject.Data); err != nil {
			return nil, fmt.Errorf("read event to filter: %w", err)
		}
		keptBack[seq] = !to.Passes(subject)
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool { return keptBack[c.EventSeq] }), rows.Err()
}
