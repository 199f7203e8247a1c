package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kurier/kurier/internal/loopback"
)

const slowAnswer = 200 * time.Millisecond

// sink plays every receiver. A path's first part says how: /ok, /slow or /hang.
type sink struct {
	url, secureURL string
	certificate    []byte // PEM
	servers        []*httptest.Server
	tally          atomic.Pointer[tally]
	nextNumber     int
}

func startSink(ctx context.Context, address string) (*sink, error) {
	if err := requireLoopback("http://" + address); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &sink{}
	plain := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}}
	plain.Start()
	secure := httptest.NewTLSServer(s)
	s.url, s.secureURL, s.servers = plain.URL, secure.URL, []*httptest.Server{plain, secure}
	s.certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	return s, nil
}

func requireLoopback(address string) error {
	if u, err := url.Parse(address); err != nil || !loopback.Is(u.Hostname()) {
		return fmt.Errorf("%s is not on loopback, the only place where this benchmark sends load", address)
	}
	return nil
}

func (s *sink) close() {
	for _, server := range s.servers {
		_ = server.Config.Close() // It drops the hanging requests too.
	}
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	body.Reset()
	_, err := body.ReadFrom(r.Body)
	number, isNumbered := numberIn(body.Bytes())
	bodies.Put(body)
	if strings.HasPrefix(r.URL.Path, "/hang") {
		<-r.Context().Done()
		return
	}
	if t := s.tally.Load(); err == nil && isNumbered && t != nil && number >= t.first && number < t.first+len(t.sentAt) {
		t.receive(number-t.first, w)
	}
	if strings.HasPrefix(r.URL.Path, "/slow") {
		time.Sleep(slowAnswer)
	}
}

// The number sits inside a string, so that it survives a sender that rewrites the JSON.
const numberPrefix = "bench-"

func numberIn(body []byte) (int, bool) {
	_, rest, _ := bytes.Cut(body, []byte(numberPrefix))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	number, err := strconv.Atoi(string(digits))
	return number, err == nil
}

// tally follows the events of one measurement from publish to receipt.
type tally struct {
	first      int
	began      time.Time
	copies     int32 // how many endpoints get each event
	sentAt     []atomic.Int64
	arrivedAt  []atomic.Int64
	arrivals   []atomic.Int32
	missing    atomic.Int64
	duplicates atomic.Int64
	complete   chan struct{}
	// refuse may answer for an event in the sink's place, which then does not count as received.
	refuse func(i int, w http.ResponseWriter) bool
}

// expect begins a measurement, whose events have numbers that no earlier one had.
func (s *sink) expect(events, copies int) *tally {
	t := &tally{
		first: s.nextNumber, began: time.Now(), copies: int32(copies), complete: make(chan struct{}), //nolint:gosec // A few.
		sentAt: make([]atomic.Int64, events), arrivedAt: make([]atomic.Int64, events), arrivals: make([]atomic.Int32, events),
	}
	t.missing.Store(int64(events * copies))
	s.nextNumber += events
	s.tally.Store(t)
	return t
}

func (t *tally) now() int64 { return int64(time.Since(t.began)) }

func (t *tally) receive(i int, w http.ResponseWriter) {
	if t.refuse != nil && t.refuse(i, w) {
		return
	}
	if t.arrivals[i].Add(1) > t.copies {
		t.duplicates.Add(1)
		return
	}
	t.arrivedAt[i].Store(t.now())
	if t.missing.Add(-1) == 0 {
		close(t.complete)
	}
}

// wait returns once every event has arrived exactly as often as it should, and fails if none
// arrives for two minutes.
func (t *tally) wait(ctx context.Context) error {
	for before := int64(-1); before != t.missing.Load(); {
		before = t.missing.Load()
		select {
		case <-t.complete:
			if count := t.duplicates.Load(); count > 0 {
				return fmt.Errorf("%d webhooks arrived twice", count)
			}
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
