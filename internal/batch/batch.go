// Package batch lets concurrent calls share one database write, and so one commit.
package batch

import (
	"context"
	"sync"
	"time"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// Patience is how long a caller waits before it is told that the database is away.
	Patience = 5 * time.Second
	// From fullBytes or fullRows on, a batch gains nothing by growing, and gets its own writer. Its
	// deliveries hold slots during the write, so larger ones would also push others into the queue.
	fullBytes  = 512 << 10
	fullRows   = 200
	maxWriters = 3
	// enoughCalls that wait are worth a second writer, which keeps another core of the database busy.
	enoughCalls = 24
	// maxBytes bounds the memory of all calls that wait or are being written.
	maxBytes = 48 << 20
	// maxAlone keeps the calls of a failed batch from taking all of the pool's connections.
	maxAlone = 4
	// LockWait is how long a write may wait for a lock, while it holds up calls that do not need that lock.
	LockWait = 200 * time.Millisecond
)

// Size is about what a call takes of memory, and how many rows it makes.
type Size struct{ Bytes, Rows int }

func (s Size) plus(other Size) Size { return Size{s.Bytes + other.Bytes, s.Rows + other.Rows} }

func (s Size) minus(other Size) Size { return Size{s.Bytes - other.Bytes, s.Rows - other.Rows} }

func (s Size) full() bool { return s.Bytes >= fullBytes || s.Rows >= fullRows }

// WriteFunc stores all of the calls or none, and leaves each call's result in the call.
type WriteFunc[Call any] func(ctx context.Context, calls []Call) error

// Group gathers calls into batches. An idle one writes at once; what comes during a write makes the next batch.
type Group[Call any] struct {
	write WriteFunc[Call]
	alone chan struct{}

	mu          sync.Mutex
	waiting     []*waiter[Call]
	waitingSize Size
	heldBytes   int
	writers     int
}

type waiter[Call any] struct {
	call     Call
	size     Size
	deadline time.Time
	done     chan error
}

// NewGroup returns a group whose batches are stored by write.
func NewGroup[Call any](write WriteFunc[Call]) *Group[Call] {
	return &Group[Call]{write: write, alone: make(chan struct{}, maxAlone)}
}

// Do returns nil once the call is committed. After an Unavailable
// problem the call may still be committed later, so the caller must not touch it again.
func (g *Group[Call]) Do(ctx context.Context, call Call, size Size) error {
	w := &waiter[Call]{call: call, size: size, deadline: time.Now().Add(Patience), done: make(chan error, 1)}
	if !g.add(context.WithoutCancel(ctx), w) {
		return problem.New(problem.Unavailable, "problem.overloaded")
	}
	timeout := time.NewTimer(Patience)
	defer timeout.Stop()
	select {
	case err := <-w.done:
		return err
	case <-timeout.C:
		return ErrTooSlow
	}
}

// ErrTooSlow is the problem of a call that was not committed within [Patience].
var ErrTooSlow = problem.New(problem.Unavailable, "problem.unavailable")

func (g *Group[Call]) add(ctx context.Context, w *waiter[Call]) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.heldBytes+w.size.Bytes > maxBytes {
		return false
	}
	g.waiting = append(g.waiting, w)
	g.waitingSize = g.waitingSize.plus(w.size)
	g.heldBytes += w.size.Bytes
	if g.writers == 0 || (g.writers < maxWriters && (g.waitingSize.full() || len(g.waiting) >= g.writers*enoughCalls)) {
		g.writers++
		go g.writeWhileCalled(ctx)
	}
	return true
}

func (g *Group[Call]) writeWhileCalled(ctx context.Context) {
	for batch := g.take(); len(batch) > 0; batch = g.take() {
		g.writeBatch(ctx, batch)
	}
}

// take returns the next batch. If there is none, the calling writer is no longer counted.
func (g *Group[Call]) take() (batch []*waiter[Call]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, size := time.Now(), Size{}
	for len(g.waiting) > 0 && !size.full() {
		w := g.waiting[0]
		g.waiting[0], g.waiting = nil, g.waiting[1:]
		g.waitingSize = g.waitingSize.minus(w.size)
		if now.After(w.deadline) { // Its caller has been refused.
			g.heldBytes -= w.size.Bytes
			continue
		}
		batch, size = append(batch, w), size.plus(w.size)
	}
	if len(batch) == 0 {
		g.writers--
	}
	return batch
}

// writeBatch reruns each call alone if the batch fails, so that none fails or stalls its neighbours.
func (g *Group[Call]) writeBatch(ctx context.Context, batch []*waiter[Call]) {
	calls := make([]Call, len(batch))
	for i, w := range batch {
		calls[i] = w.call
	}
	err := g.write(ctx, calls)
	refusedAlone := len(batch) == 1 && problem.From(err) != nil
	if err == nil || refusedAlone {
		g.finish(err, batch...)
		return
	}
	for _, w := range batch {
		go func() { g.finish(g.writeAlone(ctx, w), w) }()
	}
}

// writeAlone queues again after each lost race, so calls that wait for a lock take turns with the others.
func (g *Group[Call]) writeAlone(ctx context.Context, w *waiter[Call]) error {
	for {
		var err error = ErrTooSlow
		g.alone <- struct{}{}
		if time.Now().Before(w.deadline) {
			err = g.write(ctx, []Call{w.call})
		}
		<-g.alone
		if !postgres.LostRace(err) {
			return err
		}
	}
}

func (g *Group[Call]) finish(err error, batch ...*waiter[Call]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, w := range batch {
		g.heldBytes -= w.size.Bytes
		w.done <- err
	}
}
