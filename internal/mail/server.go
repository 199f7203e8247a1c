package mail

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/kurier/kurier/internal/loopback"
)

// Server is an SMTP server, and how to talk to it.
type Server struct {
	host        string
	port        int
	username    string
	password    string
	implicitTLS bool
	loopback    bool
	roots       *x509.CertPool // nil for the system's
}

// ParseSMTPURL reads smtp://user:password@host:587, which needs STARTTLS except on loopback, or
// smtps:// for implicit TLS. No text means no server, and gives nil. Errors quote none of the text.
func ParseSMTPURL(text string) (*Server, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil //nolint:nilnil // Having no server is a valid setting.
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, errors.New("must look like smtp://user:password@host:587, with special characters in the user and password percent-encoded")
	}
	defaultPort, known := map[string]string{"smtp": "587", "smtps": "465"}[parsed.Scheme]
	if !known {
		return nil, errors.New("must start with smtp:// or smtps://")
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("must have a port from 1 to 65535")
	}
	server := &Server{
		host:        strings.ToLower(parsed.Hostname()),
		port:        int(port),
		username:    parsed.User.Username(),
		implicitTLS: parsed.Scheme == "smtps",
	}
	server.password, _ = parsed.User.Password()
	server.loopback = loopback.Is(server.host)
	return server, nil
}

// IsLoopback reports whether the server runs on this machine.
func (s *Server) IsLoopback() bool { return s.loopback }

// String returns the host and port, without credentials.
func (s *Server) String() string { return net.JoinHostPort(s.host, strconv.Itoa(s.port)) }
