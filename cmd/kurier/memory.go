package main

import (
	"os"
	"runtime/debug"
)

const (
	// Little of the heap lives long, so with Go's default the collector would run many times a second.
	gcPercent = 400
	// Near this size it runs more often again.
	softMemoryLimit = 144 << 20
)

// tuneCollector trades a little memory for speed, unless the operator has tuned the runtime.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(gcPercent)
		debug.SetMemoryLimit(softMemoryLimit)
	}
}
