package receiver_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/web/receiver"
)

func newLight(work func(run int64) error) (*receiver.Light, *atomic.Int64) {
	runs := new(atomic.Int64)
	return &receiver.Light{Verifier: verifier, Logger: quiet, Handle: func(context.Context, receiver.Event) error {
		return work(runs.Add(1))
	}}, runs
}

func TestLightKeepsAnEventWhoseWorkFailed(t *testing.T) {
	t.Parallel()
	light, runs := newLight(func(run int64) error {
		switch run {
		case 1:
			return errors.New("cache away")
		case 2:
			panic("bug")
		}
		return nil
	})
	body := event("acme", "evt_1")
	assert.Equal(t, 500, deliver(light, body))
	assert.Panics(t, func() { deliver(light, body) })
	assert.Equal(t, 200, deliver(light, body))
	assert.Equal(t, 200, deliver(light, body))
	assert.EqualValues(t, 3, runs.Load())
}

func TestLightCopiesWaitForTheOutcome(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		light, runs := newLight(func(run int64) error {
			time.Sleep(time.Second) // All other copies arrive meanwhile.
			if run == 1 {
				return errors.New("cache away")
			}
			return nil
		})
		var copies sync.WaitGroup
		var acknowledged atomic.Int64
		for range 50 {
			copies.Go(func() {
				if deliver(light, event("acme", "evt_1")) == 200 {
					assert.EqualValues(t, 2, runs.Load(), "no 200 before the work is done")
					acknowledged.Add(1)
				}
			})
		}
		copies.Wait()
		assert.EqualValues(t, 49, acknowledged.Load())
	})
}

func TestLightRemembersEachOrganisationsIDsForSevenDays(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		light, runs := newLight(func(int64) error { return nil })
		deliver(light, event("a:b", "c"))
		deliver(light, event("a", "b:c"))
		time.Sleep(7*24*time.Hour - time.Second)
		deliver(light, event("a", "b:c"))
		assert.EqualValues(t, 2, runs.Load())
		time.Sleep(time.Second)
		deliver(light, event("a", "b:c"))
		assert.EqualValues(t, 3, runs.Load())
	})
}

type brokenSeen struct{}

func (brokenSeen) Contains(context.Context, string) (bool, error)   { return true, errors.New("away") }
func (brokenSeen) Add(context.Context, string, time.Duration) error { return errors.New("away") }

func TestLightWorksOnWhileItsSetIsAway(t *testing.T) {
	t.Parallel()
	light, runs := newLight(func(int64) error { return nil })
	light.Seen = brokenSeen{}
	assert.Equal(t, 200, deliver(light, event("acme", "evt_1")))
	assert.EqualValues(t, 1, runs.Load())
}

func TestMemorySeenForgetsTheOldestWhenFull(t *testing.T) {
	t.Parallel()
	seen := receiver.MemorySeen{MaxKeys: 2}
	for _, key := range []string{"a", "b", "c"} {
		require.NoError(t, seen.Add(t.Context(), key, time.Hour))
	}
	for key, want := range map[string]bool{"a": false, "b": true, "c": true} {
		got, err := seen.Contains(t.Context(), key)
		require.NoError(t, err)
		assert.Equal(t, want, got, key)
	}
}
