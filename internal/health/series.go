package health

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
)

// Span is how far back a series reaches.
type Span string

// The spans.
const (
	Hour Span = "1h"
	Day  Span = "24h"
	Week Span = "7d"
)

// Spans lists them, the shortest first.
var Spans = []Span{Hour, Day, Week}

// ParseSpan reads a span, and returns [Day] for any other text.
func ParseSpan(text string) Span {
	if span := Span(strings.ToLower(strings.TrimSpace(text))); span == Hour || span == Week {
		return span
	}
	return Day
}

// grid cuts a span into points, the last of which is under way.
type grid struct {
	from   time.Time
	step   time.Duration
	points int
	source resolution
}

func (s Span) grid(now time.Time) grid {
	g := grid{step: time.Hour, points: 24, source: coarse}
	switch s {
	case Hour:
		g = grid{step: time.Minute, points: 60, source: fine}
	case Week:
		g.step, g.points = 3*time.Hour, 56
	case Day:
	}
	g.from = now.Truncate(g.step).Add(-time.Duration(g.points-1) * g.step)
	return g
}

// Series is an endpoint's attempts over a span.
type Series struct {
	Span   Span
	Step   time.Duration
	Points []Point // oldest first, with no gaps
	Total  Tally
}

// Point counts the attempts that ended in one step.
type Point struct {
	Start time.Time
	Tally
}

// Series returns 60 minutes, 24 hours, or a week in 56 steps.
func (s *Store) Series(ctx context.Context, ref endpoint.Ref, span Span) (Series, error) {
	g := span.grid(s.db.Now())
	series := Series{Span: span, Step: g.step, Points: make([]Point, g.points)}
	for i := range series.Points {
		series.Points[i].Start = g.from.Add(time.Duration(i) * g.step)
	}
	err := g.read(ctx, s.db, []endpoint.Ref{ref}, func(_ int, start time.Time, encoded []byte) error {
		point := &series.Points[min(int(start.Sub(g.from)/g.step), g.points-1)]
		return errors.Join(point.merge(encoded), series.Total.merge(encoded))
	})
	return series, err
}

// Totals returns each endpoint's total over the span, in the order given.
func Totals(ctx context.Context, q sqlx.QueryerContext, refs []endpoint.Ref, span Span, now time.Time) ([]Tally, error) {
	totals := make([]Tally, len(refs))
	err := span.grid(now).read(ctx, q, refs, func(i int, _ time.Time, encoded []byte) error { return totals[i].merge(encoded) })
	return totals, err
}

// read passes on each roll-up in the grid, with the index of its endpoint.
func (g grid) read(ctx context.Context, q sqlx.QueryerContext, refs []endpoint.Ref, take func(int, time.Time, []byte) error) error {
	if len(refs) == 0 {
		return nil
	}
	return eachRollup(ctx, q, take, `
		SELECT k.n - 1, r.starts_at, r.tally FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY k (org_id, id, n),
		LATERAL (SELECT * FROM kurier.health_rollups
			WHERE (org_id, endpoint_id, seconds) = (k.org_id, k.id, $3) AND starts_at >= $4 OFFSET 0) r`,
		endpoint.RefArrays(refs).Args(g.source.seconds(), g.from)...)
}

func eachRollup(ctx context.Context, q sqlx.QueryerContext, take func(int, time.Time, []byte) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return fmt.Errorf("read roll-ups: %w", err)
	}
	defer rows.Close()
	var (
		index   int
		start   time.Time
		encoded []byte
	)
	for rows.Next() {
		if err := rows.Scan(&index, &start, &encoded); err != nil {
			return fmt.Errorf("read roll-up: %w", err)
		}
		if err := take(index, start, encoded); err != nil {
			return err
		}
	}
	return rows.Err()
}
