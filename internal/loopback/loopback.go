// Package loopback tells whether a peer runs on this machine, where a connection needs no TLS.
package loopback

import (
	"net/netip"
	"strings"
)

// Is reports whether host, a name or an IP address without a port, is this machine.
func Is(host string) bool {
	address, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
