package sender

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"time"
)

// Fault says why no answer came. It is empty if the head of one did.
type Fault string

// The faults.
const (
	FaultDNS         Fault = "dns"         // the host's name did not resolve
	FaultRefused     Fault = "refused"     // nothing listens on the port
	FaultTimeout     Fault = "timeout"     // no head in time
	FaultTLS         Fault = "tls"         // the handshake failed
	FaultCertificate Fault = "certificate" // expired, untrusted or for another name
	FaultBlocked     Fault = "blocked"     // the guard permits none of the host's addresses
	FaultConnection  Fault = "connection"  // unreachable, reset or closed
	FaultProtocol    Fault = "protocol"    // what came was not HTTP
	FaultToken       Fault = "token"       // no OAuth 2 token could be had, so nothing was sent
)

// attemptError is a fault in Kurier's own words. The libraries' errors quote URLs, certificates
// and answers, so their text is never passed on.
type attemptError struct {
	fault Fault
	text  string
}

func (e *attemptError) Error() string { return e.text }

var (
	errPrivate = &attemptError{FaultBlocked, "the host has no public address, and none in KURIER_ALLOW_NETWORKS"}
	errNotHTTP = &attemptError{FaultProtocol, "the answer is not valid HTTP"}
	errPlain   = &attemptError{FaultBlocked, "plain HTTP goes only to addresses in KURIER_ALLOW_NETWORKS"}
)

// explain words the error of an attempt that ran for elapsed under the caller's ctx.
func (s *Sender) explain(ctx context.Context, err error, elapsed time.Duration) *attemptError {
	switch {
	case elapsed >= s.timeout:
		return &attemptError{FaultTimeout, "no answer within " + s.timeout.String()}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return &attemptError{FaultTimeout, "no answer before the attempt's deadline"}
	case ctx.Err() != nil:
		return &attemptError{FaultConnection, "Kurier stopped the attempt before an answer came"}
	}
	if known, ok := errors.AsType[*attemptError](err); ok {
		return known
	}
	return exchangeError(err)
}

// exchangeError words what went wrong on an established connection.
func exchangeError(err error) *attemptError {
	operation, fromNetwork := errors.AsType[*net.OpError](err)
	switch text := err.Error(); {
	case fromNetwork && operation.Op == "remote error": // TLS 1.3 refuses a client after the handshake.
		return handshakeError(err)
	case strings.Contains(text, "response headers exceeded"), strings.Contains(text, "header list larger"):
		return &attemptError{FaultProtocol, "the answer's headers are larger than 64 KiB"}
	case errors.Is(err, syscall.ECONNRESET):
		return &attemptError{FaultConnection, "the connection was reset before an answer came"}
	case fromNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), unprocessed(err),
		strings.HasPrefix(text, "http2: server sent GOAWAY"), strings.HasPrefix(text, "http2: client conn"):
		return &attemptError{FaultConnection, "the connection was closed before an answer came"}
	case strings.Contains(text, "stream error") && strings.Contains(text, "received from peer"):
		return &attemptError{FaultConnection, "the receiver reset the request before it answered"}
	case strings.HasPrefix(text, "net/http: invalid header"):
		return &attemptError{FaultProtocol, "a header of the request is not valid HTTP"}
	default:
		return errNotHTTP
	}
}

func lookupError(err error) *attemptError {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return &attemptError{FaultDNS, "the host's name does not exist in DNS"}
	}
	return &attemptError{FaultDNS, "the DNS lookup of the host's name failed"}
}

func connectError(err error) *attemptError {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return &attemptError{FaultRefused, "the connection was refused"}
	case errors.Is(err, syscall.ETIMEDOUT):
		return &attemptError{FaultTimeout, "the host did not accept a connection in time"}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &attemptError{FaultConnection, "could not connect: " + errno.Error()}
	}
	return &attemptError{FaultConnection, "could not connect"}
}

func handshakeError(err error) *attemptError {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &attemptError{FaultCertificate, "the TLS certificate " + certificateFlaw(err)}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &attemptError{FaultTLS, "the port does not speak TLS"}
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "remote error" {
		// An alert is a number, and its name comes from crypto/tls.
		return &attemptError{FaultTLS, "the receiver refused the TLS connection: " + strings.TrimPrefix(operation.Err.Error(), "tls: ")}
	}
	return &attemptError{FaultTLS, "the TLS handshake failed"}
}

func certificateFlaw(err error) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "has expired or is not valid yet"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "is for another host"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "is self-signed, from an unknown authority, or lacks an intermediate certificate"
	}
	return "is not valid"
}
