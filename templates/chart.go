package templates

import (
	"context"
	"math"
	"strconv"
	"time"
)

// plotHeight is in pixels. Across, a chart is laid out in per cent, so that it fills any width
// while its text keeps its size.
const plotHeight = 130

// plot maps times and values to places in a chart.
type plot struct {
	from, to time.Time
	top      float64
}

// newPlot picks a round top, whose half is round too, at or above the highest value.
func newPlot(from, to time.Time, highest float64) plot {
	for scale := 1.0; ; scale *= 10 {
		for _, step := range []float64{2, 4, 6, 8, 10} {
			if step*scale >= highest {
				return plot{from: from, to: to, top: step * scale}
			}
		}
	}
}

func (p plot) x(at time.Time) string { return p.width(at.Sub(p.from)) }

func (p plot) width(span time.Duration) string {
	return strconv.FormatFloat(100*span.Seconds()/p.to.Sub(p.from).Seconds(), 'f', 2, 64) + "%"
}

func (p plot) y(value float64) float64 { return plotHeight - p.height(value) }

func (p plot) height(value float64) float64 { return math.Round(10*plotHeight*value/p.top) / 10 }

// stack returns the upper edge and the height of each part of a bar, from the bottom. A part is
// never too thin to see: one failure among thousands of attempts is what the reader looks for.
func (p plot) stack(values ...int) (parts []barPart) {
	const thinnest = 3
	edge := float64(plotHeight)
	for i, value := range values {
		if value > 0 {
			height := max(p.height(float64(value)), thinnest)
			edge -= height
			parts = append(parts, barPart{series: i, y: math.Round(edge*10) / 10, height: height})
		}
	}
	return parts
}

type barPart struct {
	series    int
	y, height float64
}

type axisTick struct{ x, label string }

// ticks are at round times of the viewer's zone, and few enough for a phone.
func (p plot) ticks(ctx context.Context) (ticks []axisTick) {
	const quarter, day = 15 * time.Minute, 24 * time.Hour
	every, layout := quarter, "15:04"
	if span := p.to.Sub(p.from); span > 2*day {
		every, layout = day, t(ctx, "endpoints.charts.day_layout")
	} else if span > 2*time.Hour {
		every = 6 * time.Hour
	}
	var last string
	// Walking by quarters of an hour meets the round times of every zone, across a change of the clocks too.
	for at := p.from.Add(quarter - 1).Truncate(quarter); !at.After(p.to); at = at.Add(quarter) {
		local := at.In(frameOf(ctx).Zone)
		sinceMidnight := time.Duration(local.Hour())*time.Hour + time.Duration(local.Minute())*time.Minute
		if label := local.Format(layout); sinceMidnight%every == 0 && label != last {
			ticks, last = append(ticks, axisTick{x: p.x(at), label: label}), label
		}
	}
	if every == day { // Dates are wide, so only every other one is printed, back from today.
		for i := len(ticks) - 2; i >= 0; i -= 2 {
			ticks[i].label = ""
		}
	}
	return ticks
}
