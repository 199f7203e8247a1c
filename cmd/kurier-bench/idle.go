package main

import (
	"context"
	"fmt"
	"time"
)

func (b *bench) idle(ctx context.Context) error {
	return b.withKurier(ctx, workload{}, func(k *kurier) error {
		time.Sleep(b.Paced) // What the set-up left is let go.
		before := k.cpuTime()
		time.Sleep(b.Paced)
		percent, memory := 100*float64(k.cpuTime()-before)/float64(b.Paced), k.memory("VmRSS")
		report("Idle memory", fmt.Sprintf("%d MiB", memory), fmt.Sprintf("%d MiB", idleMemoryTarget), memory < idleMemoryTarget)
		report("Idle CPU", fmt.Sprintf("%.1f %%", percent), "1 %", percent < 1)
		return nil
	})
}
