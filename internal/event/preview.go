package event

import (
	"context"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/match"
)

const previewEvents = 25

// Judged is an event with what a filter makes of it.
type Judged struct {
	Event
	Verdict match.Verdict
}

func (e *Event) subject() *match.Subject {
	return &match.Subject{ID: e.ID, Type: e.Type, RequestID: e.RequestID, Data: e.Data}
}

// PreviewFilter tries an expression on the latest events that the endpoint subscribes to, newest
// first. It leaves out erased ones, and changes nothing.
func (s *Store) PreviewFilter(ctx context.Context, to *endpoint.Endpoint, expression string) ([]Judged, error) {
	expression, err := match.Clean(expression)
	if err != nil {
		return nil, err
	}
	filter, err := match.Compile(expression)
	if err != nil {
		return nil, err
	}
	events, _, err := s.List(ctx, to.Org, Filter{Types: to.EventTypes}, "", previewEvents)
	var judged []Judged
	for _, e := range events {
		if e.Data != nil {
			judged = append(judged, Judged{Event: e, Verdict: filter.Judge(e.subject())})
		}
	}
	return judged, err
}
