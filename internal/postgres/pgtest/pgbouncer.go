package pgtest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pgBouncerSettings = `[databases]
* = host=127.0.0.1 port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
max_client_conn = 500
`

// PgBouncer runs PgBouncer in transaction mode, with three server connections, in front of the database
// at address, and returns the address to use instead. A test that calls it goes behind the build tag "faults".
func PgBouncer(t testing.TB, address string) string {
	t.Helper()
	// PgBouncer does not run as root, and no other user can reach the server's socket.
	target, err := url.Parse(NewProxy(t, address).URL())
	require.NoError(t, err)
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	listen := free.Addr().(*net.TCPAddr)
	settings := fmt.Sprintf(pgBouncerSettings, target.Port(), target.User.Username(), listen.Port)
	if os.Geteuid() == 0 {
		settings += "user = nobody\n"
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))

	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // Debian's, outside a normal user's PATH
	}
	require.NoError(t, free.Close())
	cmd := exec.CommandContext(context.Background(), program, file)
	require.NoError(t, cmd.Start(), "install PgBouncer")
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait() // It was killed.
	})
	require.Eventually(t, func() bool {
		conn, err := net.DialTCP("tcp", nil, listen)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "PgBouncer did not start")
	target.Host = listen.String()
	return target.String()
}
