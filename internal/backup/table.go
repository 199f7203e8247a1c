package backup

import (
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// transferSettings lift the limits that an operator may have set, and fix the text form of values.
const transferSettings = `SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
	SET LOCAL intervalstyle = 'postgres'; SET LOCAL extra_float_digits = 3; SET LOCAL row_security = off`

type table struct {
	Name    string         `db:"name"`
	Columns pq.StringArray `db:"columns"`
}

func qualified(name string) string { return "kurier." + pq.QuoteIdentifier(name) }

// columnList returns the quoted columns, each followed by the suffix.
func (t table) columnList(suffix string) string {
	quoted := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		quoted[i] = pq.QuoteIdentifier(column) + suffix
	}
	return strings.Join(quoted, ", ")
}

// listTables returns the tables that hold data, each after those that it refers to.
func listTables(ctx context.Context, tx *sqlx.Tx) (tables []table, _ error) {
	err := tx.SelectContext(ctx, &tables, `
		WITH RECURSIVE reached (oid, path) AS (
			SELECT oid, ARRAY[oid] FROM pg_class
			WHERE relnamespace = to_regnamespace('kurier') AND relkind = 'r' AND relname <> 'goose_db_version'
			UNION ALL
			SELECT conrelid, path || conrelid FROM reached JOIN pg_constraint ON confrelid = reached.oid
			WHERE connamespace = to_regnamespace('kurier') AND conrelid <> ALL(path))
		SELECT relname AS name, ARRAY(SELECT attname::text FROM pg_attribute
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum) AS columns
		FROM reached JOIN pg_class c USING (oid) GROUP BY c.oid, relname ORDER BY max(cardinality(path)), relname`)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return tables, nil
}

// readKeyCheck returns nil unless Kurier has been started on the database.
func readKeyCheck(ctx context.Context, q sqlx.QueryerContext) (check []byte, _ error) {
	var exists bool
	err := sqlx.GetContext(ctx, q, &exists, `SELECT to_regclass('kurier.key_check') IS NOT NULL`)
	if err == nil && exists {
		err = sqlx.GetContext(ctx, q, &check, `SELECT sealed FROM kurier.key_check`)
	}
	if err != nil {
		return nil, fmt.Errorf("look for an installation: %w", err)
	}
	return check, nil
}
