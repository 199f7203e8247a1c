// Package dispatch sends deliveries: it shares out slots, claims due work, makes attempts and
// records their results. Every process runs one dispatcher, and none leads.
package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/retry"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
)

const (
	// leaseMargin is how long a lease outlasts the attempt's time-out, for the commit before the
	// attempt and the recording after it.
	leaseMargin = 10 * time.Second
	// watchEvery bounds how long another process's change to an endpoint goes unseen.
	watchEvery = 500 * time.Millisecond
)

// Config is what a dispatcher works with.
type Config struct {
	DB         *postgres.DB
	Endpoints  *endpoint.Store
	Deliveries *delivery.Store
	Sender     *sender.Sender
	Signer     *signing.Signer
	Schedule   retry.Schedule
	Timeout    time.Duration // the sender's
}

// Dispatcher sends deliveries. It is the [event.HandOff] of its process.
type Dispatcher struct {
	Config
	// OnAttempt are told of each attempt once it has ended.
	OnAttempt []func(*event.Event, *delivery.Result)

	slots    *slots
	gate     gate
	recorder *recorder
	sweepNow periodic.Signal
}

// New returns a dispatcher. Nothing may be published to it before [Dispatcher.Run] is called.
func New(config Config) *Dispatcher {
	return &Dispatcher{Config: config, slots: newSlots(), gate: newGate(), recorder: newRecorder(config), sweepNow: periodic.NewSignal()}
}

// Run works until ctx ends. It then lets running attempts finish and records them, so that a
// graceful restart sends nothing twice.
func (d *Dispatcher) Run(ctx context.Context) {
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	var recorder, loops sync.WaitGroup
	recorder.Go(func() { d.recorder.run(recording) })
	loops.Go(func() { periodic.Run(ctx, "watch endpoints", watchEvery, nil, d.watch) })
	loops.Go(func() { periodic.Run(ctx, "endpoints' chores", delivery.CatchUpEvery, nil, d.DoChores) })
	loops.Go(func() { d.runSweeps(ctx) })
	loops.Go(func() { d.runClaims(ctx) })
	loops.Wait()
	d.slots.drain()
	stopRecording()
	recorder.Wait()
	d.Sender.Close()
}

// watch notices changed endpoints. A resumed or deleted one may have rows that only a sweep finds.
func (d *Dispatcher) watch(ctx context.Context) error {
	changed, err := d.Endpoints.Refresh(ctx)
	if len(changed) > 0 {
		d.sweepNow.Raise()
	}
	return err
}

// Reserve implements [event.HandOff].
func (d *Dispatcher) Reserve(to endpoint.Ref, weight int) (until time.Time, ok bool) {
	now := d.DB.Now()
	return now.Add(d.Timeout + leaseMargin), !d.recorder.isBehind() && d.slots.reserve(to, weight, now)
}

// Start implements [event.HandOff].
func (d *Dispatcher) Start(lease delivery.Lease, e *event.Event) {
	d.gate.start(func() { d.attempt(lease, e) })
}

// Release implements [event.HandOff].
func (d *Dispatcher) Release(lease delivery.Lease) {
	d.slots.release(lease, delivery.Outcome{}, d.DB.Now())
}

// Wake implements [event.HandOff].
func (d *Dispatcher) Wake(backlog delivery.Backlog) { d.slots.wake(backlog) }
