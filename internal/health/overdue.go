package health

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
)

// isOverdue holds for a running endpoint p whose failures, in its state h, span [PauseAfter] with
// neither a success nor a resume among them.
const isOverdue = `h.overdue AND p.paused_at IS NULL AND h.counted_since >= coalesce(p.resumed_at, 'epoch')`

// Overdue lists the running endpoints that have only failed for [PauseAfter].
func Overdue(ctx context.Context, q sqlx.QueryerContext) ([]endpoint.Ref, error) {
	var refs []endpoint.Ref
	err := sqlx.SelectContext(ctx, q, &refs, `
		SELECT h.org_id, h.endpoint_id FROM kurier.health_states h,
		LATERAL (SELECT * FROM kurier.endpoints WHERE (org_id, id) = (h.org_id, h.endpoint_id) OFFSET 0) p
		WHERE p.deleted_at IS NULL AND `+isOverdue+` AND (SELECT deleted_at IS NULL FROM kurier.orgs WHERE id = h.org_id)`)
	if err != nil {
		return nil, fmt.Errorf("list overdue endpoints: %w", err)
	}
	return refs, nil
}

// StillOverdue confirms an entry of [Overdue] against every recorded result, and returns its state.
func StillOverdue(ctx context.Context, tx *sqlx.Tx, ref endpoint.Ref) (State, bool, error) {
	rows, err := readStates(ctx, tx, `p.org_id = $1 AND p.id = $2 AND `+isOverdue, ref.Org, ref.Endpoint)
	if err != nil || len(rows) == 0 {
		return State{}, false, err
	}
	successes, err := LastSuccesses(ctx, tx, []endpoint.Ref{ref})
	if err != nil {
		return State{}, false, err
	}
	return rows[0].State, successes[0].Before(rows[0].countedSince), nil
}
