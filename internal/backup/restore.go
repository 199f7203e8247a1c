package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

// ErrNotEmpty says that a restore would overwrite an installation.
var ErrNotEmpty = errors.New("the database is not empty, since Kurier has been started on it: restore into a new database or data folder")

// Restore fills a database on which Kurier has never been started, brings its schema up to date,
// and returns the number of rows. A failure leaves at most empty tables, which a second try accepts.
func (f *File) Restore(ctx context.Context, db *postgres.DB) (rows int, _ error) {
	if err := f.checkEmpty(ctx, db); err != nil {
		return 0, err
	}
	if err := db.MigrateTo(ctx, f.SchemaVersion); err != nil {
		return 0, err
	}
	patient, err := db.Patient(ctx)
	if err != nil {
		return 0, err
	}
	defer patient.Close()
	if err := patient.Tx(ctx, func(tx *sqlx.Tx) (err error) { rows, err = f.fill(ctx, tx); return err }); err != nil {
		return 0, err
	}
	return rows, db.Migrate(ctx)
}

func (f *File) checkEmpty(ctx context.Context, q sqlx.QueryerContext) error {
	check, err := readKeyCheck(ctx, q)
	if err != nil {
		return err
	}
	version, err := postgres.SchemaVersion(ctx, q)
	if err == nil && (check != nil || version > f.SchemaVersion) {
		return ErrNotEmpty
	}
	return err
}

func (f *File) fill(ctx context.Context, tx *sqlx.Tx) (rows int, _ error) {
	tables, err := listTables(ctx, tx)
	if err != nil {
		return 0, err
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = qualified(t.Name)
	}
	all := strings.Join(names, ", ")
	// A server that starts now either has come first, or waits and finds all the data.
	if _, err := tx.ExecContext(ctx, transferSettings+`; LOCK TABLE `+all); err != nil {
		return 0, fmt.Errorf("lock the tables: %w", err)
	}
	if err := f.checkEmpty(ctx, tx); err != nil {
		return 0, err
	}
	if _, err := tx.ExecContext(ctx, `TRUNCATE `+all); err != nil {
		return 0, fmt.Errorf("remove the rows that migrations made: %w", err)
	}
	err = f.read(func(c chunk) error {
		if err := copyIn(ctx, tx, c); err != nil {
			return fmt.Errorf("restore %s: %w", c.Table.Name, err)
		}
		rows += len(c.Rows)
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := f.resume(ctx, tx); err != nil {
		return 0, fmt.Errorf("restore the counters and the queue: %w", err)
	}
	if _, err := tx.ExecContext(ctx, `ANALYZE `+all); err != nil {
		return 0, fmt.Errorf("gather statistics: %w", err)
	}
	return rows, nil
}

func copyIn(ctx context.Context, tx *sqlx.Tx, c chunk) error {
	copying, err := tx.PrepareContext(ctx, `COPY `+qualified(c.Table.Name)+` (`+c.Table.columnList("")+`) FROM STDIN`)
	if err != nil {
		return err
	}
	defer copying.Close()
	for _, row := range c.Rows {
		values := make([]any, len(row))
		for i, value := range row {
			if value != null {
				values[i] = value
			}
		}
		if _, err := copying.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	_, err = copying.ExecContext(ctx)
	return err
}

// resume lets the installation go on where the backup left off.
func (f *File) resume(ctx context.Context, tx *sqlx.Tx) error {
	for _, s := range f.Sequences {
		if _, err := tx.ExecContext(ctx, `SELECT setval($1, $2)`, qualified(s.Name), s.Last); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, `SELECT kurier.unpack_handoffs(ARRAY(SELECT id FROM kurier.handoffs))`); err != nil {
		return err
	}
	// Readers may hold cursors from after the backup, or from an earlier restore of it. Positions go
	// on from the clock's microsecond, which no server's count of transactions can have outrun.
	_, err := tx.ExecContext(ctx, `
		WITH unleased AS (UPDATE kurier.queue SET token = NULL, due = least(due, $2) WHERE token IS NOT NULL)
		UPDATE kurier.position_offset SET value = greatest($1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
			- pg_snapshot_xmin(pg_current_snapshot())::text::bigint`, f.NextPosition, f.TakenAt)
	return err
}
