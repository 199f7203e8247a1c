package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kurier/kurier/internal/loopback"
)

const slowAnswer = 200 * time.Millisecond

// sink plays every receiver. A path's first part says how: /ok, /slow, /uneven or /hang. Its
// last part is the endpoint's number in its organisation.
type sink struct {
	url, secureURL string
	certificate    []byte // PEM
	servers        []*httptest.Server
	latest         atomic.Pointer[tally]
	duplicates     atomic.Int64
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
	if t := s.tallyOf(number); err == nil && isNumbered && t != nil {
		endpoint, _ := strconv.Atoi(path.Base(r.URL.Path)) // Other senders have only one, and no number.
		t.receive(number-t.first, endpoint, w)
	}
	switch {
	case strings.HasPrefix(r.URL.Path, "/slow"):
		time.Sleep(slowAnswer)
	case strings.HasPrefix(r.URL.Path, "/uneven"):
		time.Sleep(rand.N(slowAnswer)) //nolint:gosec // It is no secret.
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
