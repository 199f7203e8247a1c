//go:build faults

package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
)

func eventOf(dataBytes int) string {
	return `{"type":"large","data":"` + strings.Repeat("x", dataBytes-2) + `"}`
}

func batchOf(count int, event string) string {
	return `{"events":[` + strings.Repeat(event+",", count-1) + event + `]}`
}

// undeclared hides a body's length, so that it is sent in chunks.
func undeclared(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestManyFullBatchesAtOnce(t *testing.T) {
	server := startWatched(t, kuriertest.Settings{"KURIER_LOG_LEVEL": "warn"})
	server.AddOrg(t, "large")
	server.AddEndpoint(t, "large", apptest.NewReceiver(t, http.StatusOK).URL)
	full, medium, single := batchOf(63, eventOf(256<<10)), batchOf(4, eventOf(250<<10)), eventOf(256<<10)
	var calls sync.WaitGroup
	var fullAccepted atomic.Int32
	send := func(path string, body io.Reader, accepted *atomic.Int32) {
		calls.Go(func() {
			switch answer := callerOf(server).send(http.MethodPost, "/orgs/large/events"+path, body); answer.status {
			case http.StatusAccepted:
				accepted.Add(1)
			case http.StatusServiceUnavailable:
				assert.NotEmpty(t, answer.header.Get("Retry-After"))
			default: // A refusal closes the connection, which a client that is still writing may see first.
				assert.Zero(t, answer.status, answer.body)
			}
		})
	}
	for range 8 {
		send("/batch", strings.NewReader(full), &fullAccepted)
		send("/batch", undeclared(full), &fullAccepted)
	}
	assertDelivers(t, server, "healthy", "beside-full-batches")
	calls.Wait()
	assert.Positive(t, fullAccepted.Load())

	var othersAccepted atomic.Int32
	for range 150 {
		send("/batch", strings.NewReader(medium), &othersAccepted)
		send("", strings.NewReader(single), &othersAccepted)
	}
	assertDelivers(t, server, "healthy", "beside-large-calls")
	calls.Wait()
	assert.Positive(t, othersAccepted.Load())
	t.Logf("accepted %d of 16 full batches and %d of 300 large calls", fullAccepted.Load(), othersAccepted.Load())
}

func TestSlowCallersAreCutOff(t *testing.T) {
	t.Parallel()
	server := startWatched(t, nil)
	post := "POST /api/v1/orgs/healthy/events%s HTTP/1.1\r\nHost: kurier\r\nAuthorization: Bearer " + server.Key + "\r\nContent-Length: %d\r\n\r\n{"
	var stalled []net.Conn
	for start, count := range map[string]int{
		"GET /healthz HTTP/1.1\r\nHost: kurier\r\nX-Slow: " + strings.Repeat("x", 60<<10): 400,
		fmt.Sprintf(post, "", 1000):         100,
		fmt.Sprintf(post, "/batch", 16<<20): 8,
	} {
		for range count {
			conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
			require.NoError(t, err)
			defer conn.Close()
			_, err = io.WriteString(conn, start)
			require.NoError(t, err)
			stalled = append(stalled, conn)
		}
	}
	assertDelivers(t, server, "healthy", "beside-slow-callers")
	deadline := time.Now().Add(30 * time.Second)
	for _, conn := range stalled {
		require.NoError(t, conn.SetReadDeadline(deadline))
		_, err := io.Copy(io.Discard, conn)
		require.NoError(t, err, "a stalled caller still has its connection")
	}
	server.AddOrg(t, "large")
	answer := callerOf(server).send(http.MethodPost, "/orgs/large/events/batch", strings.NewReader(batchOf(8, eventOf(256<<10))))
	assert.Equal(t, http.StatusAccepted, answer.status, answer.body)
}

func TestEachLimitGivesAQuickClearRefusal(t *testing.T) {
	t.Parallel()
	server := startWatched(t, kuriertest.Settings{"KURIER_API_RATE_LIMIT": "1"})
	server.AddOrg(t, "acme")
	url := apptest.NewReceiver(t, http.StatusOK).URL
	for i := range 50 {
		server.AddEndpoint(t, "acme", fmt.Sprint(url, i))
	}
	nested := func(depth int) io.Reader {
		return strings.NewReader(`{"type":"deep","data":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}`)
	}
	for _, limit := range []struct {
		path   string
		body   io.Reader
		status int
		named  string
	}{
		{"/events", strings.NewReader(eventOf(256<<10 + 1)), 413, "256 KiB"},
		{"/events", undeclared(eventOf(300 << 10)), 413, "256 KiB"},
		{"/events", nested(65), 422, "64"},
		{"/events", nested(100_000), 422, "64"},
		{"/events/batch", strings.NewReader(batchOf(1001, eventOf(4))), 422, "1,000"},
		{"/events/batch", strings.NewReader(batchOf(5<<20, "{}")), 422, "1,000"},
		{"/events/batch", undeclared(batchOf(64, eventOf(256<<10))), 413, "16 MiB"},
		{"/endpoints", strings.NewReader(`{"url":"` + url + `"}`), 422, "50"},
	} {
		answer := callerOf(server).send(http.MethodPost, "/orgs/acme"+limit.path, limit.body)
		assert.Equal(t, limit.status, answer.status, answer.body)
		assert.Contains(t, answer.body, limit.named)
		assert.Less(t, answer.took, refusedWithin)
	}
	assert.Empty(t, server.Deliveries(t, "acme", ""))

	customer := callerOf(server)
	var made struct{ Key string }
	server.Must(t, http.MethodPost, "/orgs/acme/keys", object{"name": "reader"}, &made)
	customer.key = made.Key
	assert.True(t, customer.send(http.MethodGet, "/kyc/requests", nil).accepted())
	limited := customer.send(http.MethodGet, "/kyc/requests", nil)
	assert.Equal(t, http.StatusTooManyRequests, limited.status)
	assert.NotEmpty(t, limited.header.Get("Retry-After"))
}
