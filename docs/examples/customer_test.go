package examples_test

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// customer is the organisation "acme" on a real Kurier that makes two attempts, an hour apart.
// Its endpoint leads to a recorder until an example takes over.
type customer struct {
	*apptest.Server
	t        *testing.T
	recorder *apptest.Receiver
	endpoint *endpoint.Endpoint
	db       *sql.DB
	env      []string
}

func newCustomer(t *testing.T, status int, options ...apptest.Option) *customer {
	t.Helper()
	c := &customer{t: t}
	c.Server, c.recorder, c.endpoint = apptest.Acme(t, status, append(options, apptest.Schedule(time.Hour))...)
	_, key, err := c.Accounts.CreateKey(t.Context(), account.CommandLine, "acme", "examples", nil)
	require.NoError(t, err)
	database := pgtest.URL(t)
	c.db, err = sql.Open("postgres", database)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.db.Close() })
	c.exec(read(t, "schema.sql"))
	c.env = []string{"DATABASE_URL=" + database, "KURIER_URL=" + c.URL, "ORG=acme", "API_KEY=" + key, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"}
	return c
}

func (c *customer) exec(statement string) {
	c.t.Helper()
	_, err := c.db.ExecContext(c.t.Context(), statement)
	require.NoError(c.t, err)
}

// awaitList waits until a query of one column gives the values.
func (c *customer) awaitList(query string, want ...string) {
	c.t.Helper()
	apptest.Eventually(c.t, func(collect *assert.CollectT) {
		var got []string
		require.NoError(collect, c.db.QueryRow("SELECT ARRAY("+query+")::text[]").Scan(pq.Array(&got)))
		assert.ElementsMatch(collect, want, got)
	})
}

const statuses = `SELECT concat_ws(' ', id, status, version) FROM kyc_requests`

func (c *customer) command(program []string) *exec.Cmd {
	command := exec.CommandContext(c.t.Context(), program[0], program[1:]...)
	command.Env = append(append(os.Environ(), c.env...), "WEBHOOK_SECRET="+string(c.endpoint.Secret()))
	return command
}

// serve starts an example with the endpoint's secret, and points the endpoint at it.
func (c *customer) serve(program ...string) (url string, output func() string) {
	c.t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	address := free.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	log, err := os.Create(filepath.Join(c.t.TempDir(), "output"))
	require.NoError(c.t, err)
	defer log.Close()
	output = func() string { return read(c.t, log.Name()) }

	server := c.command(program)
	server.Env = append(server.Env, "PORT="+port, "KURIER_LISTEN_ADDRESS="+address)
	server.Stdout, server.Stderr = log, log
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A script's children must end with it.
	server.Cancel = func() error { return syscall.Kill(-server.Process.Pid, syscall.SIGKILL) }
	require.NoError(c.t, free.Close())
	require.NoError(c.t, server.Start())
	c.t.Cleanup(func() {
		if _ = server.Wait(); c.t.Failed() {
			c.t.Logf("output of %s:\n%s", program, output())
		}
	})
	apptest.Eventually(c.t, func(collect *assert.CollectT) {
		connection, err := net.Dial("tcp", address)
		require.NoError(collect, err)
		_ = connection.Close()
	})
	url = "http://" + address + "/webhooks"
	c.ChangeEndpoint(c.t, c.endpoint, endpoint.Change{URL: &url})
	return url, output
}

func buildGo(t *testing.T, dir string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "example")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
