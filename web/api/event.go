package api

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/operational"
)

var (
	typeFilter = parameter{name: "type", kind: listParameter, about: "Event types, or patterns such as kyc.request.*."}
	fromFilter = parameter{name: "from", kind: timeParameter, about: "Events published at or after this time."}
	toFilter   = parameter{name: "to", kind: timeParameter, about: "Events published before this time."}
)

func eventRoutes() []route {
	return tagged("Events",
		gives(listEvents, on("GET /orgs/{org}/events", "listEvents", anyKey, route{
			summary: "List events", about: "Newest first, each as its webhook's body.",
			query: paged(typeFilter, parameter{name: "request_id", about: "The events of one request."}, fromFilter, toFilter),
		})),
		gives(getEvent, on("GET /orgs/{org}/events/{id}", "getEvent", anyKey, route{summary: "Read an event"})),
		gives(catchUpOnEvents, on("GET /orgs/{org}/catch-up/events", "catchUpOnEvents", anyKey, route{
			summary: "Catch up on events", query: catchUpQuery,
			about: "Oldest first. Following the cursor yields every event once, even one that commits late.",
		})),
		gives(listEventTypes, on("GET /event-types", "listEventTypes", anyKey, route{
			summary: "List event types", about: "The types that a request's change publishes, each with a sample body.",
		})),
		gives(listEventTypes, on("GET /orgs/{org}/event-types", "listOrgEventTypes", anyKey, route{
			summary: "List an organisation's event types", about: "For " + account.Operations + " the operational types, and else those of a request's change.",
		})),
	)
}

// Event is the shape of [event.Event.Body].
type Event struct {
	ID        string    `json:"id" doc:"The same on every attempt: de-duplicate on it." example:"upload_981"`
	Type      string    `json:"type" example:"document.uploaded"`
	Timestamp time.Time `json:"timestamp" doc:"When the event was published."`
	OrgID     string    `json:"org_id" example:"acme"`
	RequestID string    `json:"request_id,omitzero" example:"req_1"`
	Sequence  int64     `json:"sequence,omitzero" doc:"On status events, the request's version. Ignore one lower than you have handled."`
	Data      payload   `json:"data,omitzero" doc:"As published; on status events, the request. Thin and erased events keep only a status." example:"{\"pages\":2}"`
}

func showEvent(e event.Event) verbatim[Event] { return e.Body(false) }

func getEvent(c *call) (verbatim[Event], error) {
	e, err := c.Events.Get(c.ctx, c.org, c.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return showEvent(*e), nil
}

func listEvents(c *call) (page[verbatim[Event]], error) {
	return list(c, showEvent, func(p account.Page) (_ []event.Event, _ string, err error) {
		filter := event.Filter{Types: delivery.Words(c.query["type"]...), RequestID: c.text("request_id")}
		if filter.From, filter.To, err = c.period("from", "to"); err != nil {
			return nil, "", err
		}
		return c.Events.List(c.ctx, c.org, filter, p.Cursor, p.Limit)
	})
}

func catchUpOnEvents(c *call) (feed[verbatim[Event]], error) {
	return catchUp(c, showEvent, c.Events.CatchUp)
}

type eventTypeView struct {
	Type        string `json:"type" example:"kyc.request.approved"`
	Description string `json:"description" doc:"In the language of Accept-Language." example:"The request was approved."`
	Sample      Event  `json:"sample"`
}

func listEventTypes(c *call) (page[verbatim[eventTypeView]], error) {
	return page[verbatim[eventTypeView]]{Data: showEach(operational.CatalogueOf(c.org), func(t kyc.EventType) verbatim[eventTypeView] {
		description, _ := jsontext.AppendQuote(nil, t.Description(languageOf(c.r))) // The catalogue is valid UTF-8.
		return fmt.Appendf(nil, `{"type":%q,"description":%s,"sample":%s}`, t.Type, description, t.Sample)
	})}, nil
}
