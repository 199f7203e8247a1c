package dispatch_test

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/porttest"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/sender/dnstest"
)

// serveRaw answers every connection with the bytes, whatever they are.
func serveRaw(t *testing.T, answer string) string {
	receiver := apptest.NewReceiver(t, http.StatusOK)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}
	})
	return receiver.URL
}

func serveTLS(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestEveryKindOfAnswerIsRecorded(t *testing.T) {
	t.Parallel()
	secure, dns := serveTLS(t), dnstest.Start(t)
	dns.Set("wrong-name.test", "127.0.0.1")
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	s := apptest.Start(t, apptest.Schedule(time.Hour), func(c *app.Config) {
		c.Sending.Timeout, c.Sending.Resolver, c.Sending.RootCAs = 2*time.Second, dns.Resolver(), roots
	})
	status := func(code int) string { return apptest.NewReceiver(t, code).URL }
	target, redirect, hanging, endless := apptest.NewReceiver(t, 200), apptest.NewReceiver(t, 0), apptest.NewReceiver(t, 0), apptest.NewReceiver(t, 0)
	redirect.Handle(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, target.URL, http.StatusTemporaryRedirect)
	})
	hanging.Hold()
	endless.Handle(func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = w.Write(bytes.Repeat([]byte{0, 0xff}, 512))
		}
	})

	tests := map[string]struct {
		url   string
		code  int
		fault sender.Fault
	}{
		"200": {url: status(200), code: 200}, "204": {url: status(204), code: 204}, "299": {url: status(299), code: 299},
		"400": {url: status(400), code: 400}, "401": {url: status(401), code: 401}, "404": {url: status(404), code: 404},
		"410": {url: status(410), code: 410}, "429": {url: status(429), code: 429}, "503": {url: status(503), code: 503},
		"tls":          {url: secure.URL, code: 200},
		"redirect":     {url: redirect.URL, code: 307},
		"endless-body": {url: endless.URL, code: 200},
		"broken-body":  {url: serveRaw(t, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nshort"), code: 200},
		"binary-head":  {url: serveRaw(t, "HTTP/1.1 302 \xff\xfe\r\nLocation: /\xff%00\r\n\r\n\x00\xff"), code: 302},
		"timeout":      {url: hanging.URL, fault: sender.FaultTimeout},
		"refused":      {url: "http://" + porttest.Closed(t), fault: sender.FaultRefused},
		"dropped":      {url: serveRaw(t, ""), fault: sender.FaultConnection},
		"not-http":     {url: serveRaw(t, "\x00\xffSSH-2.0\r\n\r\n"), fault: sender.FaultProtocol},
		"dns":          {url: "https://unknown.test/hook", fault: sender.FaultDNS},
		"not-tls":      {url: strings.Replace(status(200), "http:", "https:", 1), fault: sender.FaultTLS},
		"certificate":  {url: strings.Replace(secure.URL, "127.0.0.1", "wrong-name.test", 1), fault: sender.FaultCertificate},
	}
	events := map[string]string{}
	for name, test := range tests {
		s.AddOrg(t, name)
		s.AddEndpoint(t, name, test.url)
		events[name] = s.Publish(t, name)
	}
	for name, test := range tests {
		want := delivery.Failed
		if test.code/100 == 2 {
			want = delivery.Delivered
		}
		row := s.Await(t, name, events[name], want, 1)
		assert.Equal(t, test.code, row.StatusCode, name)
		assert.Equal(t, test.fault, row.Fault, name)
		assert.Equal(t, want == delivery.Failed, row.NextAttemptAt != nil, "%s is retried like any failure", name)
	}
	assert.Empty(t, target.Got(), "a redirect is never followed")
}

func TestRetryAfterIsAFloor(t *testing.T) {
	t.Parallel()
	const scheduled = 10 * time.Minute
	s, soon := apptest.Start(t, apptest.Schedule(scheduled)), time.Now().Add(2*time.Hour).UTC()
	for i, test := range []struct {
		header string
		wait   time.Duration
	}{
		{"7200", 2 * time.Hour},
		{soon.Format(http.TimeFormat), 2 * time.Hour},
		{soon.Format("Monday, 02-Jan-06 15:04:05 GMT"), 2 * time.Hour},
		{soon.Format(time.ANSIC), 2 * time.Hour},
		{"99999999999999999999999", 24 * time.Hour},
		{"1", scheduled},
		{"-5", scheduled},
		{"Mon, 02 Jan 2006 15:04:05 GMT", scheduled},
		{"soon", scheduled},
	} {
		org := fmt.Sprint("org", i)
		s.AddOrg(t, org)
		for _, status := range []int{302, 429, 503} {
			receiver := apptest.NewReceiver(t, 0)
			receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", test.header)
				w.WriteHeader(status)
			})
			s.AddEndpoint(t, org, receiver.URL)
		}
		s.Publish(t, org)
		s.AwaitCount(t, org, delivery.Failed, 3)
		rows, _, err := s.Deliveries.List(t.Context(), org, delivery.Filter{}, delivery.Page{Limit: 9})
		require.NoError(t, err)
		for _, row := range rows {
			assert.InDelta(t, test.wait, row.NextAttemptAt.Sub(*row.LastAttemptAt), float64(scheduled/10+time.Second), "%q on %d", test.header, row.StatusCode)
		}
	}

	s.DB.Advance(25 * time.Hour)
	s.AwaitCount(t, "org0", delivery.Exhausted, 3) // Retry-After on the last attempt adds none.
}
