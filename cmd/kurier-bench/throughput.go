package main

import (
	"context"
	"fmt"
)

func (b *bench) single(ctx context.Context) error {
	return b.againstRelay(ctx, "One event a call", workload{}, 48)
}

func (b *bench) batches(ctx context.Context) error {
	return b.againstRelay(ctx, "Batches of 100", workload{batch: 100}, 85)
}

func (b *bench) statusChanges(ctx context.Context) error {
	return b.againstRelay(ctx, "KYC status changes", workload{statusChanges: true}, 35)
}

func (b *bench) againstRelay(ctx context.Context, work string, w workload, targetPercent float64) error {
	return b.withKurier(ctx, w, func(k *kurier) error {
		rates, err := b.rates(ctx, b.Events, b.relay, publishing(k.url, w))
		if err != nil {
			return err
		}
		reportShare(work, rates[1], rates[0], "the relay", targetPercent)
		k.reportMemory()
		return nil
	})
}

func (b *bench) slowReceivers(ctx context.Context) error {
	return b.againstFirstRow(ctx, "Receivers that take 200 ms", workload{receiver: func(int) string { return b.sink.url + "/slow" }})
}

func (b *bench) httpsReceivers(ctx context.Context) error {
	return b.againstFirstRow(ctx, "HTTPS receivers", workload{receiver: func(int) string { return b.sink.secureURL + "/ok" }})
}

func (b *bench) manyEndpoints(ctx context.Context) error {
	return b.againstFirstRow(ctx, "10,000 endpoints", workload{orgs: 200, endpoints: 50, typePerEndpoint: true})
}

func (b *bench) oneEndpoint(ctx context.Context) error {
	return b.againstFirstRow(ctx, "One endpoint alone", workload{orgs: 1})
}

// againstFirstRow alternates two installations, so that neither has the other's endpoints.
func (b *bench) againstFirstRow(ctx context.Context, work string, w workload) error {
	return b.withKurier(ctx, workload{}, func(plain *kurier) error {
		return b.withKurier(ctx, w, func(k *kurier) error {
			rates, err := b.rates(ctx, b.Events, publishing(plain.url, workload{}), publishing(k.url, w))
			if err != nil {
				return err
			}
			reportShare(work, rates[1], rates[0], "the first row", 70)
			k.reportMemory()
			return nil
		})
	})
}

// shapes runs other workloads at one size and at ten times that: neither the rate nor the memory should change much.
func (b *bench) shapes(ctx context.Context) error {
	for _, shape := range []struct {
		work string
		workload
		events int
	}{
		{"Payloads of 200 B", workload{payloadBytes: 200}, b.Events / 4},
		{"Payloads of 200 KiB", workload{payloadBytes: 200 << 10}, b.Events / 100},
		{"Fan-out to 20 endpoints", workload{endpoints: 20}, b.Events / 80},
		{"Half of the events for one organisation", workload{skewed: true}, b.Events / 4},
		{"Answers after 0 to 200 ms", workload{receiver: func(int) string { return b.sink.url + "/uneven" }}, b.Events / 4},
	} {
		err := b.withKurier(ctx, shape.workload, func(k *kurier) error {
			for _, events := range []int{shape.events, 10 * shape.events} {
				rate, err := b.rate(ctx, publishing(k.url, shape.workload), events)
				if err != nil {
					return err
				}
				note(shape.work, fmt.Sprintf("%d events: %.0f webhooks/s, peak %d MiB", events, rate, k.memory("VmHWM")))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
