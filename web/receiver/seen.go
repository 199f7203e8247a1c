package receiver

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// DefaultMaxKeys bounds a [MemorySeen].
const DefaultMaxKeys = 1_000_000

// Seen is a set of the keys of finished events. In Redis, Contains is "EXISTS key" and Add is
// "SET key 1 PX ttl". It is used concurrently.
type Seen interface {
	Contains(ctx context.Context, key string) (bool, error)
	Add(ctx context.Context, key string, ttl time.Duration) error
}

// MemorySeen is a [Seen] in this process's memory. The zero value is ready, and runs no goroutine.
type MemorySeen struct {
	MaxKeys int // beyond which the oldest are forgotten early; default [DefaultMaxKeys]

	mu     sync.Mutex
	expiry map[string]time.Time
	added  []seenKey // oldest first
}

type seenKey struct {
	key    string
	expiry time.Time
}

// Contains reports whether key was added and has not expired. It never fails.
func (m *MemorySeen) Contains(_ context.Context, key string) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.expiry[key]), nil
}

// Add remembers key for ttl. It never fails.
func (m *MemorySeen) Add(_ context.Context, key string, ttl time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for len(m.added) > 0 && (len(m.added) >= cmp.Or(m.MaxKeys, DefaultMaxKeys) || !now.Before(m.added[0].expiry)) {
		if oldest := m.added[0]; m.expiry[oldest.key].Equal(oldest.expiry) { // else it was added again
			delete(m.expiry, oldest.key)
		}
		m.added = m.added[1:]
	}
	if m.expiry == nil {
		m.expiry = map[string]time.Time{}
	}
	m.expiry[key] = now.Add(ttl)
	m.added = append(m.added, seenKey{key, now.Add(ttl)})
	return nil
}
