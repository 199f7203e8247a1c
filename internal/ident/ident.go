// Package ident makes Kurier's IDs and checks those that callers choose.
//
// A generated ID is a positive 64-bit number: the microsecond of its making, then 11 random bits.
// So IDs sort by time, and a range of times is a range of IDs. Two processes can, very rarely, make
// the same one; a unique index catches that.
package ident

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kurier/kurier/internal/problem"
)

const (
	randomBits = 11
	maxMicros  = 1<<(63-randomBits) - 1
	// TextLength is the length of an ID's text without a prefix.
	TextLength = 13
)

// ID is a generated ID. Features give it a type of their own, whose text has a prefix such as "ep_".
type ID int64

// Sequence makes rising IDs. Its zero value is ready, and safe for concurrent use.
type Sequence struct{ last atomic.Int64 }

// Next returns an ID for the time now, above all that the sequence has made.
func (s *Sequence) Next(now time.Time) ID {
	for {
		last := s.last.Load()
		next := max(last+1, int64(Floor(now))|rand.Int64N(1<<randomBits)) //nolint:gosec // An ID is no secret.
		if s.last.CompareAndSwap(last, next) {
			return ID(next)
		}
	}
}

// Floor returns the lowest ID of the time t.
func Floor(t time.Time) ID { return ID(min(max(t.UnixMicro(), 0), maxMicros) << randomBits) }

// Time returns when the ID was made.
func (id ID) Time() time.Time { return time.UnixMicro(int64(id) >> randomBits).UTC() }

// Text returns the ID behind the prefix, in base 32.
func (id ID) Text(prefix string) string {
	digits := strconv.FormatInt(int64(id), 32)
	return prefix + strings.Repeat("0", TextLength-len(digits)) + digits
}

// Parse reverses [ID.Text], in any letter case.
func Parse(prefix, text string) (ID, bool) {
	digits, found := strings.CutPrefix(strings.ToLower(text), prefix)
	id, err := strconv.ParseUint(digits, 32, 63)
	if !found || err != nil || len(digits) != TextLength {
		return 0, false
	}
	return ID(id), true
}

// Valid reports whether a caller may choose text as the ID of an organisation, event or request.
func Valid(text string) bool { return IsName(text, "_:-") }

// IsName reports whether text is 1 to 128 ASCII letters, digits and the given signs.
func IsName(text, signs string) bool {
	isOther := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(signs, r)
	}
	return text != "" && len(text) <= 128 && !strings.ContainsFunc(text, isOther)
}

// Check returns a problem with the field unless text is [Valid].
func Check(field, text string) error {
	if !Valid(text) {
		return problem.Field(field, "problem.bad_id")
	}
	return nil
}
