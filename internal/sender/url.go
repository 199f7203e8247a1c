package sender

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kurier/kurier/internal/problem"
)

// maxURLLength bounds an endpoint's URL, as typed and as stored.
const maxURLLength = 2048

// CheckURL cleans an endpoint's URL for saving, and refuses one that could never be sent to.
// It looks up no name, since the answer may change: each connection is judged again when it is
// dialled. Its problems repeat no part of the URL.
func (g *Guard) CheckURL(raw string) (*url.URL, error) {
	u, err := parseURL(raw)
	if err != nil {
		return nil, err
	}
	host, ok := canonicalHost(u.Hostname())
	if !ok {
		return nil, problem.Field("url", "sender.url_host")
	}
	authority := host
	if strings.Contains(host, ":") {
		authority = "[" + host + "]"
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return nil, problem.Field("url", "sender.url_port")
		}
		authority += ":" + strconv.FormatUint(port, 10)
	}
	u.Host, u.RawQuery = authority, escapeQuery(u.RawQuery)
	if len(u.String()) > maxURLLength {
		return nil, problem.Field("url", "sender.url_too_long", "Max", maxURLLength)
	}
	if err := g.checkHost(host, u.Scheme == "https"); err != nil {
		return nil, err
	}
	return u, nil
}

func parseURL(raw string) (*url.URL, error) {
	raw, err := problem.CleanLine("url", raw, maxURLLength)
	if err != nil {
		return nil, err
	}
	if raw == "" {
		return nil, problem.Field("url", "problem.required")
	}
	scheme, _, _ := strings.Cut(strings.ToLower(raw), "://")
	if scheme != "https" && scheme != "http" {
		return nil, problem.Field("url", "sender.url_scheme")
	}
	raw, _, _ = strings.Cut(raw, "#")
	u, err := url.Parse(raw)
	if err != nil {
		return nil, problem.Field("url", "sender.url_malformed")
	}
	return u, nil
}

// escapeQuery escapes what a request line cannot carry. The url package passes a query on as is.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' || b == '"' || b == '<' || b == '>' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

func (g *Guard) checkHost(host string, encrypted bool) error {
	known := knownAddresses(host)
	possible := func(encrypted bool) bool {
		if known == nil {
			return encrypted || len(g.allow) > 0
		}
		return slices.ContainsFunc(known, func(addr netip.Addr) bool { return g.Permits(addr, encrypted) })
	}
	switch {
	case possible(encrypted):
		return nil
	case possible(true):
		return problem.Field("url", "sender.url_plain")
	default:
		return problem.Field("url", "sender.url_private")
	}
}
