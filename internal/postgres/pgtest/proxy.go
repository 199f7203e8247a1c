package pgtest

import (
	"context"
	"net"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

type proxyState int

const (
	forwarding proxyState = iota
	silent
	cut
)

// Proxy is a loopback TCP port in front of a test's database, on which the network can fail.
type Proxy struct {
	url    string
	socket string

	mu      sync.Mutex
	changed *sync.Cond
	state   proxyState
	conns   map[net.Conn]bool // true once stranded
}

// NewProxy forwards to the database at address, which [URL] or [MigratedURL] made, until the test ends.
func NewProxy(t testing.TB, address string) *Proxy {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	query := target.Query()
	p := &Proxy{
		url:    "postgres://" + query.Get("user") + "@" + listener.Addr().String() + target.Path,
		socket: filepath.Join(query.Get("host"), ".s.PGSQL."+query.Get("port")),
		conns:  map[net.Conn]bool{},
	}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// URL returns the database's address by way of the proxy.
func (p *Proxy) URL() string { return p.url }

// Silence holds back all bytes and hang-ups, on old and new connections, as a broken network does.
func (p *Proxy) Silence() { p.set(silent) }

// Strand silences the present connections for good and lets new ones pass, as a firewall does that has lost its state.
func (p *Proxy) Strand() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		p.conns[conn] = true
	}
}

// Cut closes all connections and each new one, as a stopped server does.
func (p *Proxy) Cut() { p.set(cut) }

// Restore forwards again, starting with what Silence held back.
func (p *Proxy) Restore() { p.set(forwarding) }

func (p *Proxy) set(state proxyState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	if state == cut {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
	p.changed.Broadcast()
}

func (p *Proxy) serve(client net.Conn) {
	defer p.track(client)()
	if !p.passes(client) {
		return
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "unix", p.socket)
	if err != nil {
		return
	}
	defer p.track(server)()
	go p.forward(server, client)
	p.forward(client, server)
}

// track puts conn within Cut's reach until the returned function closes it.
func (p *Proxy) track(conn net.Conn) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = false
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, conn)
		_ = conn.Close()
	}
}

func (p *Proxy) forward(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !p.passes(from) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// passes waits out a silence, and reports whether a connection's bytes may go through.
func (p *Proxy) passes(from net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.state == silent || (p.state == forwarding && p.conns[from]) {
		p.changed.Wait()
	}
	return p.state == forwarding
}
