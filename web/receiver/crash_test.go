package receiver_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/web/receiver"
)

const workerURL, workerTimeout = "RECEIVER_TEST_WORKER_URL", "RECEIVER_TEST_WORKER_TIMEOUT"

func TestKilledWorkerLeavesOneEffect(t *testing.T) {
	t.Parallel()
	if url := os.Getenv(workerURL); url != "" {
		hangInMidJob(t, url)
		return
	}
	i := integrate(t, 1, receiver.InboxConfig{})
	i.routes.Handle("/", i)
	id := i.kurier.Publish(t, "acme")
	i.kurier.Await(t, "acme", id, delivery.Delivered, 1)

	killWorkerInMidJob(t, i.customer)
	require.Empty(t, i.effects())
	i.runUntil(unfinished)
	assert.Equal(t, []string{"acme/" + id}, i.effects())
}

func TestAnEventThatKillsItsWorkerIsGivenUp(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{Retries: []time.Duration{}})
	c.receive(event("acme", "evt_1"))
	killWorkerInMidJob(t, c)
	c.runUntil(unfinished)
	assert.Equal(t, []string{"evt_1: 1, the worker stopped during the last attempt"},
		c.list(`SELECT format('%s: %s, %s', event_id, attempts, last_error) FROM kurier_inbox WHERE state = 'gave_up'`))
	assert.Empty(t, c.effects())
}

// A frozen worker keeps its connection open, as does one whose machine is gone.
func TestFrozenWorkerLeavesOneEffect(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{})
	c.receive(event("acme", "evt_1"))
	require.NoError(t, startWorker(t, c, 3*time.Second).Process.Signal(syscall.SIGSTOP))
	c.runUntil(unfinished)
	assert.Equal(t, []string{"acme/evt_1"}, c.effects())
}

// killWorkerInMidJob also lets the worker's lease run out.
func killWorkerInMidJob(t *testing.T, c *customer) {
	t.Helper()
	worker := startWorker(t, c, time.Minute)
	require.NoError(t, worker.Process.Kill())
	require.Error(t, worker.Wait())
	c.pass("1 minute")
}

// startWorker returns a process that has written its effect and not committed it.
func startWorker(t *testing.T, c *customer, timeout time.Duration) *exec.Cmd {
	t.Helper()
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKilledWorkerLeavesOneEffect$")
	worker.Env = append(os.Environ(), workerURL+"="+c.url, workerTimeout+"="+timeout.String())
	_, err := worker.StdinPipe()
	require.NoError(t, err)
	output, err := worker.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, worker.Start())
	t.Cleanup(func() { _ = worker.Wait() }) // The test's context has killed it.
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "in mid-job: <nil>\n", line)
	return worker
}

// hangInMidJob is the worker process.
func hangInMidJob(t *testing.T, url string) {
	t.Helper()
	timeout, err := time.ParseDuration(os.Getenv(workerTimeout))
	require.NoError(t, err)
	connect(t, url, receiver.InboxConfig{Timeout: timeout, Handle: func(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
		fmt.Println("in mid-job:", recordEffect(ctx, tx, job))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return errors.New("the parent has gone")
	}}).drain()
}
