//go:build faults

package faults

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestRandomFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	const pastLease = 14 * time.Second // The lease is the time-out and ten seconds.
	database := newCluster(t)
	var links [3]*pgtest.Proxy
	for i := range links {
		links[i] = pgtest.NewProxy(t, database.url())
	}
	f := newFleet(t, kuriertest.Settings{"KURIER_ATTEMPT_TIMEOUT": "2s"}, links[0].URL(), links[1].URL(), links[2].URL())
	faults := []struct {
		name  string
		cause func(victim int)
	}{
		{"kill -9", func(i int) { f.server(i).Kill(); f.start(i) }},
		{"SIGSTOP past a lease", func(i int) {
			f.server(i).Signal(syscall.SIGSTOP)
			time.Sleep(pastLease)
			f.server(i).Signal(syscall.SIGCONT)
		}},
		{"rolling restart", func(int) { f.restartEach() }},
		{"database restart", func(int) { database.stop("fast"); database.start() }},
		{"database crash", func(int) { database.stop("immediate"); database.start() }},
		{"silent connections", func(i int) { links[i].Strand(); time.Sleep(pastLease) }},
	}

	random, caused, began := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}, time.Now()
	done := f.publish(*eventCount, *eventRate)
	for !finished(done) && !t.Failed() {
		for _, next := range random.Perm(len(faults)) {
			time.Sleep(time.Second + time.Duration(random.Int64N(int64(3*time.Second))))
			if finished(done) && len(caused) == len(faults) {
				break
			}
			victim := random.IntN(len(links))
			t.Logf("%4.0f s, %d accepted: %s (%d)", time.Since(began).Seconds(), f.acceptedCount(), faults[next].name, victim)
			faults[next].cause(victim)
			caused[faults[next].name]++
		}
	}
	<-done
	t.Logf("seed %d, %s, faults: %v", *seed, time.Since(began).Round(time.Second), caused)
	got := f.verify(pgtest.Connect(t, database.url()))
	assert.Positive(t, got.exhausted)
	assert.Greater(t, got.delivered, *eventCount*9/10)
}

func TestNoDuplicatesWithoutFaultsOrWithGracefulRestarts(t *testing.T) {
	t.Parallel()
	for name, restarts := range map[string]bool{"no faults": false, "rolling restarts": true} {
		t.Run(name, func(t *testing.T) {
			address := pgtest.URL(t)
			f := newFleet(t, nil, address, address, address)
			done := f.publish(2000, 300)
			for restarts && !finished(done) {
				time.Sleep(time.Second)
				f.restartEach()
			}
			<-done
			assert.Zero(t, f.verify(pgtest.Connect(t, address)).duplicates)
		})
	}
}

func TestADeadProcessesWorkResumesWithin30Seconds(t *testing.T) {
	t.Parallel()
	const inFlight = 5
	settings := kuriertest.OnDatabase(pgtest.URL(t))
	survivor, receiver := kuriertest.Serve(t, settings), apptest.NewReceiver(t, http.StatusOK)
	survivor.AddOrg(t, "acme")
	survivor.AddEndpoint(t, "acme", receiver.URL)
	victims := map[syscall.Signal]*kuriertest.Server{
		syscall.SIGKILL: kuriertest.Serve(t, settings), syscall.SIGSTOP: kuriertest.Serve(t, settings),
	}
	defer victims[syscall.SIGSTOP].Signal(syscall.SIGCONT)
	receiver.Hold()
	for signal, victim := range victims {
		for i := range inFlight {
			require.NoError(t, victim.Publish("acme", strconv.Itoa(100*int(signal)+i)))
		}
	}
	receiver.Await(t, 2*inFlight)
	receiver.Answer(http.StatusOK)
	for signal, victim := range victims {
		victim.Signal(signal)
	}
	died := time.Now()
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		assert.Len(c, survivor.Deliveries(c, "acme", "status=delivered"), 2*inFlight)
	})
	t.Logf("resumed after %s", time.Since(died).Round(100*time.Millisecond))
	assert.Less(t, time.Since(died), 30*time.Second)

	// The thawed process reports time-outs, which enter the history and undo nothing.
	victims[syscall.SIGSTOP].Signal(syscall.SIGCONT)
	victims[syscall.SIGSTOP].Stop()
	assert.Len(t, survivor.Deliveries(t, "acme", "status=delivered"), 2*inFlight)
	assert.Len(t, receiver.Got(), 4*inFlight)
}
