package sender_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/sender"
)

func TestSendsTheRequestAndKeepsTheAnswer(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		srv := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			user, password, _ := r.BasicAuth()
			assert.Equal(t, []string{"POST", "/hook?a=1", payload, "evt_1", "ann", "p@ss", ""},
				[]string{r.Method, r.RequestURI, string(body), r.Header.Get("Webhook-Id"), user, password, r.Header.Get("Accept-Encoding")})
			assert.Equal(t, protocol == "h2", r.ProtoMajor == 2)
			w.Header().Set("X-Trace", "abc")
			w.WriteHeader(http.StatusAccepted)
			_, _ = io.WriteString(w, "thanks")
		})
		r := request(t, strings.Replace(srv.URL, "://", "://ann:p%40ss@", 1)+"/hook?a=1")
		r.Header.Set("Webhook-Id", "evt_1")

		result := srv.sender(t).Send(t.Context(), r)
		require.True(t, result.Delivered(), result.Error)
		assert.Regexp(t, `(?s)^HTTP/\S+ 202 Accepted\r\n.*X-Trace: abc\r\n$`, string(result.Head))
		assert.Equal(t, "thanks", string(result.Body))
		assert.Positive(t, result.Duration)
		assert.Empty(t, result.Fault)
		assert.Len(t, r.Header, 1, "the caller's header gains no credentials")
	})
}

func TestOnly2xxIsDeliveredAndNoRedirectIsFollowed(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		target := serve(t, "http", answerOK)
		srv := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
			status, _ := strconv.Atoi(r.URL.Path[1:])
			w.Header().Set("Location", target.URL+"/new")
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(status)
		})
		s := srv.sender(t)
		statuses := []int{200, 201, 204, 299, 300, 301, 302, 303, 304, 307, 308, 400, 401, 404, 408, 410, 421, 429, 500, 503, 999}
		for _, status := range statuses {
			result := post(t, s, fmt.Sprintf("%s/%d", srv.URL, status))
			assert.Equal(t, status, result.Status)
			assert.Equal(t, status < 300, result.Delivered(), status)
			assert.Equal(t, status/100 == 3, result.Location == target.URL+"/new", status)
			assert.Equal(t, "120", result.RetryAfter)
			assert.Empty(t, result.Fault)
		}
		assert.EqualValues(t, len(statuses), srv.requests.Load())
		assert.Zero(t, target.connections.Load())
	})
}

func TestLocationIsAbsoluteAndHoldsNoCredentials(t *testing.T) {
	t.Parallel()
	s := newSender(t, sender.Config{})
	for header, want := range map[string]string{
		"https://bob:hunter2@new.test/a?token=t#f": "https://new.test/a",
		"../b?x=1":            "{base}/b",
		"?only=query":         "{base}/v1/hook",
		"/caf\xe9%00":         "{base}/caf%E9%00",
		"javascript:alert(1)": "", "http://[bad": "", "": "",
		"https://new.test/" + strings.Repeat("a", 9000): "https://new.test/" + strings.Repeat("a", 495),
	} {
		base := serveRaw(t, say("HTTP/1.1 301 Moved\r\nLocation: "+header+"\r\n\r\n"))
		result := post(t, s, strings.Replace(base, "://", "://ann:secret@", 1)+"/v1/hook?key=k")
		assert.Equal(t, 301, result.Status)
		assert.Equal(t, strings.Replace(want, "{base}", base, 1), result.Location)
		assert.NotContains(t, string(result.Head), "hunter2")
	}
}

func TestAnswersAreMaskedAndCapped(t *testing.T) {
	t.Parallel()
	srv := serve(t, "http", func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Set-Cookie": "sid=hidden", "X-Auth-Token": "hidden", "Www-Authenticate": "Bearer", "X-Echo": r.Header.Get("X-Tenant"),
			"Retry-After": strings.Repeat("\xff9", 500), "Z-Filler": strings.Repeat("z", 10_000),
		} {
			w.Header().Set(name, value)
		}
		_ = r.Header.Write(w)
		_, _ = w.Write(make([]byte, 10_000))
	})
	r := request(t, strings.Replace(srv.URL, "://", "://ann:secret@", 1))
	r.Header.Set("X-Tenant", "hidden-tenant")
	r.Conceal = []string{"hidden-tenant", "a"}

	result := srv.sender(t).Send(t.Context(), r)
	assert.Contains(t, string(result.Head), "Set-Cookie: ***\r\nWww-Authenticate: Bearer\r\n")
	assert.Contains(t, string(result.Body), "Authorization: Basic ***\r\n")
	assert.NotContains(t, string(result.Head)+string(result.Body), "hidden")
	assert.InDelta(t, 4096-25, len(result.Head), 25)
	assert.InDelta(t, 4096-25, len(result.Body), 25)
	assert.Equal(t, strings.Repeat("9", 32), result.RetryAfter)
}

