package operational

import (
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/kyc"
)

// CatalogueOf lists the types that Kurier itself publishes in an organisation.
func CatalogueOf(org string) []kyc.EventType {
	if org != account.Operations {
		return kyc.Catalogue()
	}
	at := time.Date(2027, time.January, 2, 10, 0, 0, 0, time.UTC)
	published, unavailable := at.Add(-25*time.Hour), delivery.Outcome{StatusCode: http.StatusServiceUnavailable}
	last := &delivery.Result{
		Key:     delivery.Key{Org: "acme", ID: delivery.ID{EventSeq: ident.Floor(published), Endpoint: endpoint.ID(ident.Floor(at.AddDate(0, -1, 0)))}},
		Attempt: delivery.Attempt{StartedAt: at, Number: 6, Outcome: unavailable},
		EventID: sampleID(published), Type: "kyc.request.approved", RequestID: "req_1",
	}
	state := health.State{LastFailureAt: at, LastFailure: unavailable, FailingSince: at.Add(-health.PauseAfter), RecoveredAt: at}
	ref := last.EndpointRef()
	var types []kyc.EventType
	for _, report := range []Report{
		Exhausted(last),
		Turned(ref, state, health.Turn{Since: at.Add(-35 * time.Second)}),
		Paused(ref, state, at),
		Turned(ref, state, health.Turn{Since: at.Add(-time.Hour), Ended: true}),
	} {
		sample := event.Event{Key: event.Key{Org: org, Seq: ident.Floor(at)}, ID: sampleID(at), Type: report.eventType, Data: report.draft().Data}
		types = append(types, kyc.EventType{Type: sample.Type, Sample: sample.Body(false)})
	}
	return types
}

// sampleID leaves out the random half of a real ID.
func sampleID(at time.Time) string { return ident.Floor(at).Text("evt_") + ident.ID(0).Text("") }
