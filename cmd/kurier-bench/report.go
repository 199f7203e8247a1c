package main

import (
	"fmt"
	"time"
)

// The most memory that Kurier may use, in MiB.
const (
	idleMemoryTarget = 40
	peakMemoryTarget = 200
)

// report prints a measurement beside its target.
func report(work, measured, target string, met bool) {
	verdict := map[bool]string{true: "met", false: "MISSED"}[met]
	fmt.Printf("%-44s %-66s %s: %s\n", work, measured, target, verdict)
}

// note prints a measurement that has no target.
func note(work, measured string) { fmt.Printf("%-44s %s\n", work, measured) }

func reportShare(work string, rate, base float64, baseName string, targetPercent float64) {
	share := 100 * rate / base
	report(work, fmt.Sprintf("%.0f/s, %.0f %% of %s (%.0f/s)", rate, share, baseName, base),
		fmt.Sprintf("%.0f %%", targetPercent), share >= targetPercent)
}

func (k *kurier) reportMemory() {
	peak := k.memory("VmHWM")
	report("  peak memory", fmt.Sprintf("%d MiB", peak), fmt.Sprintf("%d MiB", peakMemoryTarget), peak < peakMemoryTarget)
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
