//go:build faults

// Package faults runs the real binary while its processes, its database, its mail server and its
// peers misbehave. docs/guarantees.md says what each test proves.
package faults

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/kurier/kurier/internal/kuriertest"
)

var (
	eventCount = flag.Int("events", 5000, "how many events the run with random faults publishes")
	eventRate  = flag.Int("rate", 100, "how many events it publishes a second, at most")
	seed       = flag.Uint64("seed", 1, "picks the faults, their order and the receivers' answers")
)

func TestMain(m *testing.M) {
	defer kuriertest.RemoveBinary()
	_ = flag.Set("test.parallel", "4") // Only the default: these tests mostly wait for time-outs.
	m.Run()
}

type object = kuriertest.Object

// reply is the API's answer. Its status is 0 if none came.
type reply struct {
	status int
	header http.Header
	body   string
	took   time.Duration
}

func (r reply) accepted() bool { return r.status/100 == 2 }

var transport = &http.Transport{MaxIdleConnsPerHost: 64}

// caller calls one process's API, and gives up after a time.
type caller struct {
	url, key string
	patience time.Duration
}

func callerOf(server *kuriertest.Server) caller {
	return caller{url: server.URL, key: server.Key, patience: kuriertest.Patience}
}

func (c caller) call(method, path string, body any) reply {
	payload, err := json.Marshal(body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return c.send(method, path, bytes.NewReader(payload))
}

func (c caller) send(method, path string, body io.Reader) reply {
	request, err := http.NewRequest(method, c.url+"/api/v1"+path, body)
	if err != nil {
		return reply{body: err.Error()}
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	began := time.Now()
	response, err := (&http.Client{Transport: transport, Timeout: c.patience}).Do(request)
	if err != nil {
		return reply{body: err.Error(), took: time.Since(began)}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // The status alone says whether the call was accepted.
	return reply{status: response.StatusCode, header: response.Header, body: string(text), took: time.Since(began)}
}

// draft is an event whose data repeats its ID, so that a receiver can tell if two were mixed up.
func draft(id string) object {
	return object{"id": id, "type": "document.uploaded", "data": object{"name": id}}
}
