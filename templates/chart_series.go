package templates

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/health"
)

func seriesPlot(series health.Series, value func(health.Tally) float64) plot {
	var highest float64
	for _, point := range series.Points {
		highest = max(highest, value(point.Tally))
	}
	from := series.Points[0].Start
	return newPlot(from, from.Add(time.Duration(len(series.Points))*series.Step), highest)
}

// line returns an SVG path, in steps across and pixels down, through the points that have a value,
// and those of them that have no such neighbour.
func (p plot) line(series health.Series, value func(health.Tally) float64) (_ string, lone []health.Point) {
	has := func(i int) bool { return i >= 0 && i < len(series.Points) && value(series.Points[i].Tally) > 0 }
	var path strings.Builder
	for i, point := range series.Points {
		switch {
		case !has(i):
		case has(i - 1):
			fmt.Fprintf(&path, "L%d.5 %.1f", i, p.y(value(point.Tally)))
		case has(i + 1):
			fmt.Fprintf(&path, "M%d.5 %.1f", i, p.y(value(point.Tally)))
		default:
			lone = append(lone, point)
		}
	}
	return path.String(), lone
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func fromMilliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

func medianMillis(tally health.Tally) float64 { return milliseconds(tally.Median()) }

func p95Millis(tally health.Tally) float64 { return milliseconds(tally.P95()) }

// outcomeCounts is in the order of outcomeSeries.
func outcomeCounts(tally health.Tally) []int {
	unanswered := tally.Count(delivery.ClassTimeout) + tally.Count(delivery.ClassNetwork)
	return []int{tally.Succeeded(), tally.Failed() - unanswered, unanswered}
}

func outcomesInWords(ctx context.Context, tally health.Tally) string {
	counts, number := outcomeCounts(tally), language(ctx).Number
	return t(ctx, "endpoints.charts.outcomes_in_words",
		"Delivered", number(counts[0]), "Refused", number(counts[1]), "Unanswered", number(counts[2]))
}

func timesInWords(ctx context.Context, tally health.Tally) string {
	return t(ctx, "endpoints.charts.times_in_words", "Median", percentile(ctx, tally.Median()), "P95", percentile(ctx, tally.P95()))
}

// percentile prints a dash where no answer gave a time.
func percentile(ctx context.Context, d time.Duration) string {
	if d == 0 {
		return "–"
	}
	return duration(ctx, d)
}

// successRate rounds down, so that 100 % means that nothing failed.
func successRate(ctx context.Context, tally health.Tally) string {
	perMille := tally.Succeeded() * 1000 / max(tally.Attempts(), 1)
	return t(ctx, "endpoints.charts.percent", "Value", language(ctx).Number(float64(perMille)/10))
}

func dayAndTime(ctx context.Context, at time.Time) string {
	return at.In(frameOf(ctx).Zone).Format(t(ctx, "endpoints.charts.day_layout") + " 15:04")
}

func seriesHeadings(ctx context.Context) (headings []string) {
	for _, name := range []string{"from", "delivered", "refused", "unanswered", "median", "p95"} {
		headings = append(headings, t(ctx, "endpoints.charts."+name))
	}
	return headings
}

func seriesRows(ctx context.Context, series health.Series) (rows [][]string) {
	for _, point := range slices.Backward(series.Points) {
		if point.Attempts() == 0 {
			continue
		}
		row := []string{dayAndTime(ctx, point.Start)}
		for _, count := range outcomeCounts(point.Tally) {
			row = append(row, language(ctx).Number(count))
		}
		rows = append(rows, append(row, percentile(ctx, point.Median()), percentile(ctx, point.P95())))
	}
	return rows
}
