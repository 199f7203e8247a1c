package account

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/problem"
)

const (
	// keyFreshness counts from the start of a lookup, and so bounds how long another process's revocation goes unseen.
	keyFreshness   = 900 * time.Millisecond
	keyLookupLimit = 3 * time.Second
	maxCachedKeys  = 10_000
	keyUseInterval = 10 * time.Second
)

// ErrBadKey says that an API key is unknown or revoked.
var ErrBadKey = problem.New(problem.Unauthenticated, "account.bad_key")

var settingsKey = Key{Name: "KURIER_PLATFORM_KEY", Manage: true}

type keyHash = [sha256.Size]byte

// keyLookup is one read of a key, shared by all calls that arrive while it is fresh.
type keyLookup struct {
	started time.Time
	done    chan struct{}
	key     Key
	err     error
}

type keyCache struct {
	mu      sync.Mutex
	lookups map[keyHash]*keyLookup
	used    map[KeyID]time.Time
}

// Authenticate returns the key that a token stands for, or [ErrBadKey]. However busy a key is, it
// costs the database about one read a second.
func (s *Store) Authenticate(ctx context.Context, token string) (Key, error) {
	hash := sha256.Sum256([]byte(token))
	if subtle.ConstantTimeCompare(hash[:], s.platformKeyHash) == 1 {
		return settingsKey, nil
	}
	if !strings.HasPrefix(token, orgKeyPrefix) && !strings.HasPrefix(token, platformKeyPrefix) {
		return Key{}, ErrBadKey
	}
	lookup, isNew := s.keys.join(hash)
	if isNew {
		go s.lookUpKey(context.WithoutCancel(ctx), hash, lookup) // Others share it, so this caller must not end it.
	}
	select {
	case <-lookup.done:
		return lookup.key, lookup.err
	case <-ctx.Done():
		return Key{}, ctx.Err()
	case <-time.After(keyLookupLimit): // The driver would wait far longer for a silent database.
		return Key{}, context.DeadlineExceeded
	}
}

func (s *Store) lookUpKey(ctx context.Context, hash keyHash, lookup *keyLookup) {
	defer close(lookup.done)
	ctx, cancel := context.WithTimeout(ctx, keyLookupLimit)
	defer cancel()
	lookup.err = getOr(ctx, s.db, ErrBadKey, "read key", &lookup.key, selectKeys+`WHERE key_hash = $1`, hash[:])

	s.keys.mu.Lock()
	defer s.keys.mu.Unlock()
	if lookup.err != nil {
		delete(s.keys.lookups, hash) // Made-up keys must not crowd out real ones.
		return
	}
	if s.keys.used == nil {
		s.keys.used = map[KeyID]time.Time{}
	}
	s.keys.used[lookup.key.ID] = s.db.Now()
}

func (c *keyCache) join(hash keyHash) (lookup *keyLookup, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lookup := c.lookups[hash]; lookup != nil && time.Since(lookup.started) < keyFreshness {
		return lookup, false
	}
	if c.lookups == nil || len(c.lookups) >= maxCachedKeys {
		c.lookups = map[keyHash]*keyLookup{}
	}
	lookup = &keyLookup{started: time.Now(), done: make(chan struct{})}
	c.lookups[hash] = lookup
	return lookup, true
}

// clear also drops lookups under way, which may have read a key just before its revocation.
func (c *keyCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lookups = nil
}

func (c *keyCache) takeUsed() (used map[KeyID]time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	used, c.used = c.used, nil
	return used
}

// Run notes when keys were last used, until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	for ticks := time.Tick(keyUseInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := s.RecordKeyUse(ctx); err != nil && ctx.Err() == nil {
				slog.WarnContext(ctx, "could not note the use of API keys", "error", err)
			}
		}
	}
}

// RecordKeyUse stores when the keys that authenticated since its last call did so.
func (s *Store) RecordKeyUse(ctx context.Context) error {
	var ids, micros pq.Int64Array
	for id, at := range s.keys.takeUsed() {
		ids, micros = append(ids, int64(id)), append(micros, at.UnixMicro())
	}
	if len(ids) == 0 {
		return nil
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		return exec(ctx, tx, "note the use of keys", `
			UPDATE kurier.api_keys k SET last_used_at = greatest(k.last_used_at, to_timestamp(u.micros / 1e6))
			FROM unnest($1::bigint[], $2::bigint[]) AS u (id, micros) WHERE k.id = u.id`, ids, micros)
	})
}
