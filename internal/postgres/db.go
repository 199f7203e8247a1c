// Package postgres connects Kurier to its database: the pool, transactions, migrations and the clock.
package postgres

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
)

// DB is the connection pool, with the clock that all of an installation's processes share.
type DB struct {
	*sqlx.DB
	clock
}

// Tx runs work in a transaction and commits it. After a deadlock it runs work again.
//
// The commit ignores ctx: PostgreSQL reports success for a commit that is cancelled while it waits
// for a synchronous replica, although the replica may not have it.
func (db *DB) Tx(ctx context.Context, work func(tx *sqlx.Tx) error) error {
	const tries = 3
	for try := 1; ; try++ {
		err := db.runTx(ctx, work)
		if try == tries || pq.As(err, pqerror.TRDeadlockDetected) == nil {
			return err
		}
	}
}

func (db *DB) runTx(ctx context.Context, work func(tx *sqlx.Tx) error) error {
	tx, err := db.BeginTxx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return fmt.Errorf("begin transaction: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // It has nothing to undo after a commit, and work's error matters more.
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}
