package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

var sharedClient = newClient()

func newClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute, ResponseHeaderTimeout: time.Minute, DisableCompression: true,
	}}
}

// call makes one request, and decodes the answer into answer unless that is nil.
func call(ctx context.Context, client *http.Client, method, url string, header http.Header, body io.Reader, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, url, body) //nolint:gosec // Every URL is on loopback.
	if err != nil {
		return err
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request) //nolint:gosec // As above.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return fmt.Errorf("%s %s: %s: %s", method, url, response.Status, text)
	}
	if answer != nil {
		return json.NewDecoder(response.Body).Decode(answer)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// publish makes the call that begins with the tally's event i.
func (s *sender) publish(ctx context.Context, t *tally, i int) error {
	url, body := s.request(t.first + i)
	for each := i; each < i+s.perCall; each++ {
		t.sentAt[each].Store(t.now())
	}
	return call(ctx, sharedClient, s.method, url, s.header, bytes.NewReader(body), nil)
}

// flood publishes the tally's first events as fast as they are taken.
func (s *sender) flood(ctx context.Context, t *tally, events, publishers int) error {
	var taken atomic.Int64
	var group errgroup.Group
	for range publishers {
		group.Go(func() error {
			for {
				i := int(taken.Add(int64(s.perCall))) - s.perCall
				if i >= events {
					return nil
				}
				if err := s.publish(ctx, t, i); err != nil {
					taken.Add(int64(events))
					return err
				}
			}
		})
	}
	return group.Wait()
}

// pace publishes them at a fixed rate, however long the answers take.
func (s *sender) pace(ctx context.Context, t *tally, from, to int, perSecond float64) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(1000)
	for i, began := from, time.Now(); i < to && failed.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(float64(i-from) / perSecond * float64(time.Second)))))
		group.Go(func() error { return s.publish(ctx, t, i) })
	}
	return group.Wait()
}

// rate returns how many webhooks a second arrive, from the first publish to the last receipt.
func (b *bench) rate(ctx context.Context, s *sender, events int) (float64, error) {
	events = max(events/s.perCall, 1) * s.perCall
	t := b.sink.expect(events, s.copies)
	if err := s.flood(ctx, t, events, b.Publishers); err != nil {
		return 0, err
	}
	err := t.wait(ctx)
	return float64(events*s.copies) / time.Since(t.began).Seconds(), err
}

// alternate measures each sender in turn, for a warm-up and then for the rounds, and returns each one's results.
func alternate[Result any](b *bench, senders []*sender, measure func(s *sender, warmUp bool) (Result, error)) ([][]Result, error) {
	results := make([][]Result, len(senders))
	for round := range b.Rounds + 1 {
		for i, s := range senders {
			result, err := measure(s, round == 0)
			if err != nil {
				return nil, err
			}
			if round > 0 {
				results[i] = append(results[i], result)
			}
			time.Sleep(300 * time.Millisecond) // What a sender still has to record is not charged to the next.
		}
	}
	return results, nil
}

// rates returns each sender's median rate.
func (b *bench) rates(ctx context.Context, events int, senders ...*sender) ([]float64, error) {
	results, err := alternate(b, senders, func(s *sender, warmUp bool) (float64, error) {
		if warmUp {
			return b.rate(ctx, s, events/2)
		}
		return b.rate(ctx, s, events)
	})
	medians := make([]float64, len(results))
	for i, rounds := range results {
		medians[i] = percentile(rounds, 50)
	}
	return medians, err
}

func percentile[T cmp.Ordered](values []T, percent int) T {
	return slices.Sorted(slices.Values(values))[min(len(values)*percent/100, len(values)-1)]
}
