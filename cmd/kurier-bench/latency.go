package main

import (
	"context"
	"fmt"
	"time"
)

const pacedRate = 200

type latency struct{ p50, p99 time.Duration }

func latencyOf(samples []time.Duration) latency {
	return latency{p50: percentile(samples, 50), p99: percentile(samples, 99)}
}

func (l latency) String() string { return fmt.Sprintf("p50 %s, p99 %s", ms(l.p50), ms(l.p99)) }

// latencies returns each sender's latency at the paced rate, over the events that count.
func (b *bench) latencies(ctx context.Context, counts func(number int) bool, senders ...*sender) ([]latency, error) {
	results, err := alternate(b, senders, func(s *sender, warmUp bool) (latency, error) {
		events := int(b.Paced.Seconds() * pacedRate)
		if warmUp {
			events /= 4
		}
		t := b.sink.expect(events, 1)
		for i := range events {
			if !counts(t.first + i) {
				t.missing.Add(-1)
			}
		}
		if err := s.pace(ctx, t, 0, events, pacedRate); err != nil {
			return latency{}, err
		}
		err := t.wait(ctx)
		var samples []time.Duration
		for i, sample := range t.latencies(0, events) {
			if counts(t.first + i) {
				samples = append(samples, sample)
			}
		}
		return latencyOf(samples), err
	})
	medians := make([]latency, len(results))
	for i, rounds := range results {
		var p50s, p99s []time.Duration
		for _, round := range rounds {
			p50s, p99s = append(p50s, round.p50), append(p99s, round.p99)
		}
		medians[i] = latency{p50: percentile(p50s, 50), p99: percentile(p99s, 50)}
	}
	return medians, err
}

func everyEvent(int) bool { return true }

func reportTimes(work string, measured, base time.Duration, baseName string, target float64) {
	times := float64(measured) / float64(base)
	report(work, fmt.Sprintf("%s, %.1f× %s (%s)", ms(measured), times, baseName, ms(base)), fmt.Sprintf("%.0f×", target), times <= target)
}

func (b *bench) latency(ctx context.Context) error {
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		measured, err := b.latencies(ctx, everyEvent, b.relay, publishing(k.url, workload{}))
		if err != nil {
			return err
		}
		reportTimes("Latency at 200 events/s, p50", measured[1].p50, measured[0].p50, "the relay's", 3)
		reportTimes("Latency at 200 events/s, p99", measured[1].p99, measured[0].p99, "the relay's", 5)
		return nil
	})
}

// hanging compares two installations, in one of which the first 30 organisations' endpoints never answer.
func (b *bench) hanging(ctx context.Context) error {
	const hung = 30
	troubled := workload{receiver: func(org int) string {
		if org < hung {
			return b.sink.url + "/hang"
		}
		return b.sink.url + "/ok"
	}}
	others := func(number int) bool { return number%troubled.orgCount() >= hung }
	var undisturbed []latency
	err := b.withKurier(ctx, workload{}, func(k *kurier) (err error) {
		undisturbed, err = b.latencies(ctx, everyEvent, publishing(k.url, workload{}))
		return err
	})
	if err != nil {
		return err
	}
	return b.withKurier(ctx, troubled, func(k *kurier) error {
		backlog, waiting := publishing(k.url, workload{orgs: 1, batch: 1000, payloadBytes: 200}), max(b.Waiting/1000, 1)*1000
		if err := backlog.flood(ctx, b.sink.expect(waiting, 1), waiting, 4); err != nil {
			return err
		}
		disturbed, err := b.latencies(ctx, others, publishing(k.url, troubled))
		if err != nil {
			return err
		}
		reportTimes(fmt.Sprintf("p99 while 30 endpoints hang, %d waiting", waiting), disturbed[0].p99, undisturbed[0].p99, "undisturbed", 2)
		k.reportMemory()
		return nil
	})
}

func (b *bench) idle(ctx context.Context) error {
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		time.Sleep(b.Paced) // What the set-up left is let go.
		before := k.cpuTime()
		time.Sleep(b.Paced)
		percent, memory := 100*float64(k.cpuTime()-before)/float64(b.Paced), k.memory("VmRSS")
		report("Idle memory", fmt.Sprintf("%d MiB", memory), fmt.Sprintf("%d MiB", idleMemoryTarget), memory < idleMemoryTarget)
		report("Idle CPU", fmt.Sprintf("%.1f %%", percent), "1 %", percent < 1)
		return nil
	})
}
