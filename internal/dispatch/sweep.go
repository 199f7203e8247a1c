package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/kurier/kurier/internal/periodic"
)

const (
	sweepEvery = time.Second
	// A sweep rests this many times as long as it took, up to a limit, so that thousands of
	// endpoints with a backlog do not keep the database busy with it.
	sweepRestFactor  = 20
	longestSweepRest = 5 * time.Second
)

func (d *Dispatcher) runSweeps(ctx context.Context) {
	periodic.Run(ctx, "sweep the queue", sweepEvery, d.sweepNow, func(ctx context.Context) error {
		began := time.Now()
		err := errors.Join(d.DB.SyncClock(ctx), d.Sweep(ctx))
		if err == nil {
			periodic.Sleep(ctx, min(sweepRestFactor*time.Since(began), longestSweepRest))
		}
		return err
	})
}

// Sweep learns of all work in the queue: what other processes left there, and leases that have
// run out. It also takes deleted endpoints' deliveries off the queue.
func (d *Dispatcher) Sweep(ctx context.Context) error {
	d.slots.forgetIdle(d.DB.Now())
	return errors.Join(d.Deliveries.UnpackOld(ctx), d.sweepLanes(ctx))
}

func (d *Dispatcher) sweepLanes(ctx context.Context) error {
	lanes, err := d.Deliveries.Sweep(ctx)
	if err != nil {
		return err
	}
	orgs := make([]string, len(lanes))
	for i, lane := range lanes {
		orgs[i] = lane.Org
	}
	sets, err := d.Endpoints.CachedAll(ctx, orgs)
	if err != nil {
		return err
	}
	for _, lane := range lanes {
		switch to := sets[lane.Org].Find(lane.Endpoint); {
		case to == nil:
			cancelled, err := d.Deliveries.CancelDeleted(ctx, lane.Ref)
			if err != nil {
				return err
			}
			if cancelled > 0 {
				d.sweepNow.Raise()
			}
		case !to.Paused():
			d.Wake(lane)
		}
	}
	return nil
}
