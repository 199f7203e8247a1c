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

// latencies returns each sender's latency at the paced rate, over the events that arrive.
func (b *bench) latencies(ctx context.Context, senders ...*sender) ([]latency, error) {
	results, err := alternate(b, senders, func(s *sender, warmUp bool) (latency, error) {
		events := int(b.Paced.Seconds() * pacedRate)
		if warmUp {
			events /= 4
		}
		t := b.sink.expect(events, 1)
		arrives := func(i int) bool { return s.arrives == nil || s.arrives(t.first+i) }
		for i := range events {
			if !arrives(i) {
				t.missing.Add(-1)
				s.unanswered++
			}
		}
		if err := s.pace(ctx, t, 0, events, pacedRate); err != nil {
			return latency{}, err
		}
		err := t.wait(ctx)
		var samples []time.Duration
		for i, sample := range t.latencies(0, events) {
			if arrives(i) {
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

func reportTimes(work string, measured, base time.Duration, baseName string, target float64) {
	times := float64(measured) / float64(base)
	report(work, fmt.Sprintf("%s, %.1f× %s (%s)", ms(measured), times, baseName, ms(base)), fmt.Sprintf("%.0f×", target), times <= target)
}

func (b *bench) latency(ctx context.Context) error {
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		measured, err := b.latencies(ctx, b.relay, publishing(k.url, workload{}))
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
	return b.withKurier(ctx, workload{}, func(calm *kurier) error {
		return b.withKurier(ctx, troubled, func(k *kurier) error {
			backlog, waiting := publishing(k.url, workload{orgs: 1, batch: 1000, payloadBytes: 200}), max(b.Waiting/1000, 1)*1000
			if err := backlog.flood(ctx, b.sink.expect(waiting, 1), waiting, 4); err != nil {
				return err
			}
			k.stillQueued = waiting
			disturbed := publishing(k.url, troubled)
			disturbed.arrives = func(number int) bool { return number%troubled.orgCount() >= hung }
			measured, err := b.latencies(ctx, publishing(calm.url, workload{}), disturbed)
			if err != nil {
				return err
			}
			k.stillQueued += disturbed.unanswered
			reportTimes(fmt.Sprintf("p99 while 30 endpoints hang, %d waiting", waiting), measured[1].p99, measured[0].p99, "undisturbed", 2)
			k.reportMemory()
			return nil
		})
	})
}
