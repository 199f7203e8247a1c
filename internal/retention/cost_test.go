package retention_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/retention"
)

// A batch that read what earlier batches have dealt with would make the reads grow with the square of the events.
func TestExpiryReadsEachRowOnlyAFewTimes(t *testing.T) {
	t.Parallel()
	const events = 20_000
	for name, statistics := range map[string]string{"without statistics": "SELECT", "with statistics": "ANALYZE"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := pgtest.MigratedURL(t)
			db := pgtest.Connect(t, address)
			_, err := db.ExecContext(t.Context(), `
				WITH org AS (INSERT INTO kurier.orgs (id, name, version, created_at) VALUES ('acme', 'Acme', 1, now())),
				made AS (INSERT INTO kurier.events (org_id, seq, position, id, type, request_id, version)
					SELECT 'acme', $1::bigint + n, n, n, 't', n / 4, 1 + n % 4 FROM generate_series(0, $2 - 1) n RETURNING seq, position),
				tried AS (INSERT INTO kurier.attempts (org_id, event_seq, endpoint_id, token, started_at, duration_ns, retry_after_ns,
						round, number, status_code, fault, error, location, url, brand, signed_at, macs, masked_headers)
					SELECT 'acme', seq, 1, 1, now(), 0, 0, 1, 1, 200, '', '', '', '', '', 0, '', '' FROM made)
				INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin, status, delivered_at)
				SELECT 'acme', seq, 1, 't', false, CASE WHEN position < $2 / 2 THEN 'pending' ELSE 'delivered' END, now() FROM made`,
				ident.Floor(db.Now()), events)
			require.NoError(t, err)
			_, err = db.ExecContext(t.Context(), statistics)
			require.NoError(t, err)
			for range 2 { // The second pass looks at the kept half again.
				db.Advance(2 * day)
				require.NoError(t, retention.NewStore(db, nil, day).Expire(t.Context()))
			}
			require.NoError(t, db.Close()) // Connections report their counts as they end.

			var counts []struct {
				Table   string `db:"relname"`
				Read    int    `db:"read"`
				Deleted int    `db:"n_tup_del"`
			}
			db = pgtest.Connect(t, address)
			apptest.Eventually(t, func(c *assert.CollectT) {
				require.NoError(c, db.SelectContext(t.Context(), &counts, `
					SELECT relname, n_tup_del, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid) AS read
					FROM pg_stat_user_tables t WHERE n_tup_ins >= $1 ORDER BY relname`, events/2))
				require.Len(c, counts, 4)
				assert.Equal(c, events/2, counts[0].Deleted)
			})
			t.Log(counts)
			for _, table := range counts {
				assert.Less(t, table.Read, 8*events, table.Table)
			}
		})
	}
}
