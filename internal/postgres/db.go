// Package postgres connects Kurier to its database: the pool, transactions, migrations and the clock.
package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
)

// DB is the connection pool, with the clock that all of an installation's processes share.
type DB struct {
	*sqlx.DB
	clock

	config pq.Config
	stuck  atomic.Bool // see [DB.Writable]
}

const (
	// A process that freezes inside a transaction must not keep its locks. Compiling a statement
	// takes longer than any of Kurier's runs.
	txSettings = `SET LOCAL idle_in_transaction_session_timeout = '8s'; SET LOCAL jit = off`
	// The queue goes from empty to millions of rows faster than its statistics follow.
	lookupSettings = txSettings + `; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
		SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off`
)

// Tx runs work in a transaction and commits it. After a deadlock it runs work again.
//
// The commit ignores ctx: PostgreSQL reports success for a commit that is cancelled while it waits
// for a synchronous replica, although the replica may not have it.
func (db *DB) Tx(ctx context.Context, work func(tx *sqlx.Tx) error) error {
	return db.retryTx(ctx, txSettings, work)
}

// LookupTx is [DB.Tx] for statements written so that every read and join is an index lookup. It
// keeps the planner to that, whatever the statistics say.
func (db *DB) LookupTx(ctx context.Context, work func(tx *sqlx.Tx) error) error {
	return db.retryTx(ctx, lookupSettings, work)
}

// LookupScript runs statements without parameters as a [DB.LookupTx] would, but in one message. So
// their locks never wait for this process, which might freeze. It does not ask [DB.Writable].
func (db *DB) LookupScript(ctx context.Context, statements string) error {
	_, err := db.ExecContext(ctx, lookupSettings+"; "+statements)
	return err
}

// JoinByKey returns the condition that joins a table's rows to a list of keys, whose first column
// is org_id, so that in a [DB.LookupTx] the only plan is one lookup for each key. With a plain
// join, a planner that last saw the table empty reads all of it, and the list again for each row.
// ANY rules that out, since it offers no order that a scan of the whole index could serve.
func JoinByKey(table, keys string, otherColumns ...string) string {
	condition := table + ".org_id = ANY(ARRAY[" + keys + ".org_id])"
	for _, column := range otherColumns {
		condition = fmt.Sprintf("%s AND %s.%s = %s.%[3]s", condition, table, column, keys)
	}
	return condition
}

// LostRace reports whether a write failed only because of a concurrent one, and may be run again.
func LostRace(err error) bool {
	return pq.As(err, pqerror.TRDeadlockDetected, pqerror.UniqueViolation, pqerror.LockNotAvailable) != nil
}

// RefusedData reports whether a statement failed because of its values, and so always will.
func RefusedData(err error) bool {
	refusal := pq.As(err)
	return refusal != nil && slices.Contains([]pqerror.Class{
		pqerror.ClassDataException, pqerror.ClassIntegrityConstraintViolation, pqerror.ClassProgramLimitExceeded,
	}, refusal.Code.Class())
}

func (db *DB) retryTx(ctx context.Context, settings string, work func(tx *sqlx.Tx) error) error {
	const tries = 3
	if db.Writable() != nil {
		settings += `; SET TRANSACTION READ ONLY`
	}
	for try := 1; ; try++ {
		err := db.runTx(ctx, settings, work)
		if try == tries || pq.As(err, pqerror.TRDeadlockDetected) == nil {
			return err
		}
	}
}

func (db *DB) runTx(ctx context.Context, settings string, work func(tx *sqlx.Tx) error) error {
	// ctx may end the wait for a free connection, but not the transaction.
	txCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	detach := context.AfterFunc(ctx, cancel)
	tx, err := db.BeginTxx(txCtx, nil)
	if !detach() {
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("begin transaction: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // It has nothing to undo after a commit, and work's error matters more.
	if _, err := tx.ExecContext(ctx, settings); err != nil {
		return fmt.Errorf("begin transaction: %w", err)
	}
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}
