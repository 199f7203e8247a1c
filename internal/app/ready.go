package app

import (
	"context"
	"errors"
	"time"

	"github.com/kurier/kurier/internal/postgres"
)

const readyWithin = 2 * time.Second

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
		current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') NOT IN ('off', 'local')
		AND (NOT EXISTS (SELECT FROM pg_stat_replication) OR EXISTS (
			SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'SyncRep' AND query_start < clock_timestamp() - interval '5s'
		)) AS no_replica`

type writeState struct {
	ReadOnly  bool `db:"read_only"`
	NoReplica bool `db:"no_replica"`
}

// Ready returns why events cannot be taken now, or nil if they can.
func (a *App) Ready(ctx context.Context) error {
	state, err := postgres.Within(ctx, readyWithin, func(ctx context.Context) (state writeState, err error) {
		err = a.DB.GetContext(ctx, &state, writeStateQuery)
		return state, err
	})
	switch {
	case err != nil:
		return errNoAnswer
	case state.ReadOnly:
		return errReadOnly
	case state.NoReplica:
		return errNoReplica
	}
	return nil
}
