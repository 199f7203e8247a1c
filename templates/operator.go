package templates

import (
	"context"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/health"
)

// OrgRow is an organisation as operators see it.
type OrgRow struct {
	account.Org
	Health  health.Summary
	Backlog delivery.QueueSize
	Overdue time.Duration // zero unless its oldest due delivery is late
}

// OrgList is a page of organisations.
type OrgList struct {
	Rows          []OrgRow
	All, Troubled int
	OnlyTroubled  bool
	Paging
}

// BacklogRow is one endpoint's part of the backlog.
type BacklogRow struct {
	delivery.Queue
	delivery.QueueSize
	Address string
}

// Backlog is the whole backlog, and a page of its endpoints.
type Backlog struct {
	Org       string // if it is limited to one
	Total     delivery.QueueSize
	Oldest    time.Duration
	Endpoints int
	Rows      []BacklogRow
	Paging
}

// age words a duration in its largest unit that gives at least two.
func age(ctx context.Context, d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d <= 0:
		return "–"
	case d < 2*time.Minute:
		return t(ctx, "operator.age.seconds", "Number", int(d/time.Second))
	case d < 2*time.Hour:
		return t(ctx, "operator.age.minutes", "Number", int(d/time.Minute))
	case d < 2*day:
		return t(ctx, "operator.age.hours", "Number", int(d/time.Hour))
	default:
		return t(ctx, "operator.age.days", "Number", int(d/day))
	}
}

func lateTone(overdue time.Duration) Tone {
	if overdue >= delivery.LateAfter {
		return Warning
	}
	return ""
}
