package dispatch

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAttemptsThatHangGiveUpTheirPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, answer, began := make(gate, 2), make(chan struct{}), time.Now()
		var running atomic.Int32
		for range 5 {
			g.start(func() { running.Add(1); <-answer })
		}
		synctest.Wait()
		assert.EqualValues(t, 5, running.Load())
		assert.Equal(t, 2*placeTime, time.Since(began), "two at a time")

		close(answer)
		synctest.Wait()
		assert.Empty(t, g, "each place is left once")
	})
}

func TestPromptAttemptsWaitForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := make(gate, 2), time.Now()
		for range 100 {
			g.start(func() {})
		}
		assert.Zero(t, time.Since(began))
	})
}
