//go:build faults

package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// refusedWithin lies between a write's five seconds and the ten after which the driver gives up.
const refusedWithin = 9 * time.Second

// assertUnavailable publishes in all three ways at once, always with the same IDs.
func assertUnavailable(t *testing.T, to caller, org string) {
	t.Helper()
	var calls sync.WaitGroup
	for route, body := range map[string]object{
		"POST /events":              draft("refused"),
		"POST /events/batch":        {"events": []object{draft("refused-in-batch")}},
		"PUT /kyc/requests/refused": {"status": "approved"},
	} {
		calls.Go(func() {
			method, path, _ := strings.Cut(route, " ")
			answer := to.call(method, "/orgs/"+org+path, body)
			assert.Equal(t, http.StatusServiceUnavailable, answer.status, "%s of %s: %s", route, org, answer.body)
			assert.NotEmpty(t, answer.header.Get("Retry-After"), route)
			assert.Less(t, answer.took, refusedWithin, "%s of %s", route, org)
		})
	}
	calls.Wait()
}

func assertDelivers(t *testing.T, server *kuriertest.Server, org, id string) {
	t.Helper()
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, server.Publish(org, id))
		assert.Len(c, server.Deliveries(c, org, "status=delivered&event_id="+id), 1)
	})
}

func TestWithTheDatabaseAwayPublishingIsRefusedAndThenRecovers(t *testing.T) {
	t.Parallel()
	database := newCluster(t)
	link, receiver := pgtest.NewProxy(t, database.url()), apptest.NewReceiver(t, http.StatusOK)
	server := kuriertest.Serve(t, kuriertest.OnDatabase(link.URL()))
	server.AddOrg(t, "cached")
	server.AddEndpoint(t, "cached", receiver.URL)
	var stored struct{ Key string }
	server.Must(t, http.MethodPost, "/orgs/cached/keys", object{"name": "not cached"}, &stored)
	// fillPool leaves many idle connections behind, each of which can then be found dead.
	fillPool := func() {
		var calls sync.WaitGroup
		for range 64 {
			calls.Go(func() {
				assert.True(t, callerOf(server).call(http.MethodGet, "/orgs/cached/deliveries", nil).accepted())
			})
		}
		calls.Wait()
	}

	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"stopped", func() { database.stop("fast") }, database.start},
		{"silent", link.Silence, func() { link.Strand(); link.Restore() }},
	} {
		server.AddOrg(t, outage.name)
		assertDelivers(t, server, "cached", "before-"+outage.name)
		fillPool()
		outage.begin()
		var calls sync.WaitGroup
		calls.Go(func() { assertUnavailable(t, callerOf(server), "cached") })
		calls.Go(func() { assertUnavailable(t, callerOf(server), outage.name) })
		calls.Go(func() {
			assertUnavailable(t, caller{url: server.URL, key: stored.Key, patience: kuriertest.Patience}, "cached")
		})
		calls.Wait()
		outage.end()
		ended := time.Now()
		assertDelivers(t, server, "cached", "after-"+outage.name)
		t.Logf("%s: delivering again after %s", outage.name, time.Since(ended).Round(100*time.Millisecond))
	}
}

func TestThePrivateDatabaseComesBackAfterAKill(t *testing.T) {
	t.Parallel()
	dir, receiver := reachableDir(t), apptest.NewReceiver(t, http.StatusOK)
	server := kuriertest.Serve(t, kuriertest.Settings{
		"KURIER_DATA_DIR": dir, "KURIER_PLATFORM_KEY": kuriertest.PlatformKey, "KURIER_ALLOW_NETWORKS": "127.0.0.0/8",
	})
	server.AddOrg(t, "acme")
	server.AddEndpoint(t, "acme", receiver.URL)
	for kills := range 2 {
		assertDelivers(t, server, "acme", fmt.Sprint("before-", kills))
		pidFile, err := os.ReadFile(filepath.Join(dir, "postgres", "cluster", "data", "postmaster.pid"))
		require.NoError(t, err)
		pid, err := strconv.Atoi(strings.Fields(string(pidFile))[0])
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		kuriertest.Eventually(t, func(c *assert.CollectT) { assert.Error(c, syscall.Kill(pid, 0)) })
		assertDelivers(t, server, "acme", fmt.Sprint("after-", kills))
	}
	assert.Len(t, server.Deliveries(t, "acme", ""), 4)
	server.Stop()
}

func TestMailOutlastsItsServersTrouble(t *testing.T) {
	t.Parallel()
	owners := []string{"ada@acme.example", "gone@acme.example", "zoe@acme.example"}
	mails := mailtest.Start(t)
	mails.Greylist()
	mails.SetRefused(owners[1], true)
	port, open := closedPort(t)
	address := pgtest.URL(t)
	settings := kuriertest.OnDatabase(address).With(kuriertest.Settings{
		"KURIER_SMTP_URL": fmt.Sprint("smtp://127.0.0.1:", port), "KURIER_RETRY_SCHEDULE": "10ms",
	})
	server := kuriertest.Serve(t, settings)
	server.Must(t, http.MethodPost, "/orgs", object{"id": "acme", "name": "Acme", "owner_email": owners[0]}, nil)
	for _, owner := range owners[1:] {
		output, code := kuriertest.Run(t, settings, apptest.Password, "user", "add", "--email", owner, "--role", "owner", "--org", "acme", "--password-stdin")
		require.Zero(t, code, output)
	}
	server.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusBadGateway).URL)
	require.NoError(t, server.Publish("acme", "doomed"))
	db := pgtest.Connect(t, address)
	awaitUnsent := func(count int, cause string) {
		kuriertest.Eventually(t, func(c *assert.CollectT) {
			var errors []string
			require.NoError(c, db.Select(&errors, `SELECT last_error FROM kurier.mails WHERE kind = 'exhausted' AND sent_at IS NULL`))
			require.Len(c, errors, count)
			assert.Contains(c, strings.Join(errors, "\n"), cause)
		})
	}
	awaitUnsent(len(owners), "connection refused")

	open(mails.URL())
	awaitUnsent(1, "550")
	mails.SetRefused(owners[1], false)
	kuriertest.Eventually(t, func(c *assert.CollectT) { // A refused mail would rest for minutes.
		db.MustExec(`UPDATE kurier.mails SET due_at = 'epoch' WHERE sent_at IS NULL AND NOT leased`)
		var told []string
		for _, message := range mails.WaitFor(t, 0, func(m inbox.Message) bool { return len(m.Attachments) > 0 }) {
			assert.Contains(c, message.Text, "doomed")
			told = append(told, message.To)
		}
		assert.ElementsMatch(c, owners, told)
	})
}

// closedPort holds a port that refuses connections, until open makes it forward them to a URL's host.
func closedPort(t *testing.T) (port int, open func(to string)) {
	t.Helper()
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)
	file := os.NewFile(uintptr(socket), "closed port")
	t.Cleanup(func() { _ = file.Close() })
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return bound.(*syscall.SockaddrInet4).Port, func(to string) {
		target, err := url.Parse(to)
		require.NoError(t, err)
		require.NoError(t, syscall.Listen(socket, 16))
		listener, err := net.FileListener(file)
		require.NoError(t, err)
		serveConns(t, listener, func(client net.Conn) {
			if server, err := net.Dial("tcp", target.Host); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				_, _ = io.Copy(client, server)
			}
		})
	}
}

func serveConns(t *testing.T, listener net.Listener, serve func(net.Conn)) {
	t.Helper()
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
}
