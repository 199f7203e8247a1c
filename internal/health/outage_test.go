package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStumblingEndpointTurnsSeldom(t *testing.T) {
	t.Parallel()
	var (
		state State
		told  outage
		turns []Turn
	)
	start := time.Date(2027, time.January, 2, 10, 0, 0, 0, time.UTC)
	minute := func(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }
	// One result a minute: a stumble, an outage, stumbles soon after it, and an outage that lasts.
	for i, result := range "--+----+---+---+----------+" {
		if result == '+' {
			state.succeed(minute(i))
		} else {
			state.fail(minute(i), time.Time{})
		}
		if turn := told.advance(state); turn != nil {
			turns = append(turns, *turn)
		}
	}
	assert.Equal(t, []Turn{{Since: minute(3)}, {Since: minute(3), Ended: true}, {Since: minute(16)}, {Since: minute(16), Ended: true}}, turns)
}
