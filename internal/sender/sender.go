// Package sender makes one guarded HTTP attempt and describes how it went.
package sender

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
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
	maxIdleRedials  = 3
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
	URL    *url.URL // its user and password become Basic authentication, unless Header authorises
	Header http.Header
	Body   []byte
	// Conceal lists values, such as those of custom headers, to mask if the answer repeats them.
	Conceal []string
}

// Sender posts webhooks over pooled connections. It is safe for concurrent use.
type Sender struct {
	transport *http.Transport
	timeout   time.Duration
}

// New returns a sender.
func New(config Config) *Sender {
	timeout := cmp.Or(config.Timeout, DefaultTimeout)
	d := &dialer{
		guard:    cmp.Or(config.Guard, NewGuard(nil)),
		resolver: cmp.Or(config.Resolver, net.DefaultResolver),
		proxy:    config.Proxy,
		timeout:  timeout,
		tls: &tls.Config{
			RootCAs:            config.RootCAs,
			MinVersion:         tls.VersionTLS12,
			NextProtos:         []string{"h2", "http/1.1"},
			ClientSessionCache: tls.NewLRUClientSessionCache(sessionsCached),
		},
	}
	return &Sender{timeout: timeout, transport: &http.Transport{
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
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// Send makes one attempt. It follows no redirect, and returns at the latest a second after the
// answer's head. Whatever goes wrong is told in the result.
func (s *Sender) Send(ctx context.Context, request Request) Result {
	start := time.Now()
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := time.AfterFunc(s.timeout, cancel) // One timer bounds first the head, then the body.
	defer limit.Stop()

	request = request.prepared()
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

// roundTrip goes to the transport directly, which knows nothing of redirects and cookies.
func (s *Sender) roundTrip(ctx context.Context, request Request) (*http.Response, error) {
	newBody := func() (io.ReadCloser, error) {
		if len(request.Body) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(request.Body)), nil
	}
	for redials := 0; ; redials++ {
		body, _ := newBody()
		post := http.Request{
			Method: http.MethodPost, URL: request.URL, Header: request.Header,
			Body: body, ContentLength: int64(len(request.Body)),
			GetBody: newBody, // lets the transport repeat a request that was unwritten or refused unread
		}
		response, err := s.transport.RoundTrip(post.WithContext(ctx))
		if err == nil || redials == maxIdleRedials || !closedWhileIdle(err) {
			return response, err
		}
	}
}

// closedWhileIdle recognises the unexported error for a connection that was found closed before
// the request was handed to it. The transport does not repeat a POST then, though none was sent.
func closedWhileIdle(err error) bool { return err.Error() == "http: server closed idle connection" }

// replayHeaders make the transport silently repeat a request that may have been processed.
var replayHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

// prepared returns the request as it goes out. The header is copied only if it must change.
func (r Request) prepared() Request {
	has := func(name string) bool { _, ok := r.Header[name]; return ok }
	needsAuth := r.URL.User != nil && !has("Authorization")
	if r.Header != nil && !needsAuth && !slices.ContainsFunc(replayHeaders, has) {
		return r
	}
	header := make(http.Header, len(r.Header)+1)
	maps.Copy(header, r.Header)
	for _, name := range replayHeaders {
		if has(name) { // The transport looks only for the canonical spelling.
			header[strings.ToLower(name)] = header[name]
			delete(header, name)
		}
	}
	if needsAuth {
		token := basicToken(r.URL.User)
		password, _ := r.URL.User.Password()
		header.Set("Authorization", "Basic "+token)
		r.Conceal = append(slices.Clip(r.Conceal), token, cmp.Or(password, r.URL.User.Username()))
	}
	r.Header = header
	return r
}

func basicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}
