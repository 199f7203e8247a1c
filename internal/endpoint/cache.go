package endpoint

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/lib/pq"
)

// Set is an organisation's endpoints at one version of it. It is shared, and never changed.
type Set struct {
	Version   int64
	Endpoints []*Endpoint
}

// Find returns the endpoint, or nil if the set is nil or does not have it.
func (s *Set) Find(id ID) *Endpoint {
	if s != nil {
		for _, e := range s.Endpoints {
			if e.ID == id {
				return e
			}
		}
	}
	return nil
}

// cache keeps the sets that publishing and sending need, so that neither reads them per event.
type cache struct {
	mu   sync.RWMutex
	sets map[string]*Set
	// forgettings lets a load notice that it may have read what was forgotten meanwhile.
	forgettings uint64
	seenVersion int64 // by Refresh alone
}

// Cached returns the organisation's set, or nil if the organisation does not exist. A change made
// in this process shows at once, and one made in another after the next [Store.Refresh].
func (s *Store) Cached(ctx context.Context, org string) (*Set, error) {
	if set := s.Peek(org); set != nil {
		return set, nil
	}
	sets, err := s.load(ctx, []string{org})
	return sets[org], err
}

// CachedAll is [Store.Cached] for many organisations, which may repeat, with at most one load.
func (s *Store) CachedAll(ctx context.Context, orgs []string) (map[string]*Set, error) {
	sets := make(map[string]*Set, len(orgs))
	var missing []string
	for _, org := range orgs {
		if _, seen := sets[org]; !seen {
			if sets[org] = s.Peek(org); sets[org] == nil {
				missing = append(missing, org)
			}
		}
	}
	if len(missing) == 0 {
		return sets, nil
	}
	loaded, err := s.load(ctx, missing)
	maps.Copy(sets, loaded)
	return sets, err
}

// Peek is [Store.Cached] without the database: it returns nil unless the set is in memory.
func (s *Store) Peek(org string) *Set {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return s.cache.sets[org]
}

// Forget drops the organisation's set from memory.
func (s *Store) Forget(org string) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	delete(s.cache.sets, org)
	s.cache.forgettings++
}

// Refresh forgets the sets that any process has changed since its last call, and returns the
// organisations concerned. One goroutine calls it, several times a second.
func (s *Store) Refresh(ctx context.Context) ([]string, error) {
	var changes []orgVersion
	err := s.db.SelectContext(ctx, &changes, `SELECT id, version FROM kurier.orgs WHERE version > $1`, s.cache.seenVersion)
	if err != nil {
		return nil, fmt.Errorf("look for changed organisations: %w", err)
	}
	orgs := make([]string, len(changes))
	for i, change := range changes {
		orgs[i], s.cache.seenVersion = change.Org, max(s.cache.seenVersion, change.Version)
		if set := s.Peek(change.Org); set == nil || set.Version != change.Version {
			s.Forget(change.Org)
		}
	}
	return orgs, nil
}

type orgVersion struct {
	Org     string `db:"id"`
	Version int64  `db:"version"`
}

// load reads the versions first, so that a set is never older than the version that it claims.
func (s *Store) load(ctx context.Context, orgs []string) (map[string]*Set, error) {
	s.cache.mu.RLock()
	forgettings := s.cache.forgettings
	s.cache.mu.RUnlock()

	var versions []orgVersion
	err := s.db.SelectContext(ctx, &versions,
		`SELECT id, version FROM kurier.orgs WHERE id = ANY($1) AND deleted_at IS NULL`, pq.StringArray(orgs))
	if err != nil {
		return nil, fmt.Errorf("read the organisations' versions: %w", err)
	}
	endpoints, err := s.read(ctx, s.db, `org_id = ANY($1)`, pq.StringArray(orgs))
	if err != nil {
		return nil, err
	}
	sets := make(map[string]*Set, len(versions))
	for _, v := range versions {
		sets[v.Org] = &Set{Version: v.Version}
	}
	for _, e := range endpoints {
		if set := sets[e.Org]; set != nil {
			set.Endpoints = append(set.Endpoints, e)
		}
	}

	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	if s.cache.forgettings == forgettings {
		for org, set := range sets {
			if known := s.cache.sets[org]; known == nil || known.Version < set.Version { // A later load may have been faster.
				s.cache.sets[org] = set
			}
		}
	}
	return sets, nil
}
