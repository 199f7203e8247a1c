package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kurier/kurier/internal/ident"
)

// clock follows the database's clock, so that processes agree on due times and leases whatever
// their hosts' clocks say, without a round trip for each reading.
type clock struct {
	offset atomic.Int64 // from this host's clock to the database's
	moved  atomic.Int64
	ids    ident.Sequence
}

// Now returns the database's time, in UTC and at its precision.
func (c *clock) Now() time.Time {
	return time.Now().Add(time.Duration(c.offset.Load() + c.moved.Load())).UTC().Truncate(time.Microsecond)
}

// NewID returns an ID for the database's time.
func (c *clock) NewID() ident.ID { return c.ids.Next(c.Now()) }

// Advance moves this pool's clock forward, so that a test need not wait.
func (c *clock) Advance(by time.Duration) { c.moved.Add(int64(by)) }

// SyncClock reads the database's clock. The reading was taken between the question and the answer,
// so the offset is corrected only as far as that proves it wrong: a slow answer cannot skew it.
func (db *DB) SyncClock(ctx context.Context) error {
	var reading time.Time
	asked := time.Now()
	if err := db.GetContext(ctx, &reading, `SELECT clock_timestamp()`); err != nil {
		return fmt.Errorf("read the database's clock: %w", err)
	}
	least, most := time.Until(reading), reading.Sub(asked)
	db.offset.Store(min(max(db.offset.Load(), int64(least)), int64(most)))
	return nil
}
