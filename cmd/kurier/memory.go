package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/kurier/kurier/internal/periodic"
)

const (
	// Little of the heap lives long, so with Go's default the collector would run many times a second.
	gcPercent = 400
	// Near this size it runs more often again.
	softMemoryLimit = 128 << 20
	// A process that allocates less than quietBytes in quietTime is idle.
	quietTime  = 3 * time.Second
	quietBytes = 3 << 20
)

// tuneCollector trades memory for speed while the process is busy, unless the operator has tuned the runtime.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(softMemoryLimit)
	go returnMemoryWhenIdle(ctx)
}

func returnMemoryWhenIdle(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for atLastLook, atLastTrim := uint64(0), uint64(0); ctx.Err() == nil; periodic.Sleep(ctx, quietTime) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-atLastLook < quietBytes && now-atLastTrim > quietBytes {
			debug.FreeOSMemory()
			atLastTrim = now
		}
		atLastLook = now
	}
}
