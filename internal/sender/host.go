package sender

import (
	"encoding/binary"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

const maxHostLength = 253

var (
	// Underscores and odd hyphens break the letter of the standard, but real hosts have them.
	hostProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostName    = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?$`)
	// As in browsers, a host that ends in a number is an IPv4 address or nothing.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)\.?$`)
)

// canonicalHost returns a name in lower-case ASCII, or an address in its usual spelling.
func canonicalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	host, err := hostProfile.ToASCII(host)
	if err != nil || len(host) > maxHostLength || !hostName.MatchString(host) {
		return "", false
	}
	if endsInNumber.MatchString(host) {
		addr, ok := parseLooseIPv4(strings.TrimSuffix(host, "."))
		return addr.String(), ok
	}
	return host, true
}

// parseLooseIPv4 reads what C's inet_aton does: one to four decimal, octal or hexadecimal
// numbers, the last of which fills all remaining bytes.
func parseLooseIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var address uint32
	for i, part := range parts {
		bits, shift := 8, 24-8*i
		if i == len(parts)-1 {
			bits, shift = 32-8*i, 0
		}
		base := 10
		if digits, ok := strings.CutPrefix(part, "0x"); ok {
			base, part = 16, "0"+digits
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		number, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		address |= uint32(number) << shift //nolint:gosec // Parsed with at most 32 bits.
	}
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, address))), true
}

// knownAddresses returns what a canonical host stands for without DNS, or nil if only DNS knows.
func knownAddresses(host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}
	}
	if strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost") { // RFC 6761
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}
