package dispatch

import (
	"runtime"
	"time"
)

const (
	placesPerCore = 64
	// An attempt that has lasted this long waits for its receiver, and not for the processor.
	placeTime = 5 * time.Millisecond
)

// gate bounds the attempts that compete for the processor. Started all at once, a burst would open
// a connection for each webhook and send none sooner. Waiting here also slows publishers down to
// the pace of sending, so that their events go out from memory and need not be read back.
type gate chan struct{}

func newGate() gate { return make(gate, placesPerCore*runtime.GOMAXPROCS(0)) }

// start waits for a place, and then runs the attempt in the background.
func (g gate) start(attempt func()) {
	g <- struct{}{}
	leave := func() { <-g }
	timer := time.AfterFunc(placeTime, leave)
	go func() {
		attempt()
		if timer.Stop() {
			leave()
		}
	}()
}
