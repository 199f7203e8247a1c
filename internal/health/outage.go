package health

import "time"

// Turn is the start or the end of an outage. The two alternate.
type Turn struct {
	Ended bool
	Since time.Time // the outage's first failure
}

// outage is what has been told of an endpoint's outages.
type outage struct {
	since   time.Time // zero unless one is going on
	endedAt time.Time // of the last one
}

// advance returns the turn that the state brings, or nil. An outage takes failingStreak failures in
// a row, and cannot start within settleTime of the last one, so a stumbling endpoint turns seldom.
func (o *outage) advance(s State) *Turn {
	switch {
	case o.since.IsZero() && s.streak >= failingStreak && s.LastFailureAt.Sub(o.endedAt) >= settleTime:
		o.since = s.FailingSince
		return &Turn{Since: o.since}
	case !o.since.IsZero() && s.streak == 0:
		turn := &Turn{Ended: true, Since: o.since}
		*o = outage{endedAt: s.RecoveredAt}
		return turn
	}
	return nil
}
