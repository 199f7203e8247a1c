// Package retention removes data: finished history once it is old, a person's data on request, and
// all that a deleted organisation had.
package retention

import (
	"context"
	"sync"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	expireEvery    = time.Minute
	tidyEvery      = time.Hour
	purgeOrgsEvery = 5 * time.Second
)

// Store removes data. Any number of processes may use one at once.
type Store struct {
	db         *postgres.DB
	deliveries *delivery.Store
	keep       time.Duration
}

// NewStore returns a store that keeps finished history for the given time.
func NewStore(db *postgres.DB, deliveries *delivery.Store, keep time.Duration) *Store {
	return &Store{db: db, deliveries: deliveries, keep: keep}
}

// Run works until ctx ends. Each job has its own loop, so that a long one holds up no other.
func (s *Store) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { periodic.Run(ctx, "remove old events", min(s.keep, expireEvery), nil, s.Expire) })
	loops.Go(func() { periodic.Run(ctx, "remove old records", min(s.keep, tidyEvery), nil, s.Tidy) })
	loops.Go(func() { periodic.Run(ctx, "remove deleted organisations", purgeOrgsEvery, nil, s.PurgeOrgs) })
	loops.Wait()
}
