//go:build faults

package faults

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

const memoryCapMiB = 200

// startWatched starts a server with the organisation "healthy", and checks its peak memory at the test's end.
func startWatched(t *testing.T, changes kuriertest.Settings) *kuriertest.Server {
	t.Helper()
	server := kuriertest.Serve(t, kuriertest.OnDatabase(pgtest.URL(t)).With(changes))
	server.AddOrg(t, "healthy")
	server.AddEndpoint(t, "healthy", apptest.NewReceiver(t, http.StatusOK).URL)
	t.Cleanup(func() {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
		require.NoError(t, err)
		peakKiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		require.NoError(t, err)
		t.Logf("peak memory: %d MiB", peakKiB>>10)
		assert.Less(t, peakKiB>>10, memoryCapMiB, "peak memory in MiB")
	})
	return server
}

// hostileAnswer is a start, and then a rest that is repeated for as long as the sender reads.
type hostileAnswer struct {
	start, rest string
	pause       time.Duration
	delivered   bool
}

func hostileAnswers(t *testing.T) map[string]hostileAnswer {
	t.Helper()
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	_, err := packer.Write(make([]byte, 16<<20))
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	const ok, failed = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 500 Oops\r\n"
	filler := strings.Repeat("x", 16<<10)
	return map[string]hostileAnswer{
		"endless":       {start: ok + "\r\n", rest: filler, delivered: true},
		"huge-length":   {start: ok + "Content-Length: 999999999999\r\n\r\n", rest: filler, delivered: true},
		"dripping-body": {start: ok + "\r\n", rest: "x", pause: 200 * time.Millisecond, delivered: true},
		"compressed":    {start: ok + "Content-Encoding: gzip\r\n\r\n", rest: bomb.String(), delivered: true},
		"binary":        {start: failed + "X-Odd: \xff\xfe\r\n\r\n", rest: strings.Repeat("\x00\xff\xc3", 4096)},
		"not-http":      {rest: strings.Repeat("\x00\xff\xc3", 4096)},
		"dripping-head": {start: ok + "X-Slow: " + filler + filler, rest: "x", pause: 200 * time.Millisecond},
		"huge-header":   {start: ok + "X-Huge: ", rest: filler},
		"many-headers":  {start: ok, rest: strings.Repeat("A: b\r\n", 2048)},
		"endless-1xx":   {rest: strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 512)},
		"upgrade":       {start: "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", rest: filler},
	}
}

func (a hostileAnswer) serve(t *testing.T) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	serveConns(t, listener, func(conn net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10) // The kernel would take megabytes that nobody reads.
		_, _ = io.Copy(io.Discard, request.Body)
		for _, err = io.WriteString(conn, a.start); err == nil; time.Sleep(a.pause) {
			_, err = io.WriteString(conn, a.rest)
		}
	})
	return "http://" + listener.Addr().String()
}

func TestHostileReceiversHoldUpNoOther(t *testing.T) {
	const endpoints, events = 10, 8 // 880 attempts at once
	server := startWatched(t, kuriertest.Settings{"KURIER_RETRY_SCHEDULE": "1h", "KURIER_ATTEMPT_TIMEOUT": "5s"})
	answers := hostileAnswers(t)
	for org, answer := range answers {
		server.AddOrg(t, org)
		url := answer.serve(t)
		for i := range endpoints {
			server.AddEndpoint(t, org, fmt.Sprint(url, "/", i))
		}
	}
	for i := range events {
		for org := range answers {
			require.NoError(t, server.Publish(org, strconv.Itoa(i)))
		}
	}
	for i := range 5 {
		assertDelivers(t, server, "healthy", strconv.Itoa(i))
	}
	for org, answer := range answers {
		status := map[bool]string{true: "delivered", false: "failed"}[answer.delivered]
		kuriertest.Eventually(t, func(c *assert.CollectT) {
			rows := server.Deliveries(c, org, "status="+status)
			require.Equal(c, endpoints*events, len(rows), "%s deliveries of %s", status, org) //nolint:testifylint // Len would print them all.
			server.Must(c, http.MethodGet, "/orgs/"+org+"/deliveries/"+rows[0].ID, nil, new(object))
		})
	}
}
