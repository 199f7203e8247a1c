package main

import (
	"context"
	_ "embed"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/private"
)

//go:embed history.sql
var fillHistory string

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

func (b *bench) history(ctx context.Context) error {
	w := workload{endpoints: 4, typePerEndpoint: true}
	return b.withKurier(ctx, w, func(full *kurier) error {
		if err := full.storeHistory(ctx, w, b.History); err != nil {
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
