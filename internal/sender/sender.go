// Package sender makes one guarded HTTP attempt and describes how it went.
package sender

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"time"
)

// DefaultTimeout is the time that a receiver has for the head of its answer.
const DefaultTimeout = 10 * time.Second

const (
	bodyTimeout     = time.Second
	maxHeaderBytes  = 64 << 10
	maxIdle         = 4096
	maxIdlePerHost  = maxIdle // Many endpoints may share one host.
	sessionsCached  = 512
	http2FrameBytes = 16 << 10
	// Apache, Node and Uvicorn close an idle connection after 5 s, just when the first retry is
	// due. A request that crosses their close on the wire is lost, so Kurier closes first.
	idleTimeout = 4 * time.Second
)

// Config sets up a [Sender]. Every field is optional.
type Config struct {
	Guard    *Guard         // default: public addresses only
	Timeout  time.Duration  // over DNS, connect, TLS and the answer's head; default [DefaultTimeout]
	Resolver *net.Resolver  // default: the system's
	RootCAs  *x509.CertPool // default: the system's
	Proxy    *url.URL       // an egress proxy from [ParseProxy]; default: none, whatever the environment says
}

// Request is one POST. Send changes none of it, but may still read it after it has returned.
type Request struct {
	URL *url.URL // its user and password become Basic authentication, unless Header authorises
	// Header is required. With an Idempotency-Key, net/http would silently repeat a processed request.
	Header http.Header
	Body   []byte
	// Conceal lists values, such as those of custom headers, to mask if the answer repeats them.
	Conceal []string
}

// Sender posts webhooks over pooled connections. It is safe for concurrent use.
type Sender struct {
	transport *http.Transport
	timeout   time.Duration
	config    Config
	clients   clients
}

// New returns a sender.
func New(config Config) *Sender { return newSender(config, newTLSConfig(config.RootCAs)) }

func newTLSConfig(roots *x509.CertPool) *tls.Config {
	return &tls.Config{
		RootCAs:            roots,
		MinVersion:         tls.VersionTLS12,
		NextProtos:         []string{"h2", "http/1.1"},
		ClientSessionCache: tls.NewLRUClientSessionCache(sessionsCached),
	}
}

func newSender(config Config, secure *tls.Config) *Sender {
	timeout := cmp.Or(config.Timeout, DefaultTimeout)
	d := &dialer{
		guard:      cmp.Or(config.Guard, NewGuard(nil)),
		resolver:   cmp.Or(config.Resolver, net.DefaultResolver),
		proxy:      config.Proxy,
		proxyRoots: config.RootCAs,
		timeout:    timeout,
		tls:        secure,
	}
	return &Sender{timeout: timeout, config: config, clients: clients{byOwner: map[string]*client{}}, transport: &http.Transport{
		DialContext:            d.dialPlain,
		DialTLSContext:         d.dialTLS,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdlePerHost,
		IdleConnTimeout:        idleTimeout,
		HTTP2: &http.HTTP2Config{
			// Without pings, all attempts would keep sharing a connection that has gone silent.
			SendPingTimeout:           timeout,
			PingTimeout:               timeout,
			WriteByteTimeout:          timeout,
			MaxReadFrameSize:          http2FrameBytes,
			MaxReceiveBufferPerStream: maxDrainBytes,
		},
	}}
}

// Close closes the connections that no attempt is using.
func (s *Sender) Close() {
	s.transport.CloseIdleConnections()
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	for _, c := range s.clients.byOwner {
		c.transport.CloseIdleConnections()
	}
}

// Send makes one attempt. It follows no redirect, and returns at the latest a second after the
// answer's head. Whatever goes wrong is told in the result.
func (s *Sender) Send(ctx context.Context, request Request) Result {
	start := time.Now()
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := time.AfterFunc(s.timeout, cancel) // One timer bounds first the head, then the body.
	defer limit.Stop()

	request = request.withURLCredentials()
	response, err := s.roundTrip(attempt, request)
	elapsed := time.Since(start)
	if err != nil {
		failed := s.explain(ctx, err, elapsed)
		return Result{Fault: failed.fault, Error: failed.text, Duration: elapsed}
	}
	defer response.Body.Close()

	result := describe(response, request)
	result.Duration = elapsed
	// After a 101 the body is the bare connection, which no cancellation would interrupt.
	if response.ContentLength != 0 && response.StatusCode != http.StatusSwitchingProtocols {
		limit.Reset(bodyTimeout)
		result.Body = conceal(readBody(response), request.Conceal)
	}
	return result
}
