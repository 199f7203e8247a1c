package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	rollupChunk = 500 // endpoints whose roll-ups are in memory at once
)

// resolution is the length of a roll-up's interval, and how long the roll-up is kept.
type resolution struct{ length, kept time.Duration }

var (
	fine        = resolution{length: time.Minute, kept: 65 * time.Minute}
	coarse      = resolution{length: time.Hour, kept: 7*24*time.Hour + time.Hour}
	resolutions = []resolution{fine, coarse}
)

func (r resolution) seconds() int64 { return int64(r.length / time.Second) }

type rollup struct {
	endpoint.Ref
	resolution
	start time.Time
	Tally
}

func (r *rollup) addKey(arrays *postgres.Arrays) *postgres.Arrays {
	return arrays.Text(r.Org).Int(int64(r.Endpoint)).Int(r.seconds()).Time(r.start)
}

// rollUp adds the updates' samples to the stored roll-ups. The caller holds their states' locks.
func rollUp(ctx context.Context, tx *sqlx.Tx, updates []*Update) error {
	var rollups []rollup
	for chunk := range slices.Chunk(updates, rollupChunk) {
		rollups = rollups[:0]
		for _, u := range chunk {
			for _, r := range resolutions {
				for i, s := range u.samples {
					if start := s.at.Truncate(r.length); i == 0 || !start.Equal(rollups[len(rollups)-1].start) {
						rollups = append(rollups, rollup{Ref: u.Ref, resolution: r, start: start})
					}
					rollups[len(rollups)-1].note(s.class, s.took)
				}
			}
		}
		if err := addRollups(ctx, tx, rollups); err != nil {
			return err
		}
	}
	return nil
}

func addRollups(ctx context.Context, tx *sqlx.Tx, rollups []rollup) error {
	keys, merged := postgres.NewArrays(4), postgres.NewArrays(5)
	for i := range rollups {
		rollups[i].addKey(keys)
	}
	err := eachRollup(ctx, tx, func(i int, _ time.Time, stored []byte) error { return rollups[i].merge(stored) }, `
		SELECT k.n - 1, r.starts_at, r.tally
		FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::timestamptz[]) WITH ORDINALITY k (org_id, id, seconds, starts_at, n),
		LATERAL (SELECT * FROM kurier.health_rollups
			WHERE (org_id, endpoint_id, seconds, starts_at) = (k.org_id, k.id, k.seconds, k.starts_at) OFFSET 0) r`, keys.Args()...)
	if err != nil {
		return err
	}
	for i := range rollups {
		rollups[i].addKey(merged).Bytes(rollups[i].encode())
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO kurier.health_rollups (org_id, endpoint_id, seconds, starts_at, tally)
		SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::timestamptz[], $5::bytea[])
		ON CONFLICT (org_id, endpoint_id, seconds, starts_at) DO UPDATE SET tally = excluded.tally`, merged.Args()...)
	if err != nil {
		return fmt.Errorf("save roll-ups: %w", err)
	}
	return nil
}

// Purge removes the roll-ups that no series reaches any more.
func (s *Store) Purge(ctx context.Context) error {
	for _, r := range resolutions {
		err := s.db.DeleteInChunks(ctx, `
			DELETE FROM kurier.health_rollups WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM kurier.health_rollups WHERE endpoint_id > 0 AND seconds = $2 AND starts_at < $3
				ORDER BY starts_at LIMIT $1 FOR UPDATE SKIP LOCKED))`, r.seconds(), s.db.Now().Add(-r.kept))
		if err != nil {
			return fmt.Errorf("purge roll-ups: %w", err)
		}
	}
	return nil
}
