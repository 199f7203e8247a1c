package sender

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

var errProxy = &attemptError{FaultConnection, "Kurier's egress proxy could not be reached or did not answer"}

// ParseProxy reads the URL of an egress proxy that takes CONNECT requests. An empty text means
// none. Its error does not repeat the text, which may hold a password.
func ParseProxy(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, errors.New("a proxy's URL looks like http://user:password@host:3128, or the same with https")
	}
	return proxy, nil
}

// tunnel asks the proxy for the judged address. Given the name, it would resolve it again, unguarded.
func (d *dialer) tunnel(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
	conn, err := d.dialProxy(ctx)
	if err != nil {
		return nil, errProxy
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	status, err := requestTunnel(conn, target, d.proxy.User)
	if inTime := stop(); inTime && err == nil && status/100 == 2 {
		return conn, nil
	}
	_ = conn.Close()
	if err != nil || ctx.Err() != nil {
		return nil, errProxy
	}
	return nil, &attemptError{FaultConnection, fmt.Sprintf("Kurier's egress proxy did not connect to the host (status %d)", status)}
}

// dialProxy is not guarded: the operator chose the proxy, and it is usually on a private network.
func (d *dialer) dialProxy(ctx context.Context) (net.Conn, error) {
	address := net.JoinHostPort(d.proxy.Hostname(), cmp.Or(d.proxy.Port(), d.proxy.Scheme))
	direct := &net.Dialer{Resolver: d.resolver}
	if d.proxy.Scheme == "http" {
		return direct.DialContext(ctx, "tcp", address)
	}
	secure := tls.Dialer{NetDialer: direct, Config: &tls.Config{RootCAs: d.proxyRoots, MinVersion: tls.VersionTLS12}}
	return secure.DialContext(ctx, "tcp", address)
}

func requestTunnel(conn net.Conn, target netip.AddrPort, user *url.Userinfo) (status int, err error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()}, Host: target.String(), Header: http.Header{}}
	if user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+basicToken(user))
	}
	if err := request.Write(conn); err != nil {
		return 0, err
	}
	// The buffer swallows nothing of the tunnel, since in HTTP and TLS the client speaks first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return 0, err
	}
	return response.StatusCode, nil
}
