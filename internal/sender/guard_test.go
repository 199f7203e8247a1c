package sender_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/sender"
)

// The tests in this file only judge. None of them opens a connection.

func TestGuardJudgesAddresses(t *testing.T) {
	t.Parallel()
	check := func(g *sender.Guard, overTLS, plain bool, addrs string) {
		t.Helper()
		for text := range strings.FieldsSeq(addrs) {
			addr := netip.MustParseAddr(text)
			assert.Equal(t, [2]bool{overTLS, plain}, [2]bool{g.Permits(addr, true), g.Permits(addr, false)}, text)
		}
	}
	check(guard(), true, false, "93.184.216.34 172.32.0.1 100.128.0.1 2606:2800:220:1::1 ::ffff:93.184.216.34")
	check(guard(), false, false, `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.255.0.9 169.254.169.254 172.16.0.1 172.31.255.255
		192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:a00:1
		64:ff9b::7f00:1 64:ff9b::5db8:d822 64:ff9b:1::a00:1 2002:7f00:1:: 2001::1 2001:db8::1 2001:db8::1%eth0 fc00::1 fd00:ec2::254
		fe80::1 fe80::1%eth0 fec0::1 ff02::1`)

	listed := guard("10.1.0.0/16", "fd00:1::/32", "::ffff:192.168.1.0/120", "64:ff9b::/96")
	check(listed, true, true, "10.1.2.3 ::ffff:10.1.2.3 fd00:1::5 192.168.1.7 64:ff9b::10.1.2.3")
	check(listed, true, false, "93.184.216.34 64:ff9b::93.184.216.34")
	check(listed, false, false, "10.2.0.1 127.0.0.1 192.168.2.7 64:ff9b::127.0.0.1 64:ff9b::169.254.169.254")
	assert.False(t, guard().Permits(netip.Addr{}, true))
}

var cleanedURLs = map[string]string{
	"  HTTPS://Hooks.Example.COM/Path?A=b#top\n": "https://hooks.example.com/Path?A=b",
	"https://Bücher.example/ü x?q=ü x":           "https://xn--bcher-kva.example/%C3%BC%20x?q=%C3%BC%20x",
	"https://ann:p%40ss@example.com:08443/a%2Fb": "https://ann:p%40ss@example.com:8443/a%2Fb",
	"https://my_app.r3---sn.example.:/#100%":     "https://my_app.r3---sn.example./",
	"https://[2606:2800:0220:1:0::1]:443":        "https://[2606:2800:220:1::1]:443",
	"https://0x5db8d822":                         "https://93.184.216.34",
	"https://notlocalhost":                       "https://notlocalhost",
}

func TestCheckURLCleans(t *testing.T) {
	t.Parallel()
	for raw, want := range cleanedURLs {
		u, err := guard().CheckURL(raw)
		require.NoError(t, err, raw)
		assert.Equal(t, want, u.String())
	}
}

func TestCheckURLRefuses(t *testing.T) {
	t.Parallel()
	const start = "https://ann:hunter2@"
	private := strings.Fields(`localhost LOCALHOST. app.localhost ｌｏｃａｌｈｏｓｔ 127.0.0.1 127.0.0.1. 127.1 127.0.1 2130706433 0x7F000001 0177.0.0.01 0x7f.1
		017700000001 １２７。０。０。１ 0 0x 10.0.0.1:8443 169.254.169.254 [::1] [::] [::ffff:127.0.0.1] [::ffff:7f00:1] [64:ff9b::a00:1] [fe80::1]`)
	for i := range private {
		private[i] = start + private[i]
	}
	for code, urls := range map[string][]string{
		"problem.required":      {"", "  "},
		"problem.bad_text":      {start + "example.com/\x00", start + "example.com/\r\nX: 1", start + "example.com/\xff"},
		"problem.text_too_long": {start + "example.com/" + strings.Repeat("a", 2048)},
		"sender.url_too_long":   {start + "example.com/" + strings.Repeat("ü", 400)},
		"sender.url_scheme":     {"example.com/hook", "ftp://ann:hunter2@example.com", "javascript:alert(1)", "https:example.com", "//example.com"},
		"sender.url_malformed":  {start + "example.com:port", start + "exa mple.com", start + "example.com/%zz", "https://ann:hunter2/@example.com"},
		"sender.url_host": {
			"https://", start + "/path", start + "a..b", start + "a!b.com", start + "1.2.3.4.5", start + "256.1.1.1", start + "example.12",
			start + "4294967296", start + "08.1.1.1", start + "[fe80::1%25eth0]", start + strings.Repeat("a", 64) + ".com",
		},
		"sender.url_port":    {start + "example.com:0", start + "example.com:65536"},
		"sender.url_plain":   {"http://ann:hunter2@example.com", "http://93.184.216.34"},
		"sender.url_private": append(private, "http://localhost:9090"),
	} {
		for _, raw := range urls {
			_, err := guard().CheckURL(raw)
			refusal := problem.From(err)
			require.NotNil(t, refusal, raw)
			assert.Equal(t, [2]string{"url", code}, [2]string{refusal.Field, refusal.Code}, raw)
			for _, language := range i18n.Languages {
				assert.NotContains(t, refusal.Message(language), "hunter2")
				assert.Equal(t, code == "sender.url_plain" || code == "sender.url_private", strings.Contains(refusal.Message(language), "KURIER_ALLOW_NETWORKS"))
			}
		}
	}
}

func TestCheckURLWithAllowedNetworks(t *testing.T) {
	t.Parallel()
	for raw, accepted := range map[string]bool{
		"http://127.0.0.1:9090": true, "http://localhost": true, "https://127.1": true, "http://receiver.internal": true,
		"http://10.0.0.1": false, "https://[::1]": false, "http://93.184.216.34": false,
	} {
		_, err := guard("127.0.0.0/8").CheckURL(raw)
		assert.Equal(t, accepted, err == nil, raw)
	}
}

func FuzzCheckURL(f *testing.F) {
	for seed := range cleanedURLs {
		f.Add(seed)
	}
	f.Add("https://0x7f.0.00.1./")
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := guard().CheckURL(raw)
		if err != nil {
			require.True(t, problem.Is(err, problem.Invalid))
			return
		}
		assert.Regexp(t, `^https://[!-~]+$`, u.String())
		if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
			assert.True(t, addr.IsGlobalUnicast() && !addr.IsPrivate())
		}
		again, err := guard().CheckURL(u.String())
		require.NoError(t, err)
		assert.Equal(t, u.String(), again.String())
	})
}
