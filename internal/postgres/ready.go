package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/kurier/kurier/internal/periodic"
)

const (
	readyWithin       = 2 * time.Second
	watchReplicaEvery = time.Second
	// A commit that has waited this long for a replica is stuck.
	stuckAfter = 5 * time.Second
)

// These quote nothing of the database, since anyone may ask for readiness.
var (
	errNoAnswer  = errors.New("the database does not answer")
	errReadOnly  = errors.New("the database does not take writes")
	errNoReplica = errors.New("the database waits for a synchronous replica")
)

// A trial write would hold a server connection until the replica is back, so this only reads. A plain
// role cannot see which replicas are synchronous, but it sees when there is none, and its own stuck commits.
const writeStateQuery = `
	SELECT current_setting('transaction_read_only')::boolean AS read_only,
		synchronous AND NOT EXISTS (SELECT FROM pg_stat_get_wal_senders()) AS no_replica,
		synchronous AND EXISTS (
			SELECT FROM pg_stat_get_activity(NULL) WHERE wait_event = 'SyncRep' AND query_start < $1
				AND application_name = current_setting('application_name')) AS stuck
	FROM (SELECT current_setting('synchronous_standby_names') <> ''
		AND current_setting('synchronous_commit') NOT IN ('off', 'local') AS synchronous) settings`

type writeState struct {
	ReadOnly  bool `db:"read_only"`
	NoReplica bool `db:"no_replica"`
	Stuck     bool `db:"stuck"`
}

// Ready returns why events cannot be taken now, or nil if they can.
func (db *DB) Ready(ctx context.Context) error {
	state, err := Within(ctx, readyWithin, func(ctx context.Context) (state writeState, err error) {
		err = db.GetContext(ctx, &state, writeStateQuery, db.Now().Add(-stuckAfter))
		return state, err
	})
	if err != nil {
		return errNoAnswer
	}
	db.stuck.Store(state.Stuck)
	switch {
	case state.ReadOnly:
		return errReadOnly
	case state.NoReplica || state.Stuck:
		return errNoReplica
	}
	return nil
}

// WatchReplica keeps [DB.Writable] current until ctx ends.
func (db *DB) WatchReplica(ctx context.Context) {
	periodic.Run(ctx, "check that the database takes writes", watchReplicaEvery, nil, db.Ready)
}

// Writable returns an error while earlier commits are stuck waiting for a synchronous replica. Each
// further one would keep a server connection even after Kurier has given up on it, until none is
// left. Transactions are read-only meanwhile; a write outside of one must ask here first.
func (db *DB) Writable() error {
	if db.stuck.Load() {
		return errNoReplica
	}
	return nil
}
