package health

import (
	"time"

	"github.com/kurier/kurier/internal/delivery"
)

const (
	// PauseAfter is how long an endpoint's failures must span, with no success, for it to be paused.
	PauseAfter = 5 * 24 * time.Hour
	// An endpoint that succeeded within settleTime is failing only after failingStreak failures in a
	// row. One that fails again within settleTime of a recovery stays degraded for that long.
	settleTime    = 15 * time.Minute
	failingStreak = 3
)

// State is what an endpoint's results come to. A time is zero if there is no such moment.
type State struct {
	LastSuccessAt time.Time
	LastFailureAt time.Time
	LastFailure   delivery.Outcome
	// FailingSince is the first failure after the last success.
	FailingSince time.Time
	// RecoveredAt is the first success after the last failure that a success has followed.
	RecoveredAt time.Time

	countedSince time.Time // like FailingSince, but a resume restarts it too
	streak       int64     // failures since the last success
	relapsed     bool      // the latest run of failures began soon after a recovery
}

// LastAttemptAt returns when the latest attempt ended.
func (s State) LastAttemptAt() time.Time { return later(s.LastSuccessAt, s.LastFailureAt) }

func (s State) statusAt(now time.Time) Status {
	switch {
	case s.LastAttemptAt().IsZero():
		return NoTraffic
	case s.streak >= failingStreak, s.streak > 0 && now.Sub(s.LastSuccessAt) > settleTime:
		return Failing
	case s.streak > 0, s.relapsed && now.Sub(s.LastFailureAt) < settleTime:
		return Degraded
	default:
		return Healthy
	}
}

func (s State) overdue() bool {
	return !s.countedSince.IsZero() && s.LastFailureAt.Sub(s.countedSince) >= PauseAfter
}

// fail takes in a failure, which may be older than results taken in before.
func (s *State) fail(at, resumedAt time.Time) {
	s.LastFailureAt = later(s.LastFailureAt, at)
	if !at.After(s.LastSuccessAt) {
		if at.After(s.RecoveredAt) { // It lies among successes that came first.
			s.relapsed = s.relapsed || at.Sub(s.RecoveredAt) < settleTime
			s.RecoveredAt = s.LastSuccessAt
		}
		return
	}
	if s.streak++; s.streak == 1 {
		s.relapsed = at.Sub(s.RecoveredAt) < settleTime
	}
	s.FailingSince = earliestSet(s.FailingSince, at)
	if s.countedSince.Before(resumedAt) {
		s.countedSince = time.Time{}
	}
	if !at.Before(resumedAt) {
		s.countedSince = earliestSet(s.countedSince, at)
	}
}

// succeed takes in a success, which may be older than results taken in before. If it ends an
// outage, and not just one of a series of stumbles, it returns when that began.
func (s *State) succeed(at time.Time) (outageSince time.Time) {
	if !at.After(s.LastSuccessAt) {
		if at.After(s.LastFailureAt) && at.Before(s.RecoveredAt) {
			s.RecoveredAt = at
		}
		return time.Time{}
	}
	switch {
	case s.streak == 0, at.Before(s.FailingSince):
	case at.Before(s.LastFailureAt):
		// It splits the run of failures. The last one is the only one known to have come after it.
		s.RecoveredAt, s.FailingSince, s.streak = at, s.LastFailureAt, 1
		s.relapsed = s.LastFailureAt.Sub(at) < settleTime
		if !s.countedSince.IsZero() && s.countedSince.Before(at) {
			s.countedSince = s.LastFailureAt
		}
	default:
		if s.statusAt(at) == Failing && (!s.relapsed || at.Sub(s.FailingSince) >= settleTime) {
			outageSince = s.FailingSince
		}
		s.RecoveredAt, s.FailingSince, s.countedSince, s.streak = at, time.Time{}, time.Time{}, 0
	}
	s.LastSuccessAt = at
	return outageSince
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliestSet returns the earlier time, or b if a is zero.
func earliestSet(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
