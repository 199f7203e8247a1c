package demo

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/kurier/kurier/web/receiver"
)

// A fault answers as a broken receiver does, or returns false to let the nth webhook through.
type fault func(w http.ResponseWriter, r *http.Request, nth int64) bool

// sampleReceiver is a system that both organisations run, and that the visitor can break and mend.
type sampleReceiver struct {
	name, url    string
	eventTypes   []string
	fault        fault
	acmeEndpoint string

	broken    atomic.Bool
	got, took atomic.Int64
	retried   atomic.Bool // it has taken a webhook that a person sent again
}

// newReceivers returns the receivers, first the one that the tour is about. That one gets only final
// decisions, so that no later event supersedes the rows that the visitor is asked to retry.
func newReceivers(baseURL string) []*sampleReceiver {
	receivers := []*sampleReceiver{
		{name: "down", fault: unavailable, eventTypes: []string{"kyc.request.approved", "kyc.request.rejected"}},
		{name: "slow", fault: hang, eventTypes: []string{"document.uploaded"}},
		{name: "flaky", fault: failOften, eventTypes: []string{"kyc.request.*"}},
		{name: "healthy", fault: crash, eventTypes: []string{}},
	}
	for _, r := range receivers {
		r.url = baseURL + "/" + r.name
		r.broken.Store(r.name != "healthy")
	}
	return receivers
}

func unavailable(w http.ResponseWriter, _ *http.Request, _ int64) bool {
	http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
	return true
}

func hang(_ http.ResponseWriter, r *http.Request, _ int64) bool {
	<-r.Context().Done()
	return true
}

func failOften(w http.ResponseWriter, r *http.Request, nth int64) bool {
	return nth%3 == 0 && crash(w, r, nth)
}

func crash(w http.ResponseWriter, _ *http.Request, _ int64) bool {
	http.Error(w, "could not get a database connection", http.StatusInternalServerError)
	return true
}

func (d *demo) receiverHandler() http.Handler {
	mux := http.NewServeMux()
	for _, sample := range d.receivers {
		mux.HandleFunc("POST /"+sample.name+"/{org}", func(w http.ResponseWriter, r *http.Request) {
			secrets, err := d.secrets(r.Context(), r.PathValue("org"))
			var event receiver.Event
			if err == nil {
				event, err = receiver.Verifier{Secrets: secrets}.Read(r)
			}
			if err != nil {
				http.Error(w, err.Error(), receiver.Status(err))
				return
			}
			sample.answer(w, r, event)
		})
	}
	return mux
}

// secrets plays a customer who installs each new secret at once, so that the visitor can rotate freely.
func (d *demo) secrets(ctx context.Context, org string) (secrets []string, _ error) {
	endpoints, err := d.app.Endpoints.List(ctx, org)
	for _, e := range endpoints {
		secrets = append(secrets, string(e.Secret()))
	}
	return secrets, err
}

func (s *sampleReceiver) answer(w http.ResponseWriter, r *http.Request, event receiver.Event) {
	if nth := s.got.Add(1); s.broken.Load() && s.fault(w, r, nth) {
		return
	}
	s.took.Add(1)
	// A first attempt is immediate, unless a person has started the count again.
	if r.Header.Get("X-Certivant-Attempt") == "1" && time.Since(event.Timestamp) > time.Second {
		s.retried.Store(true)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(w, `{"received":true,"signature":"verified"}`)
}
