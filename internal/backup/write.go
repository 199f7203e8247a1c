package backup

import (
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/jmoiron/sqlx"
	"github.com/klauspost/compress/zstd"

	"github.com/kurier/kurier/internal/postgres"
)

// chunkBytes bounds the memory of a backup and of a restore.
const chunkBytes = 1 << 20

// Write saves one snapshot of the installation while it runs, and returns the number of rows. The
// file gets its name only once it is whole.
func Write(ctx context.Context, db *postgres.DB, path string) (rows int, _ error) {
	if err := checkReplaceable(path); err != nil {
		return 0, err
	}
	patient, err := db.Patient(ctx)
	if err != nil {
		return 0, err
	}
	defer patient.Close()
	tx, err := patient.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return 0, fmt.Errorf("take a snapshot: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // It only reads.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return 0, fmt.Errorf("create %s: %w", path, err)
	}
	defer file.Cleanup() //nolint:errcheck // The error that left it unfinished matters more.
	if rows, err = writeSnapshot(ctx, tx, file); err != nil {
		return 0, err
	}
	return rows, file.CloseAtomicallyReplace()
}

// checkReplaceable keeps a slip from replacing a device, or a file such as the encryption key.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: name the file to write", path)
	}
	existing, err := os.Open(path)
	if err != nil {
		return err
	}
	defer existing.Close()
	if info.Size() > 0 && !isSigned(existing) {
		return fmt.Errorf("%s exists and is not a backup of Kurier: choose another name", path)
	}
	return nil
}

func writeSnapshot(ctx context.Context, tx *sqlx.Tx, file io.Writer) (rows int, _ error) {
	if _, err := tx.ExecContext(ctx, transferSettings); err != nil {
		return 0, fmt.Errorf("take a snapshot: %w", err)
	}
	header, err := readHeader(ctx, tx)
	if err != nil {
		return 0, err
	}
	tables, err := listTables(ctx, tx)
	if err != nil {
		return 0, err
	}
	if _, err := io.WriteString(file, signature); err != nil {
		return 0, err
	}
	stream, err := zstd.NewWriter(file, zstd.WithEncoderConcurrency(1)) // The other cores are the server's.
	if err != nil {
		return 0, err
	}
	encoder := gob.NewEncoder(stream)
	if err := encoder.Encode(header); err != nil {
		return 0, err
	}
	for _, t := range tables {
		count, err := writeTable(ctx, tx, encoder, t)
		if err != nil {
			return 0, fmt.Errorf("back up %s: %w", t.Name, err)
		}
		rows += count
	}
	return rows, errors.Join(encoder.Encode(chunk{}), stream.Close())
}

func readHeader(ctx context.Context, tx *sqlx.Tx) (h Header, err error) {
	if h.KeyCheck, err = readKeyCheck(ctx, tx); err != nil {
		return h, err
	}
	if h.KeyCheck == nil {
		return h, errors.New("the database holds no installation of Kurier")
	}
	if h.SchemaVersion, err = postgres.SchemaVersion(ctx, tx); err != nil {
		return h, err
	}
	err = tx.QueryRowContext(ctx, `
		SELECT transaction_timestamp(), pg_snapshot_xmax(pg_current_snapshot())::text::bigint + value FROM kurier.position_offset`).
		Scan(&h.TakenAt, &h.NextPosition)
	if err == nil {
		err = tx.SelectContext(ctx, &h.Sequences, `
			SELECT sequencename AS name, last_value AS last FROM pg_sequences
			WHERE schemaname = 'kurier' AND last_value IS NOT NULL AND sequencename NOT LIKE 'goose%'`)
	}
	if err != nil {
		return h, fmt.Errorf("read the counters: %w", err)
	}
	return h, nil
}

func writeTable(ctx context.Context, tx *sqlx.Tx, encoder *gob.Encoder, t table) (count int, _ error) {
	rows, err := tx.QueryContext(ctx, `SELECT `+t.columnList("::text")+` FROM ONLY `+qualified(t.Name))
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	values, targets := make([]sql.NullString, len(t.Columns)), make([]any, len(t.Columns))
	for i := range values {
		targets[i] = &values[i]
	}
	pending, size := chunk{Table: t}, 0
	for ; rows.Next(); count++ {
		if err := rows.Scan(targets...); err != nil {
			return 0, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			if row[i] = value.String; !value.Valid {
				row[i] = null
			}
			size += 1 + len(row[i])
		}
		if pending.Rows = append(pending.Rows, row); size >= chunkBytes {
			if err := encoder.Encode(pending); err != nil {
				return 0, err
			}
			pending.Rows, size = nil, 0
		}
	}
	return count, errors.Join(rows.Err(), encoder.Encode(pending))
}
