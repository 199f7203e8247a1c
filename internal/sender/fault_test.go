package sender_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/porttest"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/sender/dnstest"
)

// assertFault sends to target with credentials and a query. "LEAK" marks all that an error must not repeat.
func assertFault(t *testing.T, s *sender.Sender, target string, fault sender.Fault, words string) {
	t.Helper()
	result := post(t, s, strings.Replace(target, "://", "://LEAK:LEAK@", 1)+"/LEAK?key=LEAK")
	assert.Equal(t, fault, result.Fault, "%s: %s", words, result.Error)
	assert.Contains(t, result.Error, words)
	assert.NotContains(t, strings.ToUpper(result.Error), "LEAK")
	assert.Zero(t, result.Status)
	assert.False(t, result.Delivered())
}

func TestDNSFaults(t *testing.T) {
	t.Parallel()
	dns, srv := dnstest.Start(t), serve(t, "http", answerOK)
	s, target := newSender(t, sender.Config{Resolver: dns.Resolver()}), "http://leak.test:"+srv.port()

	assertFault(t, s, target, sender.FaultDNS, "does not exist")
	dns.Fail("leak.test")
	assertFault(t, s, target, sender.FaultDNS, "lookup")
	dns.Remove("leak.test")
	assertFault(t, s, target, sender.FaultDNS, "does not exist")
	dns.Set("leak.test", "127.0.0.1")
	assert.True(t, post(t, s, target).Delivered(), "no failure is remembered")
}

func TestTimeoutCoversEveryStepUpToTheHead(t *testing.T) {
	t.Parallel()
	dns, h2 := dnstest.Start(t), serve(t, "h2", neverAnswer)
	dns.Ignore("silent.test")
	s := newSender(t, sender.Config{Timeout: 200 * time.Millisecond, Resolver: dns.Resolver(), RootCAs: h2.roots})
	for _, target := range []string{
		"https://silent.test",
		"https://" + listen(t, "127.0.0.1:0", stayQuiet),
		serveRaw(t, stayQuiet),
		serveRaw(t, sayForever("HTTP/1.1 200 OK\r\n", "X-Drip: 1\r\n", 20*time.Millisecond)),
		serveRaw(t, sayForever("", "HTTP/1.1 102 Processing\r\n\r\n", 20*time.Millisecond)),
		h2.URL,
	} {
		assertFault(t, s, target, sender.FaultTimeout, "no answer within 200ms")
	}
}

func TestCallerEndsTheAttempt(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	target := serveRaw(t, func(conn net.Conn) { cancel(); stayQuiet(conn) })
	result := newSender(t, sender.Config{}).Send(ctx, request(t, target))
	assert.Equal(t, sender.FaultConnection, result.Fault)
	assert.Contains(t, result.Error, "Kurier stopped")
}

func TestConnectionFaults(t *testing.T) {
	t.Parallel()
	s := newSender(t, sender.Config{})
	assertFault(t, s, "http://"+porttest.Closed(t), sender.FaultRefused, "refused")
	assertFault(t, s, serveRaw(t, say("")), sender.FaultConnection, "closed")
	assertFault(t, s, serveRaw(t, say("HTTP/1.1 200 OK\r\nLEAK: 1\r\n")), sender.FaultConnection, "closed")
	assertFault(t, s, serveRaw(t, func(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) }), sender.FaultConnection, "reset")

	h2 := serve(t, "h2", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	assertFault(t, h2.sender(t), h2.URL, sender.FaultConnection, "reset")
}

func TestProtocolFaults(t *testing.T) {
	t.Parallel()
	s := newSender(t, sender.Config{})
	for _, answer := range []string{"LEAK\x00\xff\r\n\r\n", "HTTP/1.1 LEAK\r\n\r\n", "HTTP/1.1 200 OK\r\nLEAK\r\n\r\n", "HTTP/1.1 000 LEAK\r\n\r\n"} {
		assertFault(t, s, serveRaw(t, say(answer)), sender.FaultProtocol, "not valid HTTP")
	}
	assertFault(t, s, serveRaw(t, sayForever("HTTP/1.1 200 OK\r\nX: ", strings.Repeat("LEAK", 1000), 0)), sender.FaultProtocol, "64 KiB")
	assertFault(t, s, serveRaw(t, sayForever("", "HTTP/1.1 103 LEAK\r\n\r\n", 0)), sender.FaultProtocol, "")

	h2 := serve(t, "h2", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Big", strings.Repeat("LEAK", 50_000)) })
	assertFault(t, h2.sender(t), h2.URL, sender.FaultProtocol, "")
}

func TestTLSFaults(t *testing.T) {
	t.Parallel()
	withTLS := func(config *tls.Config) *server {
		return serve(t, "https", answerOK, func(s *httptest.Server) { s.TLS = config })
	}
	s := newSender(t, sender.Config{RootCAs: x509.NewCertPool()})
	assertFault(t, s, "https://127.0.0.1:"+serve(t, "http", answerOK).port(), sender.FaultTLS, "does not speak TLS")
	assertFault(t, s, "https://"+listen(t, "127.0.0.1:0", say("")), sender.FaultTLS, "handshake failed")
	assertFault(t, s, serve(t, "https", answerOK).URL, sender.FaultCertificate, "unknown authority")
	assertFault(t, s, withTLS(&tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}).URL, sender.FaultTLS, "protocol version")

	mutual := withTLS(&tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12})
	assertFault(t, mutual.sender(t), mutual.URL, sender.FaultTLS, "refused the TLS connection")

	for words, template := range map[string]*x509.Certificate{
		"expired":      {IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(-time.Hour)},
		"another host": {DNSNames: []string{"leak.test"}, NotAfter: time.Now().Add(time.Hour)},
	} {
		public, private, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		require.NoError(t, err)
		srv := withTLS(&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}})
		assertFault(t, srv.sender(t), srv.URL, sender.FaultCertificate, words)
		assert.Zero(t, srv.requests.Load())
	}
}
