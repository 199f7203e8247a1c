package sender

import (
	"net/netip"
	"slices"

	"code.dny.dev/ssrf"
)

// public knows IANA's special-purpose ranges: private, loopback, link-local and the rest.
var public = ssrf.New()

// Guard decides which addresses a webhook may go to: public ones over HTTPS, and those in the
// operator's allowed networks over HTTPS or plain HTTP.
type Guard struct{ allow []netip.Prefix }

// NewGuard returns a guard that also allows the given networks.
func NewGuard(allow []netip.Prefix) *Guard {
	guard := &Guard{}
	for _, network := range allow {
		if network.Addr().Is4In6() && network.Bits() >= 96 { // Addresses are judged unmapped.
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		guard.allow = append(guard.allow, network)
	}
	return guard
}

// Permits reports whether a connection to addr may be made, with TLS or without.
func (g *Guard) Permits(addr netip.Addr, encrypted bool) bool {
	if !addr.IsValid() || addr.Zone() != "" {
		return false
	}
	addr = addr.Unmap()
	listed := slices.ContainsFunc(g.allow, func(network netip.Prefix) bool { return network.Contains(addr) })
	if listed && ssrf.IPv6NAT64Prefix.Contains(addr) {
		// Allowing the translator must not open the private addresses behind it.
		bytes := addr.As16()
		return g.Permits(netip.AddrFrom4([4]byte(bytes[12:])), encrypted)
	}
	return listed || encrypted && public.SafeAddr(addr) == nil
}
