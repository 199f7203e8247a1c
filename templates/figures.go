package templates

import (
	"context"
	"math"
	"time"

	"github.com/kurier/kurier/internal/delivery"
)

// duration prints a duration in its largest unit, with at most about three digits.
func duration(ctx context.Context, d time.Duration) string {
	in := func(unit time.Duration, steps float64, name string) string {
		return language(ctx).Number(math.Round(float64(d)/float64(unit)*steps)/steps) + "\u00a0" + name
	}
	switch {
	case d >= time.Hour:
		return in(time.Hour, 10, "h")
	case d >= time.Minute:
		return in(time.Minute, 10, "min")
	case d >= time.Second:
		return in(time.Second, 100, "s")
	case d >= 10*time.Millisecond:
		return in(time.Millisecond, 1, "ms")
	default:
		return in(time.Millisecond, 10, "ms")
	}
}

// cappedCount prints a count of deliveries, which stops just above [delivery.MaxCount].
func cappedCount(ctx context.Context, count int) string {
	return delivery.TallyUpTo(delivery.MaxCount, count).In(language(ctx))
}
