package apptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Webhook is one request that a receiver got.
type Webhook struct {
	Header http.Header
	Body   []byte
}

// EventID returns the ID in the webhook's headers.
func (w Webhook) EventID() string { return w.Header.Get("Webhook-Id") }

// Receiver is a customer's endpoint that keeps what it gets.
type Receiver struct {
	URL string

	mu      sync.Mutex
	handler http.HandlerFunc
	got     []Webhook
}

// NewReceiver starts a receiver that answers with the status.
func NewReceiver(t testing.TB, status int) *Receiver {
	t.Helper()
	receiver := &Receiver{}
	receiver.Answer(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		receiver.mu.Lock()
		receiver.got = append(receiver.got, Webhook{Header: r.Header, Body: body})
		handler := receiver.handler
		receiver.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(func() {
		_ = server.Config.Close() // Unlike server.Close, it does not wait for requests that are held.
		server.Close()
	})
	receiver.URL = server.URL + "/hook"
	return receiver
}

// Answer sets the status of all answers from now on.
func (r *Receiver) Answer(status int) {
	r.Handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

// AskToWait answers 429 with a Retry-After from now on.
func (r *Receiver) AskToWait(wait time.Duration) {
	r.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
		w.WriteHeader(http.StatusTooManyRequests)
	})
}

// Handle lets a handler answer from now on. The body has been read.
func (r *Receiver) Handle(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// Hold leaves each request unanswered until a status is sent on the channel.
func (r *Receiver) Hold() chan<- int {
	statuses := make(chan int)
	r.Handle(func(w http.ResponseWriter, request *http.Request) {
		select {
		case status := <-statuses:
			w.WriteHeader(status)
		case <-request.Context().Done():
		}
	})
	return statuses
}

// Got returns what has arrived, oldest first.
func (r *Receiver) Got() []Webhook {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

// Await waits until at least that many webhooks have arrived, and returns all.
func (r *Receiver) Await(t testing.TB, count int) []Webhook {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(r.Got()), count, "webhooks received") })
	return r.Got()
}
