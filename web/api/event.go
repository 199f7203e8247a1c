package api

import (
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/operational"
	"github.com/kurier/kurier/internal/problem"
)

var (
	typeFilter = parameter{name: "type", kind: listParameter, about: "Event types, or patterns such as kyc.request.*."}
	fromFilter = parameter{name: "from", kind: timeParameter, about: "Events published at or after this time."}
	toFilter   = parameter{name: "to", kind: timeParameter, about: "Events published before this time."}
)

func eventRoutes() []route {
	const changed = "An ID is taken by an event with other content."
	return tagged("Events",
		takes(publishEvent, on("POST /orgs/{org}/events", "publishEvent", platformKey, route{
			summary: "Publish an event", status: http.StatusAccepted, body: eventBody,
			about: "A 2xx answer means that the event and its deliveries are committed. Types under kyc.request. come only from a change of the request.",
			also:  map[int]string{http.StatusOK: "The same event was published before; nothing new is sent.", http.StatusConflict: changed},
		})),
		takes(publishBatch, on("POST /orgs/{org}/events/batch", "publishBatch", platformKey, route{
			summary: "Publish a batch", about: "Stores up to 1,000 events, all or none.", status: http.StatusAccepted, body: batchBody,
			also: map[int]string{http.StatusConflict: changed},
		})),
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

type newEvent struct {
	ID        optionalID `json:"id,omitzero" pattern:"^[A-Za-z0-9_:-]{1,128}$" doc:"Unique within the organisation. Set it, and publishing again is harmless." example:"upload_981"`
	Type      string     `json:"type" example:"document.uploaded"`
	RequestID optionalID `json:"request_id,omitzero" pattern:"^[A-Za-z0-9_:-]{1,128}$" example:"req_1"`
	Data      payload    `json:"data" doc:"Any JSON but null, up to 256 KiB and 64 deep. It is delivered byte for byte." example:"{\"pages\":2}"`
}

// optionalID may be left out or null, but not empty: a caller's unset variable would otherwise
// turn off de-duplication, or cut an event off from its request, without a word.
type optionalID string

func (id *optionalID) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	isString := decoder.PeekKind() == '"'
	if err := json.UnmarshalDecode(decoder, (*string)(id)); err != nil {
		return err
	}
	if isString && *id == "" {
		return problem.Field(fieldAt(decoder.StackPointer()), "problem.bad_id")
	}
	return nil
}

func (e *newEvent) draft() event.Draft {
	return event.Draft{ID: string(e.ID), Type: e.Type, RequestID: string(e.RequestID), Data: e.Data}
}

type receipt struct {
	ID        string `json:"id" example:"upload_981"`
	Duplicate bool   `json:"duplicate,omitzero" doc:"There, and true, if the event was published before."`
}

func publishEvent(c *call, in *newEvent) (receipt, error) {
	stored, err := c.Events.Publish(c.ctx, c.org, in.draft())
	if stored.Duplicate {
		c.status = http.StatusOK
	}
	return receipt(stored), err
}

type newBatch struct {
	Events newEvents `json:"events" minItems:"1" maxItems:"1000"`
}

type newEvents []newEvent

// UnmarshalJSONFrom stops at the limit: 16 MiB of empty objects would decode to many times that.
func (events *newEvents) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if start, err := decoder.ReadToken(); err != nil {
		return err
	} else if start.Kind() != '[' {
		return problem.Field("events", "api.wrong_type", "Type", "array")
	}
	for decoder.PeekKind() != ']' {
		var next newEvent
		if err := json.UnmarshalDecode(decoder, &next); err != nil {
			return err
		}
		if *events = append(*events, next); len(*events) > event.MaxBatch {
			return problem.Field("events", "event.batch_size", "Count", event.MaxBatch)
		}
	}
	_, err := decoder.ReadToken()
	return err
}

type batchReceipts struct {
	Data []batchReceipt `json:"data" doc:"In the order of the events."`
}

type batchReceipt struct {
	ID        string `json:"id" example:"upload_981"`
	Duplicate bool   `json:"duplicate"`
}

func publishBatch(c *call, in *newBatch) (batchReceipts, error) {
	stored, err := c.Events.PublishBatch(c.ctx, c.org, showEach(in.Events, func(e newEvent) event.Draft { return e.draft() }))
	return batchReceipts{Data: showEach(stored, func(r event.Receipt) batchReceipt { return batchReceipt(r) })}, err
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
