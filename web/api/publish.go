package api

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
)

func publishRoutes() []route {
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

func (e newEvent) draft() event.Draft {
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
	stored, err := c.Events.PublishBatch(c.ctx, c.org, showEach(in.Events, newEvent.draft))
	return batchReceipts{Data: showEach(stored, func(r event.Receipt) batchReceipt { return batchReceipt(r) })}, err
}
