package resend

import (
	"context"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/periodic"
)

const lookEvery = 50 * time.Millisecond

// FinishQueueing queues the rest of a resend from this process, so that its count is final even
// if no server runs.
func (t *Tool) FinishQueueing(ctx context.Context, bulk *delivery.Bulk) (*delivery.Bulk, error) {
	for bulk.State == delivery.BulkQueueing {
		worked, err := t.deliveries.WorkOnBulks(ctx)
		if err != nil {
			return nil, err
		}
		if !worked { // A server is at it.
			periodic.Sleep(ctx, lookEvery)
		}
		if bulk, err = t.deliveries.Bulk(ctx, bulk.Org, bulk.ID); err != nil {
			return nil, err
		}
	}
	return bulk, nil
}

// PickedUp reports whether a server begins to send a resend within the given time. Servers are
// not registered anywhere, so their work is the only sign of them that holds in every setup.
func (t *Tool) PickedUp(ctx context.Context, bulk *delivery.Bulk, within time.Duration) (bool, error) {
	for deadline := time.Now().Add(within); ; periodic.Sleep(ctx, lookEvery) {
		var begun bool
		err := t.db.GetContext(ctx, &begun, `
			SELECT delivered + failed > 0 OR EXISTS (SELECT FROM kurier.queue WHERE (org_id, bulk_id) = ($1, $2) AND token IS NOT NULL)
			FROM kurier.bulk_retries WHERE (org_id, id) = ($1, $2)`, bulk.Org, bulk.ID)
		if err != nil {
			return false, fmt.Errorf("follow %s: %w", bulk.ID, err)
		}
		if begun || time.Now().After(deadline) {
			return begun, nil
		}
	}
}
