package account

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
)

const keyUseInterval = 10 * time.Second

// Run notes when keys were last used, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	periodic.Run(ctx, "note the use of API keys", keyUseInterval, nil, s.RecordKeyUse)
}

// RecordKeyUse stores when keys last authenticated. What it fails to store is kept for its next call.
func (s *Store) RecordKeyUse(ctx context.Context) error {
	uses := s.keyUses.pending()
	if len(uses) == 0 {
		return nil
	}
	rows := postgres.NewArrays(2)
	for id, at := range uses {
		rows.Int(int64(id)).Time(at)
	}
	err := s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		return exec(ctx, tx, "note the use of keys", `
			UPDATE kurier.api_keys k SET last_used_at = greatest(k.last_used_at, u.at)
			FROM unnest($1::bigint[], $2::timestamptz[]) AS u (id, at) WHERE k.id = u.id`, rows.Args()...)
	})
	if err == nil {
		s.keyUses.drop(uses)
	}
	return err
}

// keyUses holds each key's latest use until that is stored.
type keyUses struct {
	mu     sync.Mutex
	latest map[KeyID]time.Time
}

func (u *keyUses) note(id KeyID, at time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.latest == nil {
		u.latest = map[KeyID]time.Time{}
	}
	u.latest[id] = at
}

func (u *keyUses) pending() map[KeyID]time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.latest)
}

// drop keeps the uses that came after those stored.
func (u *keyUses) drop(stored map[KeyID]time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.latest, func(id KeyID, at time.Time) bool { return at.Equal(stored[id]) })
}
