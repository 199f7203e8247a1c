package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/postgres"
)

const (
	soakParts = 10
	// A figure drifts if its late median is above this many times its early one. Less is noise.
	driftFactor = 1.5
)

// soakPart is what one part of the soak measured.
type soakPart struct {
	latency
	rate                                     float64
	memoryMiB, queued, queueMiB, databaseMiB int
}

// soak runs at half the top rate with a retention of a tenth of its length, so that purging has
// to keep up, and prints a line for each tenth.
func (b *bench) soak(ctx context.Context) error {
	length := b.Soak / soakParts
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		publisher := publishing(k.url, workload{})
		top, err := b.rates(ctx, b.Events, publisher)
		if err != nil {
			return err
		}
		rate, parts := top[0]/2, make([]soakPart, soakParts)
		events := int(rate * length.Seconds())
		return k.withDatabase(ctx, func(db *postgres.DB) error {
			for i := range parts {
				t := b.sink.expect(events, 1)
				if err := publisher.pace(ctx, t, 0, events, rate); err != nil {
					return err
				}
				p := soakPart{rate: float64(events) / time.Since(t.began).Seconds(), memoryMiB: k.memory("VmRSS")}
				err := db.QueryRowContext(ctx, `SELECT (`+countUnfinished+`),
					(pg_total_relation_size('kurier.queue') + pg_total_relation_size('kurier.handoffs')) >> 20,
					pg_database_size(current_database()) >> 20`).Scan(&p.queued, &p.queueMiB, &p.databaseMiB)
				if err := errors.Join(err, t.wait(ctx)); err != nil {
					return err
				}
				p.latency = latencyOf(t.latencies(0, events))
				parts[i] = p
				note(fmt.Sprintf("Soak at %.0f/s, after %s", p.rate, time.Duration(i+1)*length), fmt.Sprintf(
					"%s; memory %d MiB; queue %d rows, %d MiB; database %d MiB", p.latency, p.memoryMiB, p.queued, p.queueMiB, p.databaseMiB))
			}
			slowest := slices.MinFunc(parts, func(a, b soakPart) int { return cmp.Compare(a.rate, b.rate) })
			reportShare("  the slowest part", slowest.rate, rate, "the intended rate", 99)
			reportDrift(parts)
			k.reportMemory()
			return nil
		})
	}, "KURIER_RETENTION="+length.String())
}

// reportDrift compares the last three parts with the first three in which retention has work.
func reportDrift(parts []soakPart) {
	for _, figure := range []struct {
		name string
		of   func(soakPart) float64
	}{
		{"p50 in ms", func(p soakPart) float64 { return p.p50.Seconds() * 1000 }},
		{"p99 in ms", func(p soakPart) float64 { return p.p99.Seconds() * 1000 }},
		{"memory in MiB", func(p soakPart) float64 { return float64(p.memoryMiB) }},
		{"queue in MiB", func(p soakPart) float64 { return float64(p.queueMiB) }},
		{"database in MiB", func(p soakPart) float64 { return float64(p.databaseMiB) }},
	} {
		median := func(three []soakPart) float64 {
			return percentile([]float64{figure.of(three[0]), figure.of(three[1]), figure.of(three[2])}, 50)
		}
		early, late := median(parts[1:]), median(parts[soakParts-3:])
		report("  drift of "+figure.name, fmt.Sprintf("%.1f early, %.1f late", early, late),
			fmt.Sprintf("%.1f×", driftFactor), late <= driftFactor*early)
	}
}
