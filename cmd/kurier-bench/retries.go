package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/kurier/kurier/templates/paths"
)

// refuseOnce answers the first attempt of each of the first count events with a 503 that asks for
// a wait. From then on the event counts as sent at the end of that wait. The returned function
// waits until all have been refused.
func refuseOnce(t *tally, count int, wait func(i int) time.Duration) (await func(context.Context) error) {
	refused, all := make([]atomic.Bool, count), &tally{complete: make(chan struct{})}
	all.missing.Store(int64(count))
	t.refuse = func(i int, w http.ResponseWriter) bool {
		if i >= count || refused[i].Swap(true) {
			return false
		}
		seconds := wait(i).Round(time.Second)
		t.sentAt[i].Store(t.now() + int64(seconds))
		w.Header().Set("Retry-After", strconv.Itoa(int(seconds.Seconds())))
		w.WriteHeader(http.StatusServiceUnavailable)
		if all.missing.Add(-1) == 0 {
			close(all.complete)
		}
		return true
	}
	return all.wait
}

// dueRetries spreads the retries with Retry-After, which, unlike the schedule, has no jitter.
func (b *bench) dueRetries(ctx context.Context) error {
	w := workload{batch: 100}
	count := max(b.Retries/w.batch, 1) * w.batch
	// A minute for 100,000, after a lead that outlasts the publishing and the schedule's first wait.
	spread := time.Minute * time.Duration(count) / 100_000
	lead := 7*time.Second + spread/4
	return b.withKurier(ctx, w, func(k *kurier) error {
		t := b.sink.expect(count, 1)
		refuseOnce(t, count, func(i int) time.Duration {
			return max(lead+spread*time.Duration(i)/time.Duration(count)-time.Since(t.began), 6*time.Second)
		})
		if err := publishing(k.url, w).flood(ctx, t, count, b.Publishers); err != nil {
			return err
		}
		if err := t.wait(ctx); err != nil {
			return err
		}
		late := latencyOf(t.latencies(0, count))
		report(fmt.Sprintf("%d retries due within %s", count, spread), "late by "+late.String(), "p99 250 ms", late.p99 < 250*time.Millisecond)
		k.reportMemory()
		return nil
	})
}

// bulkRetry retries one endpoint's failed deliveries from the dashboard, while new events go to the same endpoint.
func (b *bench) bulkRetry(ctx context.Context) error {
	const freshRate = 50
	w := workload{orgs: 1, batch: 100}
	count := max(b.Retries/w.batch, 1) * w.batch
	fresh := max(count/500, 1)
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		before, err := b.rates(ctx, b.Events, publishing(k.url, workload{}))
		if err != nil {
			return err
		}
		operator, err := k.signIn(ctx)
		if err != nil {
			return err
		}
		t := b.sink.expect(count+fresh, 1)
		awaitRefused := refuseOnce(t, count, func(int) time.Duration { return time.Hour })
		if err := publishing(k.url, w).flood(ctx, t, count, b.Publishers); err != nil {
			return err
		}
		if err := awaitRefused(ctx); err != nil {
			return err
		}
		time.Sleep(time.Second) // The last failures are being recorded.

		began := time.Now()
		if err := operator.post(ctx, paths.BulkRetry(w.orgName(0)), url.Values{"all": {"1"}}); err != nil {
			return err
		}
		answered := time.Since(began)
		if err := publishing(k.url, workload{orgs: 1}).pace(ctx, t, count, count+fresh, freshRate); err != nil {
			return err
		}
		if err := t.wait(ctx); err != nil {
			return err
		}
		drained := time.Since(began)
		after, err := b.rates(ctx, b.Events, publishing(k.url, workload{}))
		if err != nil {
			return err
		}
		report(fmt.Sprintf("Bulk retry of %d, the answer", count), ms(answered), "200 ms", answered < 200*time.Millisecond)
		reportShare("  draining", float64(count)/drained.Seconds(), (before[0]+after[0])/2, "the first row", 100)
		// Behind the retries, they would wait for seconds.
		meanwhile := latencyOf(t.latencies(count, count+fresh))
		report("  fresh events meanwhile", meanwhile.String(), "p99 250 ms", meanwhile.p99 < 250*time.Millisecond)
		k.reportMemory()
		return nil
	})
}
