package dashboard

import (
	"net"
	"net/netip"
	"slices"

	"github.com/realclientip/realclientip-go"
)

func behindProxies(proxies []netip.Prefix) realclientip.Strategy {
	ranges := make([]net.IPNet, len(proxies))
	for i, proxy := range proxies {
		ranges[i] = net.IPNet{IP: proxy.Addr().AsSlice(), Mask: net.CIDRMask(proxy.Bits(), proxy.Addr().BitLen())}
	}
	return realclientip.Must(realclientip.NewRightmostTrustedRangeStrategy("X-Forwarded-For", ranges))
}

// client returns the address that the request came from. Only a trusted proxy can name another than its own.
func (v *visit) client() netip.Addr {
	connection, _ := netip.ParseAddrPort(v.r.RemoteAddr) // Without an address, all count as one client.
	peer := connection.Addr().Unmap().WithZone("")
	if !slices.ContainsFunc(v.app.TrustedProxies, func(proxy netip.Prefix) bool { return proxy.Contains(peer) }) {
		return peer
	}
	if named, err := netip.ParseAddr(v.forwarded.ClientIP(v.r.Header, v.r.RemoteAddr)); err == nil {
		return named.Unmap()
	}
	return peer
}
