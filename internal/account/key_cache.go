package account

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"sync"
	"time"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// keyFreshness counts from the start of a lookup, and so bounds how long another process's revocation goes unseen.
	keyFreshness   = 900 * time.Millisecond
	keyLookupLimit = 3 * time.Second
	maxCachedKeys  = 10_000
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
	}
}

func (s *Store) lookUpKey(ctx context.Context, hash keyHash, lookup *keyLookup) {
	defer close(lookup.done)
	lookup.key, lookup.err = postgres.Within(ctx, keyLookupLimit, func(ctx context.Context) (key Key, err error) {
		err = getOr(ctx, s.db, ErrBadKey, "read key", &key, selectKeys+`WHERE key_hash = $1`, hash[:])
		return key, err
	})
	if lookup.err != nil {
		s.keys.forget(hash) // Made-up keys must not crowd out real ones.
		return
	}
	s.keyUses.note(lookup.key.ID, s.db.Now())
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

func (c *keyCache) forget(hash keyHash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.lookups, hash)
}

// clear also drops lookups under way, which may have read a key just before its revocation.
func (c *keyCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lookups = nil
}
