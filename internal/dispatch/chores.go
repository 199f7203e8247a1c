package dispatch

import (
	"context"
	"errors"

	"github.com/kurier/kurier/internal/delivery"
)

// DoChores ends pauses that have run out, frees what waited for an order that was switched off,
// and lets recovered endpoints catch up. One endpoint's trouble holds up no other.
func (d *Dispatcher) DoChores(ctx context.Context) error {
	d.Sender.ForgetIdle()
	chores, err := d.Endpoints.Chores(ctx, d.DB.Now().Add(-delivery.CatchUpWhile))
	for _, chore := range chores {
		if chore.PauseOver {
			err = errors.Join(err, d.Endpoints.EndPause(ctx, chore.Ref))
		}
		for more := chore.DroppingOrder; more; {
			var failed error
			more, failed = d.Deliveries.DropOrder(ctx, chore.Ref)
			err = errors.Join(err, failed)
		}
		if chore.CatchingUp {
			err = errors.Join(err, d.Deliveries.CatchUp(ctx, chore.Ref))
		}
	}
	return err
}
