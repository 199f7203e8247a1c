// Package porttest gives tests an address that refuses connections.
package porttest

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// Closed returns the near end of a connection: nothing listens on it, and the test holds the port.
// The port of a listener that was closed could go to another test at any moment.
func Closed(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}
