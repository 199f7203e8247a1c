package sender_test

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/porttest"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/sender/dnstest"
)

func TestGuardBlocksLoopbackUnlessAllowed(t *testing.T) {
	t.Parallel()
	dns, srv := dnstest.Start(t), serve(t, "https", answerOK)
	dns.Set("leak.test", "127.0.0.1")
	dns.Set("mapped.test", "::ffff:127.0.0.1")
	s := sender.New(sender.Config{Resolver: dns.Resolver(), RootCAs: srv.roots})
	for _, host := range []string{"127.0.0.1", "[::ffff:127.0.0.1]", "leak.test", "mapped.test"} {
		for _, scheme := range []string{"http://", "https://"} {
			assertFault(t, s, scheme+host+":"+srv.port(), sender.FaultBlocked, "KURIER_ALLOW_NETWORKS")
		}
	}
	assert.Zero(t, srv.connections.Load())
}

func TestEachDialledAddressIsJudged(t *testing.T) {
	t.Parallel()
	dns := dnstest.Start(t)
	allowed := serve(t, "http", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	var trespasses atomic.Int64
	listen(t, "127.0.0.2:"+allowed.port(), func(net.Conn) { trespasses.Add(1) })
	s, target := newSender(t, sender.Config{Resolver: dns.Resolver()}), "http://hooks.test:"+allowed.port()

	dns.Set("hooks.test", "127.0.0.1")
	assert.True(t, post(t, s, target).Delivered())
	assert.Equal(t, 1, dns.Lookups("hooks.test"), "no second answer can replace the judged one")

	dns.Set("hooks.test", "127.0.0.2")
	assertFault(t, s, target, sender.FaultBlocked, "KURIER_ALLOW_NETWORKS")

	dns.Set("hooks.test", "127.0.0.2", "127.0.0.1")
	assert.True(t, post(t, s, target).Delivered())
	assert.True(t, post(t, s, "http://app.localhost:"+allowed.port()).Delivered())
	assert.Zero(t, trespasses.Load())
}

// proxyTo is a CONNECT proxy that reaches only the test's server. It reports the targets asked for.
func proxyTo(t *testing.T, protocol string, srv *server, otherwise http.HandlerFunc) (*url.URL, <-chan string) {
	t.Helper()
	targets := make(chan string, 16)
	proxy := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
		targets <- r.Method + " " + r.RequestURI
		if r.Header.Get("Proxy-Authorization") != "Basic TEVBSzpMRUFL" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Host != srv.Listener.Addr().String() {
			otherwise(w, r)
			return
		}
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", r.Host)
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		say("HTTP/1.1 200 Connected\r\n\r\n")(near)
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	})
	u, err := sender.ParseProxy(strings.Replace(proxy.URL, "://", "://LEAK:LEAK@", 1))
	require.NoError(t, err)
	return u, targets
}

func badGateway(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func TestProxyTunnelsToTheJudgedAddress(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		dns := dnstest.Start(t)
		dns.Set("example.com", "127.0.0.1")
		dns.Set("inside.test", "127.0.0.2")
		srv := serve(t, protocol, func(_ http.ResponseWriter, r *http.Request) {
			assert.Contains(t, r.Host, "example.com:")
			assert.Empty(t, r.Header.Get("Proxy-Authorization"))
		})
		proxy, targets := proxyTo(t, strings.Replace(protocol, "h2", "http", 1), srv, badGateway)
		s := newSender(t, sender.Config{Resolver: dns.Resolver(), RootCAs: srv.roots, Proxy: proxy})

		result := post(t, s, strings.Replace(srv.URL, "127.0.0.1", "example.com", 1))
		require.True(t, result.Delivered(), result.Error)
		assert.Equal(t, "CONNECT 127.0.0.1:"+srv.port(), <-targets)

		assertFault(t, s, strings.Replace(srv.URL, "127.0.0.1", "inside.test", 1), sender.FaultBlocked, "KURIER_ALLOW_NETWORKS")
		assert.Empty(t, targets)
	})
}

func TestDeadAddressDoesNotHideALiveOne(t *testing.T) {
	t.Parallel()
	dns, srv := dnstest.Start(t), serve(t, "http", answerOK)
	dns.Set("hooks.test", "127.0.0.2", "127.0.0.3", "127.0.0.1")
	dns.Set("dead.test", "127.0.0.2", "127.0.0.3")
	send := func(host string, dead http.HandlerFunc) sender.Result {
		proxy, _ := proxyTo(t, "http", srv, dead) // It plays the dead addresses.
		s := newSender(t, sender.Config{Guard: guard("127.0.0.0/8"), Resolver: dns.Resolver(), Proxy: proxy})
		return post(t, s, "http://"+host+":"+srv.port())
	}
	assert.True(t, send("hooks.test", badGateway).Delivered())
	assert.True(t, send("hooks.test", neverAnswer).Delivered())
	assert.Contains(t, send("dead.test", badGateway).Error, "status 502")
}

func TestProxyFaultsNameTheProxy(t *testing.T) {
	t.Parallel()
	srv := serve(t, "http", answerOK)
	proxy, _ := proxyTo(t, "http", srv, badGateway)
	proxy.User = url.UserPassword("LEAK", "wrong")
	assertFault(t, newSender(t, sender.Config{Proxy: proxy}), srv.URL, sender.FaultConnection, "egress proxy did not connect to the host (status 407)")

	away := &url.URL{Scheme: "http", Host: porttest.Closed(t)}
	assertFault(t, newSender(t, sender.Config{Proxy: away}), srv.URL, sender.FaultConnection, "egress proxy could not be reached")
	assert.Zero(t, srv.connections.Load(), "nothing goes around the proxy")
}

func TestParseProxy(t *testing.T) {
	t.Parallel()
	none, err := sender.ParseProxy(" ")
	require.NoError(t, err)
	assert.Nil(t, none)
	for _, text := range []string{"proxy.test:3128", "socks5://a:hunter2@proxy.test", "http://a:hunter2@", "http://a:hunter2/@proxy.test"} {
		_, err := sender.ParseProxy(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
