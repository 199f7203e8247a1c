package sender_test

import (
	"bufio"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/sender/dnstest"
)

const payload = `{"id":"evt_1"}`

var protocols = []string{"http", "https", "h2"}

func guard(networks ...string) *sender.Guard {
	var allow []netip.Prefix
	for _, network := range networks {
		allow = append(allow, netip.MustParsePrefix(network))
	}
	return sender.NewGuard(allow)
}

// newSender allows 127.0.0.1 and asks only the test's own DNS server, unless config says otherwise.
func newSender(t *testing.T, config sender.Config) *sender.Sender {
	t.Helper()
	if config.Guard == nil {
		config.Guard = guard("127.0.0.1/32")
	}
	if config.Resolver == nil {
		config.Resolver = dnstest.Start(t).Resolver()
	}
	if config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	s := sender.New(config)
	t.Cleanup(s.Close)
	return s
}

func request(t *testing.T, target string) sender.Request {
	t.Helper()
	u, err := url.Parse(target)
	require.NoError(t, err)
	return sender.Request{URL: u, Header: http.Header{}, Body: []byte(payload)}
}

func post(t *testing.T, s *sender.Sender, target string) sender.Result {
	t.Helper()
	return s.Send(t.Context(), request(t, target))
}

type server struct {
	*httptest.Server
	roots                 *x509.CertPool
	connections, requests atomic.Int64
}

// serve starts a server that speaks one of protocols. Its certificate is for 127.0.0.1 and example.com.
func serve(t *testing.T, protocol string, handler http.HandlerFunc, adjust ...func(*httptest.Server)) *server {
	t.Helper()
	s := &server{roots: x509.NewCertPool()}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.EnableHTTP2 = protocol == "h2"
	for _, change := range adjust {
		change(s.Server)
	}
	if protocol == "http" {
		s.Start()
	} else {
		s.StartTLS()
		s.roots.AddCert(s.Certificate())
	}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *server) sender(t *testing.T) *sender.Sender {
	t.Helper()
	return newSender(t, sender.Config{RootCAs: s.roots})
}

func (s *server) port() string { return portOf(s.Listener.Addr().String()) }

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func answerOK(http.ResponseWriter, *http.Request) {}

func neverAnswer(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Helper()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

// listen hands each connection to talk, and closes it afterwards. It returns the address.
func listen(t *testing.T, address string, talk func(net.Conn)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				talk(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// serveRaw reads a request and leaves the answer to the given function. It returns the URL.
func serveRaw(t *testing.T, answer func(net.Conn)) string {
	t.Helper()
	return "http://" + listen(t, "127.0.0.1:0", func(conn net.Conn) {
		if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.Copy(io.Discard, r.Body)
			answer(conn)
		}
	})
}

func say(text string) func(net.Conn) {
	return func(conn net.Conn) { _, _ = io.WriteString(conn, text) }
}

// sayForever writes start, then repeats more until the client hangs up.
func sayForever(start, more string, pause time.Duration) func(net.Conn) {
	return func(conn net.Conn) {
		for _, err := io.WriteString(conn, start); err == nil; _, err = io.WriteString(conn, more) {
			time.Sleep(pause)
		}
	}
}

func stayQuiet(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
