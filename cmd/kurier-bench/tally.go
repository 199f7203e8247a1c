package main

import (
	"context"
	"fmt"
	"math/bits"
	"net/http"
	"sync/atomic"
	"time"
)

// tally follows the events of one measurement from publish to receipt.
type tally struct {
	earlier   *tally
	first     int
	began     time.Time
	copies    int // how many endpoints get each event
	sentAt    []atomic.Int64
	arrivedAt []atomic.Int64
	reached   []atomic.Uint64 // a bit for each endpoint
	missing   atomic.Int64
	complete  chan struct{}
	// duplicates is shared by all tallies, since one may come long after its measurement.
	duplicates *atomic.Int64
	// refuse may answer for an event in the sink's place, which then does not count as received.
	refuse func(i int, w http.ResponseWriter) bool
}

// expect begins a measurement, whose events have numbers that no earlier one had.
func (s *sink) expect(events, copies int) *tally {
	t := &tally{
		earlier: s.latest.Load(), began: time.Now(), copies: copies, complete: make(chan struct{}), duplicates: &s.duplicates,
		sentAt: make([]atomic.Int64, events), arrivedAt: make([]atomic.Int64, events), reached: make([]atomic.Uint64, events),
	}
	if t.earlier != nil {
		t.first = t.earlier.first + len(t.earlier.sentAt)
	}
	t.missing.Store(int64(events * copies))
	s.latest.Store(t)
	return t
}

// tallyOf returns the measurement that has the event, or nil.
func (s *sink) tallyOf(number int) *tally {
	for t := s.latest.Load(); t != nil; t = t.earlier {
		if number >= t.first && number < t.first+len(t.sentAt) {
			return t
		}
	}
	return nil
}

func (t *tally) now() int64 { return int64(time.Since(t.began)) }

func (t *tally) receive(i, endpoint int, w http.ResponseWriter) {
	if t.refuse != nil && t.refuse(i, w) {
		return
	}
	bit := uint64(1) << endpoint
	if before := t.reached[i].Or(bit); before&bit != 0 || bits.OnesCount64(before) >= t.copies {
		t.duplicates.Add(1)
		return
	}
	t.arrivedAt[i].Store(t.now())
	if t.missing.Add(-1) == 0 {
		close(t.complete)
	}
}

// wait returns once every event has arrived, and fails if none arrives for two minutes.
func (t *tally) wait(ctx context.Context) error {
	for before := int64(-1); before != t.missing.Load(); {
		before = t.missing.Load()
		select {
		case <-t.complete:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Minute):
		}
	}
	return fmt.Errorf("%d webhooks never arrived", t.missing.Load())
}

// latencies returns the time from publish to receipt of the events from one index to another.
func (t *tally) latencies(from, to int) []time.Duration {
	latencies := make([]time.Duration, 0, to-from)
	for i := from; i < to; i++ {
		latencies = append(latencies, time.Duration(t.arrivedAt[i].Load()-t.sentAt[i].Load()))
	}
	return latencies
}
