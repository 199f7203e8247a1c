package dispatch

import (
	"context"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/periodic"
)

const (
	// claimPause lets slots come free between claims, so that each is worth its round trips.
	claimPause = 3 * time.Millisecond
	// failurePause spares a database that is in trouble.
	failurePause = 250 * time.Millisecond
	// longestWait bounds the effect of a step in the database's clock.
	longestWait = 500 * time.Millisecond
)

func (d *Dispatcher) runClaims(ctx context.Context) {
	trouble := periodic.Trouble{Job: "claim deliveries"}
	for ctx.Err() == nil {
		if d.recorder.isBehind() {
			// Claiming now could take back leases whose results are only waiting to be written.
			periodic.Sleep(ctx, recordPause)
			continue
		}
		now := d.DB.Now()
		wants, next := d.slots.wants(now)
		if len(wants) == 0 {
			wait := longestWait
			if !next.IsZero() {
				wait = min(wait, next.Sub(now))
			}
			d.slots.look.Wait(ctx, wait)
			continue
		}
		// A claim that has begun is finished: abandoned leases would wait until they run out.
		err := d.claim(context.WithoutCancel(ctx), wants)
		trouble.Note(ctx, err)
		if err != nil {
			for _, want := range wants {
				d.Wake(want.Backlog)
			}
			periodic.Sleep(ctx, failurePause)
		}
		periodic.Sleep(ctx, claimPause)
	}
}

// claim fills the reserved slots from the queue, and starts the attempts.
func (d *Dispatcher) claim(ctx context.Context, wants []delivery.Want) error {
	leases, events, err := d.leaseAndLoad(ctx, wants)
	d.slots.trade(wants, leases)
	for _, lease := range leases {
		d.Start(lease, events[event.Key{Org: lease.Org, Seq: lease.EventSeq}])
	}
	return err
}

func (d *Dispatcher) leaseAndLoad(ctx context.Context, wants []delivery.Want) ([]delivery.Lease, map[event.Key]*event.Event, error) {
	orgs := make([]string, len(wants))
	for i, want := range wants {
		orgs[i] = want.Org
	}
	sets, err := d.Endpoints.CachedAll(ctx, orgs)
	if err != nil {
		return nil, nil, err
	}
	var open []delivery.Want
	for _, want := range wants { // A lane that is left out is forgotten until the next sweep.
		if to := sets[want.Org].Find(want.Endpoint); to != nil && !to.Paused() {
			if want.Limited = to.Limited(); to.Ordered {
				want.OrderedSince = to.UpdatedAt
			}
			open = append(open, want)
		}
	}
	if len(open) == 0 {
		return nil, nil, nil
	}
	leases, left, err := d.Deliveries.Claim(ctx, open, d.Timeout+leaseMargin)
	for _, backlog := range left {
		d.Wake(backlog)
	}
	if err != nil || len(leases) == 0 {
		return nil, nil, err
	}
	keys := make([]event.Key, len(leases))
	for i, lease := range leases {
		keys[i] = event.Key{Org: lease.Org, Seq: lease.EventSeq}
	}
	events, err := event.Load(ctx, d.DB, keys...)
	if err != nil {
		return nil, nil, err
	}
	return leases, events, nil
}
