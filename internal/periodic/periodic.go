// Package periodic runs the loops of Kurier's background work.
package periodic

import (
	"context"
	"log/slog"
	"time"
)

var start = time.Now()

// Signal wakes a loop before its time. Raising it many times counts as once.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns after the time, when the signal is raised, or when ctx ends. A nil signal is never raised.
func (s Signal) Wait(ctx context.Context, limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s:
	case <-timer.C:
	}
}

// Sleep returns after the time, or when ctx ends.
func Sleep(ctx context.Context, duration time.Duration) { Signal(nil).Wait(ctx, duration) }

// Run calls pass until ctx ends: at once, then at each beat, or earlier if wake is raised. All
// loops count their beats from one start, so that an idle process wakes once for several of them.
func Run(ctx context.Context, job string, beat time.Duration, wake Signal, pass func(context.Context) error) {
	trouble := Trouble{Job: job}
	for ctx.Err() == nil {
		trouble.Note(ctx, pass(ctx))
		wake.Wait(ctx, beat-time.Since(start)%beat)
	}
}

// Trouble logs a job's failures once a minute and its recovery once, so that an outage of the
// database does not flood the log. It belongs to one goroutine.
type Trouble struct {
	Job      string
	loggedAt time.Time
}

// Note takes the outcome of one pass.
func (t *Trouble) Note(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && time.Since(t.loggedAt) > time.Minute:
		slog.WarnContext(ctx, "background job failed and will be tried again", "job", t.Job, "error", err)
		t.loggedAt = time.Now()
	case err == nil && !t.loggedAt.IsZero():
		slog.InfoContext(ctx, "background job works again", "job", t.Job)
		t.loggedAt = time.Time{}
	}
}
