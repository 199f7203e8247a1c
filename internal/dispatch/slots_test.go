package dispatch

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/sender"
)

var (
	noon     = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	answered = delivery.Outcome{StatusCode: 200}
	timedOut = delivery.Outcome{Fault: sender.FaultTimeout}
)

func fill(s *slots, ref endpoint.Ref) (taken int) {
	for s.reserve(ref, 1, noon) {
		taken++
	}
	return taken
}

func finish(s *slots, ref endpoint.Ref, count int, outcome delivery.Outcome) {
	for range count {
		s.release(delivery.Lease{Key: delivery.Key{Org: ref.Org, ID: delivery.ID{Endpoint: ref.Endpoint}}, Weight: 1}, outcome, noon)
	}
}

func TestWindowGrowsAndHalves(t *testing.T) {
	s, ref := newSlots(), endpoint.Ref{Org: "acme", Endpoint: 1}
	for _, window := range []int{8, 16, 32, 64, 128, 128} {
		require.Equal(t, window, fill(s, ref))
		finish(s, ref, window, answered)
	}
	for _, window := range []int{128, 64, 32, 16, 8, 8} {
		require.Equal(t, window, fill(s, ref))
		finish(s, ref, 1, timedOut)
		finish(s, ref, window-1, delivery.Outcome{})
	}
}

func TestRoomIsKeptForIdleEndpoints(t *testing.T) {
	s := newSlots()
	for i := range 400 {
		ref := endpoint.Ref{Org: fmt.Sprint("org", i/50), Endpoint: endpoint.ID(i)}
		s.line(ref).window = maxWindow
		assert.Positive(t, fill(s, ref))
	}
	assert.LessOrEqual(t, s.taken, processSlots)
	assert.LessOrEqual(t, s.orgTaken["org0"], orgSlots)
}

func TestLanesShareTheWindow(t *testing.T) {
	s, ref := newSlots(), endpoint.Ref{Org: "acme", Endpoint: 1}
	s.wake(delivery.Backlog{Ref: ref, Lane: delivery.BacklogLane, Due: noon})
	s.wake(delivery.Backlog{Ref: ref, Lane: delivery.FreshLane, Due: noon})
	assert.False(t, s.reserve(ref, 1, noon), "a new event does not pass older ones")
	wants, _ := s.wants(noon)
	require.Len(t, wants, 2)
	assert.Equal(t, []int{6, 2}, []int{wants[delivery.FreshLane].Slots, wants[delivery.BacklogLane].Slots})

	s.trade(wants, nil)
	s.wake(delivery.Backlog{Ref: ref, Lane: delivery.BacklogLane, Due: noon.Add(time.Minute)})
	wants, next := s.wants(noon)
	assert.Empty(t, wants)
	assert.Equal(t, noon.Add(time.Minute), next)
	assert.Equal(t, minWindow, fill(s, ref))
}