func TestASecretAtTheCutIsMasked(t *testing.T) {
	t.Parallel()
	const secret, start = "hidden-tenant-token", "HTTP/1.1 200 OK\r\nX-Echo: "
	head := start + strings.Repeat("x", 4096-len(start)-15) + secret
	r := request(t, serveRaw(t, say(head+"\r\n\r\n"+strings.Repeat("x", 4096-15)+secret)))
	r.Conceal = []string{secret}
	result := newSender(t, sender.Config{}).Send(t.Context(), r)
	assert.Regexp(t, `x\*\*\*$`, string(result.Head))
	assert.Regexp(t, `x\*\*\*$`, string(result.Body))
}

func TestNoBodyUndoesA2xx(t *testing.T) {
	t.Parallel()
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(make([]byte, 1<<20))
	require.NoError(t, zipper.Close())

	const ok = "HTTP/1.1 200 OK\r\n"
	for name, c := range map[string]struct {
		answer func(net.Conn)
		body   string // a pattern
	}{
		"endless":    {sayForever(ok+"\r\n", strings.Repeat("x", 8192), 0), "^x+$"},
		"huge":       {sayForever(ok+"Content-Length: 9000000000000000000\r\n\r\n", strings.Repeat("x", 8192), 0), "^x+$"},
		"dripping":   {sayForever(ok+"\r\nx", "x", 50*time.Millisecond), "^x+$"},
		"absent":     {sayForever(ok+"Content-Length: 5\r\n\r\n", "", time.Minute), "^$"},
		"cut short":  {say(ok + "Content-Length: 50\r\n\r\npart"), "^part$"},
		"bad chunks": {say(ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\nzz\r\n"), "^ok$"},
		"binary":     {say(ok + "\r\n\x00\xff\x1b"), `^\x00.\x1b$`},
		"compressed": {say(ok + "Content-Encoding: gzip\r\n\r\n" + zipped.String()), `^\x1f`},
		"after 103":  {say(strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 3) + ok + "\r\nok"), "^ok$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := time.Now()
			result := post(t, newSender(t, sender.Config{}), serveRaw(t, c.answer))
			require.True(t, result.Delivered(), result.Error)
			assert.Regexp(t, c.body, string(result.Body))
			assert.LessOrEqual(t, len(result.Body), 4096)
			assert.Less(t, time.Since(start), 30*time.Second, "the body does not get the attempt's minute")
		})
	}
}

func TestStalledBodyIsNotPartOfTheDuration(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		srv := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, r.Body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		start := time.Now()
		result := post(t, srv.sender(t), srv.URL)
		assert.True(t, result.Delivered())
		assert.JSONEq(t, payload, string(result.Body))
		assert.GreaterOrEqual(t, time.Since(start)-result.Duration, time.Second)
	})
}

func TestUpgradeIsAFailureAndIsClosedUnread(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	result := post(t, newSender(t, sender.Config{}), serveRaw(t, func(conn net.Conn) {
		say("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")(conn)
		stayQuiet(conn)
		close(closed)
	}))
	assert.Equal(t, 101, result.Status)
	assert.False(t, result.Delivered())
	<-closed
}

func FuzzAnswer(f *testing.F) {
	for _, seed := range []string{
		"", "\x00\xff", "HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.1 000 \xff\r\n\r\n", "HTTP/1.1 -12 x\r\n\r\n",
		"HTTP/1.0 302 x\r\nLocation: //a:b@\xff/%zz?q\r\nRetry-After: \xc3\r\n\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		result := post(t, newSender(t, sender.Config{}), serveRaw(t, say(answer)))
		assert.NotEqual(t, result.Status == 0, result.Fault == "", "either a status or a fault")
		text := result.Error + " " + result.Location + " " + result.RetryAfter
		assert.True(t, utf8.ValidString(text) && !strings.Contains(text, "\x00") && len(text) < 600, "%q", text)
		assert.LessOrEqual(t, max(len(result.Head), len(result.Body)), 4096)
	})
}
