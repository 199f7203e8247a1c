package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// parseDuration reads a Go duration, or a whole number of days such as "90d".
func parseDuration(text string, least, most time.Duration) (time.Duration, error) {
	compact := strings.ToLower(strings.Join(strings.Fields(text), ""))
	duration, err := time.ParseDuration(compact)
	if number, inDays := strings.CutSuffix(compact, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		duration = time.Duration(days) * day
	}
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 30s, 10m, 12h or 90d", text)
	}
	if duration < least || duration > most {
		return 0, fmt.Errorf("%q is not between %s and %s", text, least, most)
	}
	return duration, nil
}

// parseNetworks reads a list of CIDRs, in which an address stands for itself.
func parseNetworks(text string) (networks []netip.Prefix, _ error) {
	for item := range strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(text)) {
		network, err := netip.ParsePrefix(item)
		if address, notAddress := netip.ParseAddr(item); notAddress == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not a network such as 10.0.0.0/8 or ::1/128", item)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}

func parsePublicURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil {
		return nil, errors.New("must be a URL such as https://webhooks.example.com")
	}
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must have no path: Kurier needs a host name of its own, such as https://webhooks.example.com")
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}, nil
}

func urlOfListener(address string) (*url.URL, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(address))
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:8080 or :8080", address)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}, nil
}
