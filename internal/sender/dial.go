package sender

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	headStart             = 250 * time.Millisecond // of one address before the next is tried too (RFC 8305)
	maxAddressesPerFamily = 4
)

// dialer resolves a host once, has the guard judge each address, and connects to an address that
// passed, never to the name. So an answer that changes meanwhile changes nothing.
type dialer struct {
	guard      *Guard
	resolver   *net.Resolver
	proxy      *url.URL
	proxyRoots *x509.CertPool // An endpoint's own authorities do not vouch for the proxy.
	tls        *tls.Config
	timeout    time.Duration // The transport lets a dial outlive the request that began it.
}

func (d *dialer) dialPlain(ctx context.Context, _, address string) (net.Conn, error) {
	return d.dial(ctx, address, false)
}

func (d *dialer) dialTLS(ctx context.Context, _, address string) (net.Conn, error) {
	return d.dial(ctx, address, true)
}

func (d *dialer) dial(ctx context.Context, address string, encrypted bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	host, portText, _ := net.SplitHostPort(address) // A bad address has no port either.
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, connectError(err)
	}
	addrs, err := d.permitted(ctx, host, encrypted)
	if err != nil {
		return nil, err
	}
	conn, err := d.connectAny(ctx, addrs, uint16(port))
	if err != nil || !encrypted {
		return conn, err
	}
	config := d.tls.Clone()
	config.ServerName = host
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, handshakeError(err)
	}
	return secure, nil
}

// permitted returns at least one address of host that the guard permits.
func (d *dialer) permitted(ctx context.Context, host string, encrypted bool) ([]netip.Addr, error) {
	addrs := knownAddresses(host)
	if addrs == nil {
		var err error
		if addrs, err = d.resolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, lookupError(err)
		}
	}
	refusal := errPrivate
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool {
		if !encrypted && d.guard.Permits(addr, true) {
			refusal = errPlain
		}
		return !d.guard.Permits(addr, encrypted)
	})
	if len(addrs) == 0 {
		return nil, refusal
	}
	return alternate(addrs), nil
}

// alternate takes IPv4 and IPv6 addresses in turn, so that one broken family costs little.
func alternate(addrs []netip.Addr) []netip.Addr {
	var families [2][]netip.Addr // the resolver's preferred one first
	for _, addr := range addrs {
		addr, family := addr.Unmap(), 0
		if addr.Is4() != addrs[0].Unmap().Is4() {
			family = 1
		}
		families[family] = append(families[family], addr)
	}
	var mixed []netip.Addr
	for i := range maxAddressesPerFamily {
		for _, family := range families {
			if i < len(family) {
				mixed = append(mixed, family[i])
			}
		}
	}
	return mixed
}

// connectAny returns the first connection that succeeds, or else the first error.
func (d *dialer) connectAny(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	if len(addrs) == 1 {
		return d.connect(ctx, netip.AddrPortFrom(addrs[0], port))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won, failed := make(chan net.Conn), make(chan error, len(addrs))
	try := func(addr netip.Addr) {
		conn, err := d.connect(ctx, netip.AddrPortFrom(addr, port))
		if err != nil {
			failed <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			_ = conn.Close()
			failed <- connectError(ctx.Err())
		}
	}
	var firstErr error
	for started, failures := 0, 0; failures < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			failures, firstErr = failures+1, cmp.Or(firstErr, err)
		case <-next:
		}
	}
	return nil, firstErr
}

func (d *dialer) connect(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
	if d.proxy != nil {
		return d.tunnel(ctx, target)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", target.String())
	if err != nil {
		return nil, connectError(err)
	}
	return conn, nil
}
