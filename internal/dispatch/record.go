package dispatch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	// recordPause lets results gather. A crash sends again what had gathered.
	recordPause = 25 * time.Millisecond
	// After a batch of busyBatch results it is worth gathering for longer.
	busyBatch   = 100
	busyPause   = 75 * time.Millisecond
	recordBatch = 1000
	// While a result has waited longer than behindAfter, no new attempt starts. That bounds the
	// memory that results take, and keeps their leases from running out.
	behindAfter = 2 * time.Second
	// lastChance is how long shutdown waits for a database that is away.
	lastChance = 10 * time.Second
)

// recorder writes results in batches, and keeps them for as long as the database is away.
type recorder struct {
	Config
	added periodic.Signal

	mu           sync.Mutex
	waiting      []*delivery.Result
	waitingSince time.Time
	oldest       atomic.Pointer[time.Time] // since when the oldest unwritten result has waited
}

func newRecorder(config Config) *recorder {
	return &recorder{Config: config, added: periodic.NewSignal()}
}

func (r *recorder) add(result *delivery.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting = append(r.waiting, result); len(r.waiting) == 1 {
		r.waitingSince = time.Now()
		r.oldest.CompareAndSwap(nil, new(r.waitingSince))
		r.added.Raise()
	}
}

func (r *recorder) isBehind() bool {
	oldest := r.oldest.Load()
	return oldest != nil && time.Since(*oldest) > behindAfter
}

// run writes until ctx ends, and then what is left.
func (r *recorder) run(ctx context.Context) {
	writing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	context.AfterFunc(ctx, func() { time.AfterFunc(lastChance, giveUp) })
	for stopping, pause := false, recordPause; !stopping; {
		r.added.Wait(ctx, time.Hour)
		periodic.Sleep(ctx, pause)
		stopping, pause = ctx.Err() != nil, recordPause
		if written := r.flush(writing); written >= busyBatch && written < recordBatch {
			pause = busyPause
		}
	}
}

func (r *recorder) flush(ctx context.Context) (written int) {
	r.mu.Lock()
	results := r.waiting
	r.waiting = nil
	r.mu.Unlock()

	for batch := range slices.Chunk(results, recordBatch) {
		r.write(ctx, batch)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		r.oldest.Store(nil)
	} else {
		r.oldest.Store(new(r.waitingSince))
	}
	return len(results)
}

// write tries until the batch is stored or ctx ends. A result that is dropped costs a duplicate
// when its lease runs out, and never a delivery.
func (r *recorder) write(ctx context.Context, batch []*delivery.Result) {
	trouble := periodic.Trouble{Job: "record attempts"}
	for ctx.Err() == nil {
		err := r.Deliveries.Record(ctx, batch, func(tx *sqlx.Tx, changes []delivery.Change) error {
			return r.noteAlongside(ctx, tx, batch, changes)
		})
		trouble.Note(ctx, err)
		switch {
		case err == nil:
			return
		case !postgres.RefusedData(err):
			periodic.Sleep(ctx, failurePause)
		case len(batch) == 1:
			slog.ErrorContext(ctx, "the database refuses an attempt's result", "delivery", batch[0].String(), "error", err)
			return
		default: // One result must not hold up all that follow.
			r.write(ctx, batch[:len(batch)/2])
			r.write(ctx, batch[len(batch)/2:])
			return
		}
	}
	slog.WarnContext(ctx, "stopping with attempts unrecorded; they will be made again", "count", len(batch))
}

// noteAlongside stores what follows from the results, in their transaction.
func (r *recorder) noteAlongside(ctx context.Context, tx *sqlx.Tx, results []*delivery.Result, changes []delivery.Change) error {
	if err := health.Note(ctx, tx, results); err != nil {
		return err
	}
	return alert.Note(ctx, tx, changes)
}
