// Package retry decides how long a delivery waits after a failed attempt.
package retry

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"
)

const (
	minWait  = time.Millisecond
	maxWait  = 30 * 24 * time.Hour
	maxWaits = 50
)

// Schedule lists the waits between attempts. It allows one attempt more than it has waits.
type Schedule []time.Duration

// Default makes six attempts in about 25 hours.
var Default = Schedule{5 * time.Second, 30 * time.Second, 5 * time.Minute, time.Hour, 24 * time.Hour}

// Wait returns the pause after the given failed attempt, counted from 1: the scheduled wait with
// ±10 % of jitter, but no less than retryAfter. It returns false if that attempt was the last.
func (s Schedule) Wait(failedAttempt int, retryAfter time.Duration) (wait time.Duration, ok bool) {
	index := max(failedAttempt, 1) - 1
	if index >= len(s) {
		return 0, false
	}
	spread := s[index] / 10
	wait = s[index] - spread + rand.N(2*spread+1) //nolint:gosec // Jitter is no secret.
	return max(wait, min(retryAfter, MaxRetryAfter)), true
}

var spaceBeforeUnit = regexp.MustCompile(`(\d)\s+(\pL)`)

// UnmarshalText reads Go durations separated by commas, such as "5s, 30s, 5m".
func (s *Schedule) UnmarshalText(text []byte) error {
	var waits Schedule
	for item := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ';' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		wait, err := time.ParseDuration(spaceBeforeUnit.ReplaceAllString(strings.ToLower(item), "$1$2"))
		if err != nil {
			return fmt.Errorf("%q is not a duration: use the units ms, s, m and h, and commas between waits, as in %s", item, Default)
		}
		if wait < minWait || wait > maxWait {
			return fmt.Errorf("the wait %q is not between %s and %s", item, compact(minWait), compact(maxWait))
		}
		waits = append(waits, wait)
	}
	switch {
	case len(waits) == 0:
		return errors.New("a schedule needs at least one wait, as in " + Default.String())
	case len(waits) > maxWaits:
		return fmt.Errorf("a schedule has at most %d waits, not %d", maxWaits, len(waits))
	}
	*s = waits
	return nil
}

// String returns the form that [Schedule.UnmarshalText] reads.
func (s Schedule) String() string {
	waits := make([]string, len(s))
	for i, wait := range s {
		waits[i] = compact(wait)
	}
	return strings.Join(waits, ",")
}

// compact writes "1h" for "1h0m0s".
func compact(d time.Duration) string {
	text := d.String()
	if d%time.Minute == 0 && d != 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
