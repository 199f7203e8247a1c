package retention

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/postgres"
)

// quietTime is how long a deleted organisation must have had no data before its ID is free. It
// outlasts every transaction that could have begun while there was some.
const quietTime = 30 * time.Second

// errNotOurs says that another process is removing the organisation, or has done so.
var errNotOurs = errors.New("the organisation is another process's")

// tenantTable has a column org_id. Next is the column after it in the primary key, or else org_id again.
type tenantTable struct {
	Name string `db:"name"`
	Next string `db:"next"`
}

// PurgeOrgs removes the data of deleted organisations, and then their tombstones. It takes the
// tables from the catalogue, so that none can be forgotten.
func (s *Store) PurgeOrgs(ctx context.Context) error {
	var orgs []string
	if err := s.db.SelectContext(ctx, &orgs, `SELECT id FROM kurier.orgs WHERE deleted_at IS NOT NULL ORDER BY deleted_at`); err != nil {
		return fmt.Errorf("find deleted organisations: %w", err)
	}
	if len(orgs) == 0 {
		return nil
	}
	// The queue goes first, so that nothing is sent or recorded for what follows.
	var tables []tenantTable
	err := s.db.SelectContext(ctx, &tables, `
		SELECT c.relname AS name, coalesce((SELECT a.attname FROM pg_index i
			JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, i.indkey[1])
			WHERE i.indrelid = c.oid AND i.indisprimary AND i.indkey[0] = org.attnum), 'org_id') AS next
		FROM pg_class c JOIN pg_attribute org ON (org.attrelid, org.attname) = (c.oid, 'org_id')
		WHERE c.relnamespace = to_regnamespace('kurier') AND c.relkind = 'r' ORDER BY c.relname <> 'queue', c.relname`)
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	var failures []error
	for _, org := range orgs {
		if err := s.purgeOrg(ctx, org, tables); err != nil && !errors.Is(err, errNotOurs) {
			failures = append(failures, fmt.Errorf("remove the data of %s: %w", org, err))
		}
	}
	return errors.Join(failures...)
}

func (s *Store) purgeOrg(ctx context.Context, org string, tables []tenantTable) error {
	quietSince := s.db.Now().Add(-quietTime)
	if err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return delivery.Unpack(ctx, tx, org, math.MaxInt64) }); err != nil {
		return err
	}
	for _, table := range tables {
		if err := s.purgeTable(ctx, org, table); err != nil {
			return fmt.Errorf("%s: %w", table.Name, err)
		}
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `
			DELETE FROM kurier.orgs WHERE id = $1 AND deleted_at < $2 AND (purged_at IS NULL OR purged_at < $2)
				AND NOT EXISTS (SELECT FROM kurier.health_intake WHERE $1 = ANY(org_ids))`, org, quietSince)
		return err
	})
}

func (s *Store) purgeTable(ctx context.Context, org string, table tenantTable) error {
	name, next := "kurier."+pq.QuoteIdentifier(table.Name), pq.QuoteIdentifier(table.Next)
	// Each batch starts where the last one ended, and so reads none of its dead index entries.
	floor, args := "", []any{org}
	for found := postgres.ChunkRows; found == postgres.ChunkRows; {
		var last string
		err := s.db.ChoreTx(ctx, func(tx *sqlx.Tx) error {
			if err := lockTombstone(ctx, tx, org); err != nil {
				return err
			}
			err := tx.QueryRowContext(ctx, fmt.Sprintf(`
				WITH found AS MATERIALIZED (SELECT ctid, %[2]s AS next FROM %[1]s WHERE org_id = $1 %[3]s ORDER BY %[2]s LIMIT %[4]d),
				removed AS (DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(SELECT ctid FROM found)))
				SELECT count(*), coalesce((SELECT next FROM found ORDER BY next DESC LIMIT 1)::text, '') FROM found`,
				name, next, floor, postgres.ChunkRows), args...).Scan(&found, &last)
			if err == nil && found > 0 {
				_, err = tx.ExecContext(ctx, `UPDATE kurier.orgs SET purged_at = $2 WHERE id = $1`, org, s.db.Now())
			}
			return err
		})
		if err != nil {
			return err
		}
		floor, args = "AND "+next+" >= $2", []any{org, last}
	}
	return nil
}

// lockTombstone also keeps a slow process from removing the data of a new organisation with the same ID.
func lockTombstone(ctx context.Context, tx *sqlx.Tx, org string) error {
	var locked bool
	err := tx.GetContext(ctx, &locked, `
		SELECT EXISTS (SELECT FROM kurier.orgs WHERE id = $1 AND deleted_at IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED)`, org)
	if err == nil && !locked {
		return errNotOurs
	}
	return err
}
