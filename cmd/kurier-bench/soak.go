package main

import (
	"context"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/postgres"
)

const soakParts = 10

// soak runs at half the top rate with a retention of a tenth of its length, so that purging has
// to keep up, and prints a line for each tenth.
func (b *bench) soak(ctx context.Context) error {
	part := b.Soak / soakParts
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		publisher := publishing(k.url, workload{})
		top, err := b.rates(ctx, b.Events, publisher)
		if err != nil {
			return err
		}
		rate := top[0] / 2
		events := int(rate * part.Seconds())
		return k.withDatabase(ctx, func(db *postgres.DB) error {
			for i := range soakParts {
				t := b.sink.expect(events, 1)
				if err := publisher.pace(ctx, t, 0, events, rate); err != nil {
					return err
				}
				if err := t.wait(ctx); err != nil {
					return err
				}
				var queued, queueMiB, databaseMiB int
				err := db.QueryRowContext(ctx, `SELECT count(*), pg_total_relation_size('kurier.queue') >> 20,
					pg_database_size(current_database()) >> 20 FROM kurier.queue`).Scan(&queued, &queueMiB, &databaseMiB)
				if err != nil {
					return err
				}
				note(fmt.Sprintf("Soak at %.0f/s, after %s", rate, time.Duration(i+1)*part), fmt.Sprintf(
					"%s; memory %d MiB; queue %d rows, %d MiB; database %d MiB",
					latencyOf(t.latencies(0, events)), k.memory("VmRSS"), queued, queueMiB, databaseMiB))
			}
			k.reportMemory()
			return nil
		})
	}, "KURIER_RETENTION="+part.String())
}
