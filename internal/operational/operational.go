// Package operational tells the platform by webhook when its customers' deliveries and endpoints
// are in trouble. Its events belong to [account.Operations], and hold only IDs, times and codes.
package operational

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/intake"
)

// The types of operational event.
const (
	DeliveryExhausted = "delivery.exhausted"
	EndpointFailing   = "endpoint.failing"
	EndpointPaused    = "endpoint.paused"
	EndpointRecovered = "endpoint.recovered"
)

// Trouble is an operational event's data.
type Trouble struct {
	OrgID          string `json:"org_id" doc:"The customer concerned." example:"acme"`
	EndpointID     string `json:"endpoint_id" example:"ep_34ldp5hl00000"`
	OccurredAt     string `json:"occurred_at" format:"date-time" doc:"Order an endpoint's events by this." example:"2027-01-02T10:00:00.000Z"`
	FailingSince   string `json:"failing_since,omitempty" format:"date-time" doc:"On endpoint events, the outage's first failure."`
	DeliveryID     string `json:"delivery_id,omitempty" doc:"On delivery.exhausted, as are the next four."`
	EventID        string `json:"event_id,omitempty"`
	EventType      string `json:"event_type,omitempty"`
	RequestID      string `json:"request_id,omitempty" doc:"If the event has one."`
	AttemptCount   int    `json:"attempt_count,omitempty"`
	LastStatusCode int    `json:"last_status_code,omitempty" doc:"Of the last failed attempt, if it was answered."`
	LastFault      string `json:"last_fault,omitempty" doc:"Why it was not: dns, refused, timeout, tls, certificate, blocked, connection, protocol or token."`
}

// Report is an operational event before it is published.
type Report struct {
	eventType string
	at        time.Time
	data      Trouble
}

func newReport(eventType string, ref endpoint.Ref, at time.Time, last delivery.Outcome) Report {
	return Report{eventType: eventType, at: at, data: Trouble{
		OrgID: ref.Org, EndpointID: ref.Endpoint.String(), OccurredAt: wireTime(at),
		LastStatusCode: last.StatusCode, LastFault: string(last.Fault),
	}}
}

func wireTime(at time.Time) string { return at.UTC().Format(event.TimeLayout) }

// Exhausted reports a delivery's last failed attempt.
func Exhausted(r *delivery.Result) Report {
	report := newReport(DeliveryExhausted, r.EndpointRef(), r.EndedAt(), r.Outcome)
	d := &report.data
	d.DeliveryID, d.EventID, d.EventType, d.RequestID, d.AttemptCount = r.String(), r.EventID, r.Type, r.RequestID, r.Number
	return report
}

// Turned reports the start or the end of an endpoint's outage.
func Turned(ref endpoint.Ref, state health.State, turn health.Turn) Report {
	report := newReport(EndpointFailing, ref, state.LastFailureAt, state.LastFailure)
	if turn.Ended {
		report = newReport(EndpointRecovered, ref, state.RecoveredAt, delivery.Outcome{})
	}
	report.data.FailingSince = wireTime(turn.Since)
	return report
}

// Paused reports that Kurier has paused an endpoint which only fails.
func Paused(ref endpoint.Ref, state health.State, at time.Time) Report {
	report := newReport(EndpointPaused, ref, at, state.LastFailure)
	report.data.FailingSince = wireTime(state.FailingSince)
	return report
}

func (r Report) draft() event.Draft {
	data, _ := json.Marshal(r.data) // Texts and numbers always encode.
	return event.Draft{ID: event.NewID(ident.Floor(r.at)), Type: r.eventType, Data: data}
}

// Publish has the reports sent if tx commits. It drops those that no endpoint subscribes to, and
// those about the operational endpoints themselves, which would make a loop. Without reports it
// runs no statement.
func Publish(ctx context.Context, tx *sqlx.Tx, reports ...Report) error {
	reports = slices.DeleteFunc(reports, func(r Report) bool { return r.data.OrgID == account.Operations })
	if len(reports) == 0 {
		return nil
	}
	var listeners []*endpoint.Endpoint
	err := tx.SelectContext(ctx, &listeners, `SELECT event_types FROM kurier.endpoints WHERE org_id = $1 AND deleted_at IS NULL`, account.Operations)
	if err != nil {
		return fmt.Errorf("read the operational endpoints: %w", err)
	}
	var drafts []event.Draft
	for _, report := range reports {
		if slices.ContainsFunc(listeners, func(e *endpoint.Endpoint) bool { return e.Subscribes(report.eventType) }) {
			drafts = append(drafts, report.draft())
		}
	}
	if len(drafts) == 0 {
		return nil
	}
	return intake.Append(ctx, tx, reports[0].at, account.Operations, drafts)
}
