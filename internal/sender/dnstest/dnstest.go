// Package dnstest runs a DNS server on loopback whose answers a test sets.
package dnstest

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// Server answers A and AAAA queries. A name that it was not told of does not exist.
type Server struct {
	conn net.PacketConn

	mu      sync.Mutex
	records map[string]record
	lookups map[string]int
}

type record struct {
	addrs  []netip.Addr
	code   dnsmessage.RCode
	silent bool
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("start the DNS server: %v", err)
	}
	server := &Server{conn: conn, records: map[string]record{}, lookups: map[string]int{}}
	var serving sync.WaitGroup
	serving.Go(server.serve)
	t.Cleanup(func() {
		_ = conn.Close()
		serving.Wait()
	})
	return server
}

// Resolver returns a resolver that asks this server and no other.
func (s *Server) Resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", s.conn.LocalAddr().String())
	}}
}

// Set makes name resolve to the given IP addresses from now on.
func (s *Server) Set(name string, addrs ...string) {
	var r record
	for _, addr := range addrs {
		r.addrs = append(r.addrs, netip.MustParseAddr(addr))
	}
	s.put(name, r)
}

// Remove makes name not exist.
func (s *Server) Remove(name string) { s.put(name, record{code: dnsmessage.RCodeNameError}) }

// Fail answers queries for name with a server failure.
func (s *Server) Fail(name string) { s.put(name, record{code: dnsmessage.RCodeServerFailure}) }

// Ignore leaves queries for name unanswered.
func (s *Server) Ignore(name string) { s.put(name, record{silent: true}) }

// Lookups counts the A queries for name.
func (s *Server) Lookups(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lookups[canonical(name)]
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func (s *Server) put(name string, r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[canonical(name)] = r
}

func (s *Server) find(question dnsmessage.Question) record {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := canonical(question.Name.String())
	if question.Type == dnsmessage.TypeA {
		s.lookups[name]++
	}
	if r, ok := s.records[name]; ok {
		return r
	}
	return record{code: dnsmessage.RCodeNameError}
}

func (s *Server) serve() {
	packet := make([]byte, 1500)
	for {
		n, client, err := s.conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		r := s.find(query.Questions[0])
		if reply, err := r.answer(query).Pack(); err == nil && !r.silent {
			_, _ = s.conn.WriteTo(reply, client) // A lost reply is a time-out to the client.
		}
	}
}

func (r record) answer(query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true, RCode: r.code},
		Questions: query.Questions,
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
	for _, addr := range r.addrs {
		switch {
		case addr.Is4() && question.Type == dnsmessage.TypeA:
			reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
		case addr.Is6() && question.Type == dnsmessage.TypeAAAA:
			reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}})
		}
	}
	return reply
}
