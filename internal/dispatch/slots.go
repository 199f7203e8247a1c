package dispatch

import (
	"sync"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/periodic"
)

// An attempt takes one slot, and one more for each 32 KiB of its payload.
const (
	minWindow    = 8
	maxWindow    = 128
	orgSlots     = 1024
	processSlots = 3072
	// One claim reserves slots before it knows whether rows will fill them, so it takes only some.
	claimSlots = 1024
	claimLines = 256
	// An endpoint that was idle for this long starts again with the smallest window.
	forgetAfter = 5 * time.Minute
)

// line is what this process knows of one endpoint's work.
type line struct {
	endpoint.Ref
	window int
	taken  [delivery.Lanes]int
	// due is when each lane's first row falls due, or zero if none is known.
	due    [delivery.Lanes]time.Time
	usedAt time.Time
}

func (l *line) inFlight() int { return l.taken[delivery.FreshLane] + l.taken[delivery.BacklogLane] }

func (l *line) isDue(lane delivery.Lane, now time.Time) bool {
	return !l.due[lane].IsZero() && !l.due[lane].After(now)
}

// share returns how many more slots of a shared pool the line may take. Only half of a pool serves
// large windows, and its last sixth is kept for endpoints with nothing in flight, so endpoints that
// hang cannot shut out the others.
func (l *line) share(taken, size int) int {
	return max(size/2-taken, min(minWindow-l.inFlight(), size*5/6-taken), min(1-l.inFlight(), size-taken))
}

// slots decides which endpoint may send how much, and when to look at the queue.
type slots struct {
	mu       sync.Mutex
	lines    map[endpoint.Ref]*line
	waiting  map[endpoint.Ref]*line // those with a due time
	orgTaken map[string]int
	taken    int
	closed   bool

	nextLook time.Time // when the claimer will look by itself; zero if it will not
	look     periodic.Signal
	drained  periodic.Signal
}

func newSlots() *slots {
	return &slots{
		lines: map[endpoint.Ref]*line{}, waiting: map[endpoint.Ref]*line{}, orgTaken: map[string]int{},
		look: periodic.NewSignal(), drained: periodic.NewSignal(),
	}
}

func (s *slots) line(ref endpoint.Ref) *line {
	l := s.lines[ref]
	if l == nil {
		l = &line{Ref: ref, window: minWindow}
		s.lines[ref] = l
	}
	return l
}

// free returns how many slots a lane may take. The backlog leaves a quarter of the window to fresh
// events, and they leave it a quarter while it waits.
func (s *slots) free(l *line, lane delivery.Lane, now time.Time) int {
	free := min(l.window-l.inFlight(), l.share(s.orgTaken[l.Org], orgSlots), l.share(s.taken, processSlots))
	if lane == delivery.BacklogLane || l.isDue(delivery.BacklogLane, now) {
		free = min(free, l.window*3/4-l.taken[lane])
	}
	return free
}

// take takes slots or, with a negative count, frees them.
func (s *slots) take(l *line, lane delivery.Lane, count int) {
	l.taken[lane] += count
	s.taken += count
	if s.orgTaken[l.Org] += count; s.orgTaken[l.Org] == 0 {
		delete(s.orgTaken, l.Org)
	}
	if s.closed && s.taken == 0 {
		s.drained.Raise()
	}
}

// reserve takes slots for a new event, unless older ones wait for the same endpoint.
func (s *slots) reserve(ref endpoint.Ref, weight int, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.line(ref)
	if s.closed || l.isDue(delivery.FreshLane, now) || s.free(l, delivery.FreshLane, now) <= 0 {
		return false
	}
	s.take(l, delivery.FreshLane, weight)
	return true
}

// release frees a lease's slots. The window grows with each answer and halves on a time-out.
func (s *slots) release(lease delivery.Lease, outcome delivery.Outcome, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.line(lease.EndpointRef())
	poolWasTight := s.taken >= processSlots/2 || s.orgTaken[l.Org] >= orgSlots/2
	s.take(l, lease.Lane, -lease.Weight)
	l.usedAt = now
	switch {
	case outcome.StatusCode != 0:
		l.window = min(l.window+1, maxWindow)
	case outcome.Class() == delivery.ClassTimeout:
		l.window = max(l.window/2, minWindow)
	}
	if poolWasTight || l.isDue(delivery.FreshLane, now) || l.isDue(delivery.BacklogLane, now) {
		s.look.Raise()
	}
}

// wake notes that a lane has a row due at a time.
func (s *slots) wake(backlog delivery.Backlog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.line(backlog.Ref)
	if known := l.due[backlog.Lane]; !known.IsZero() && !known.After(backlog.Due) {
		return
	}
	l.due[backlog.Lane], s.waiting[l.Ref] = backlog.Due, l
	if s.nextLook.IsZero() || backlog.Due.Before(s.nextLook) {
		s.look.Raise()
	}
}

// wants reserves slots for the lanes that are due, and forgets their due times, which the claim
// reports anew. It also returns when to look again, or zero if only a signal is a reason to.
func (s *slots) wants(now time.Time) (wants []delivery.Want, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ready []*line
	for ref, l := range s.waiting { // A map's random order gives every line its turn.
		if l.due == [delivery.Lanes]time.Time{} {
			delete(s.waiting, ref)
		}
		isReady := false
		for lane, due := range l.due {
			if due.After(now) && (next.IsZero() || due.Before(next)) {
				next = due
			}
			isReady = isReady || (l.isDue(delivery.Lane(lane), now) && s.free(l, delivery.Lane(lane), now) > 0)
		}
		if isReady && len(ready) < claimLines {
			ready = append(ready, l)
		}
	}
	for _, l := range ready {
		for lane := range delivery.Lanes {
			if count := min(s.free(l, lane, now), claimSlots/len(ready)); l.isDue(lane, now) && count > 0 {
				wants = append(wants, delivery.Want{Backlog: delivery.Backlog{Ref: l.Ref, Lane: lane, Due: l.due[lane]}, Slots: count})
				s.take(l, lane, count)
				l.due[lane] = time.Time{}
			}
		}
	}
	s.nextLook = next
	return wants, next
}

// trade swaps the slots that wants reserved for those that the leases need.
func (s *slots) trade(wants []delivery.Want, leases []delivery.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range leases {
		s.take(s.line(lease.EndpointRef()), lease.Lane, lease.Weight)
	}
	for _, want := range wants {
		s.take(s.line(want.Ref), want.Lane, -want.Slots)
	}
}

// forgetIdle keeps memory from following the number of endpoints that were ever used.
func (s *slots) forgetIdle(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, l := range s.lines {
		if l.inFlight() == 0 && s.waiting[ref] == nil && now.Sub(l.usedAt) > forgetAfter {
			delete(s.lines, ref)
		}
	}
}

// drain refuses new reservations, and returns once all slots are free.
func (s *slots) drain() {
	s.mu.Lock()
	s.closed = true
	busy := s.taken > 0
	s.mu.Unlock()
	if busy {
		<-s.drained
	}
}
