//go:build faults

package faults

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// flakyReceiver fails about one attempt in seven, and every attempt of one event in 64. The seed
// and the event's name decide which.
type flakyReceiver struct {
	url string

	mu       sync.Mutex
	attempts map[string]bool
	took     map[string]bool // by the event's name
	// duplicates counts requests for an event that it had taken, or with an attempt's number that it had seen.
	duplicates, requests int
}

func newFlakyReceiver(t *testing.T) *flakyReceiver {
	t.Helper()
	f := &flakyReceiver{attempts: map[string]bool{}, took: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			ID       string
			Org      string `json:"org_id"`
			Request  string `json:"request_id"`
			Sequence int
			Data     struct{ Name, ID string }
		}
		if json.NewDecoder(r.Body).Decode(&body) != nil {
			panic(http.ErrAbortHandler) // The sender died in the middle.
		}
		name := body.ID
		if body.Sequence > 0 {
			name = versionName(body.Request, body.Sequence)
			assert.Equal(t, body.Request, body.Data.ID, "an event has another's data")
		} else {
			assert.Equal(t, body.ID, body.Data.Name, "an event has another's data")
		}
		assert.Equal(t, "/"+body.Org, r.URL.Path, "an event went to another organisation")
		f.answer(w, name, r.Header.Get("X-Certivant-Attempt"))
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// versionName names a status event, whose ID a publisher may never learn.
func versionName(request string, version int) string { return fmt.Sprintf("%s#%d", request, version) }

func (f *flakyReceiver) answer(w http.ResponseWriter, name, attempt string) {
	doomed := sha256.Sum256(fmt.Append(nil, *seed, name))[0] < 4
	dice := sha256.Sum256(fmt.Append(nil, *seed, name, "/", attempt))
	takes := !doomed && dice[0] >= 36

	f.mu.Lock()
	f.requests++
	if f.took[name] || f.attempts[name+"/"+attempt] {
		f.duplicates++
	}
	f.attempts[name+"/"+attempt], f.took[name] = true, f.took[name] || takes
	f.mu.Unlock()

	time.Sleep(time.Duration(dice[1]) * time.Millisecond / 2) // So every fault meets attempts in flight.
	switch {
	case takes:
	case dice[2] < 32:
		panic(http.ErrAbortHandler)
	case dice[2] < 64:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		w.WriteHeader(http.StatusBadGateway)
	}
}
