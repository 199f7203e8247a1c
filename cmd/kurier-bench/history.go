package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/private"
)

//go:embed history.sql
var fillHistory string

//go:embed surroundings.sql
var fillSurroundings string

// withDatabase opens the installation's private database, for what the API cannot do or tell.
func (k *kurier) withDatabase(ctx context.Context, work func(*postgres.DB) error) error {
	server, err := private.Attach(ctx, k.dir)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // It only lets go of Kurier's server.
	db, err := postgres.Open(ctx, server.URL())
	if err != nil {
		return err
	}
	defer db.Close()
	patient, err := db.Patient(ctx)
	if err != nil {
		return err
	}
	defer patient.Close()
	return work(patient)
}

// storeHistory writes the deliveries by SQL, since publishing millions would take far longer.
// Half of them are the first organisation's.
func (k *kurier) storeHistory(ctx context.Context, w workload, deliveries int) error {
	return k.withDatabase(ctx, func(db *postgres.DB) error {
		group, filling := errgroup.WithContext(ctx)
		group.SetLimit(runtime.NumCPU())
		for org := range w.orgCount() {
			count := deliveries / 2
			if org > 0 {
				count /= w.orgCount() - 1
			}
			group.Go(func() error {
				_, err := db.ExecContext(filling, fillHistory, w.orgName(org), count)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if _, err := db.ExecContext(ctx, `UPDATE kurier.position_offset SET value = $1`, deliveries); err != nil {
			return err
		}
		// History that grew over a month would have been vacuumed and checkpointed on the way.
		if _, err := db.ExecContext(ctx, `VACUUM (ANALYZE)`); err != nil {
			return err
		}
		_, err := db.ExecContext(ctx, `CHECKPOINT`)
		return err
	})
}

// rollUp notes a number of successes for each endpoint, a step apart, and waits until Kurier has folded them.
func (k *kurier) rollUp(ctx context.Context, each int, step time.Duration) error {
	return k.withDatabase(ctx, func(db *postgres.DB) error {
		_, err := db.ExecContext(ctx, `
			INSERT INTO kurier.health_intake (org_ids, endpoint_ids, ended_micros, durations_ns, status_codes, faults, errors, locations)
			SELECT array_agg(org_id), array_agg(id), array_agg($1 - n * $2), array_agg(2e7), array_agg(200),
				array_agg(''::text), array_agg(''::text), array_agg(''::text)
			FROM kurier.endpoints, generate_series(1, $3::bigint) n GROUP BY n / 10`, time.Now().UnixMicro(), step.Microseconds(), each)
		for waiting := true; waiting && err == nil; time.Sleep(10 * time.Millisecond) {
			err = db.GetContext(ctx, &waiting, `SELECT EXISTS (SELECT FROM kurier.health_intake)`)
		}
		return err
	})
}

// storeSurroundings adds a backlog, mail, audit entries and a week of charts to the history.
func (k *kurier) storeSurroundings(ctx context.Context) error {
	return errors.Join(
		k.withDatabase(ctx, func(db *postgres.DB) error { return db.GetContext(ctx, &k.stillQueued, fillSurroundings) }),
		k.rollUp(ctx, 7*24, time.Hour), k.rollUp(ctx, 60, time.Minute))
}

func (b *bench) history(ctx context.Context) error {
	w := workload{endpoints: 4, typePerEndpoint: true}
	return b.withKurier(ctx, w, func(full *kurier) error {
		if err := full.storeHistory(ctx, w, b.History); err != nil {
			return err
		}
		if err := full.storeSurroundings(ctx); err != nil {
			return err
		}
		err := b.withKurier(ctx, w, func(empty *kurier) error {
			rates, err := b.rates(ctx, b.Events, publishing(empty.url, w), publishing(full.url, w))
			if err == nil {
				reportShare(fmt.Sprintf("With %d deliveries stored", b.History), rates[1], rates[0], "an empty database", 80)
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := b.pages(ctx, full, w.orgName(0), b.History/2); err != nil {
			return err
		}
		full.reportMemory()
		return nil
	})
}
