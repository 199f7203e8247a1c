package api

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/operational"
)

const webhookTag = "Webhooks"

type statusEvent struct {
	Event
	Data Request `json:"data" doc:"The request. An endpoint set to thin events gets only its status."`
}

type operationalEvent struct {
	Event
	Data operational.Trouble `json:"data" doc:"IDs, times and codes; never a payload, a URL or a secret."`
}

// webhooks describes what endpoints receive.
func webhooks(schemas huma.Registry, brand string) map[string]*huma.PathItem {
	status := webhook(brand, "statusEvent", "A request changed", sampled[statusEvent](schemas, kyc.Catalogue()))
	trouble := webhook(brand, "operationalEvent", "A customer's delivery or endpoint is in trouble",
		sampled[operationalEvent](schemas, operational.CatalogueOf(account.Operations)))
	trouble.Post.Description = "Sent only to the platform's own endpoints, those of the organisation " + account.Operations + ". " + trouble.Post.Description
	other := webhook(brand, "otherEvent", "The platform published an event", content(schemas, answerSchema(schemas, reflect.TypeFor[Event]())))
	return map[string]*huma.PathItem{"statusEvent": status, "otherEvent": other, "operationalEvent": trouble}
}

func sampled[Body any](schemas huma.Registry, types []kyc.EventType) map[string]*huma.MediaType {
	examples := map[string]*huma.Example{}
	for _, t := range types {
		examples[t.Type] = &huma.Example{Summary: t.Description(i18n.English), Value: json.RawMessage(t.Sample)}
	}
	return map[string]*huma.MediaType{jsonType: {Schema: answerSchema(schemas, reflect.TypeFor[Body]()), Examples: examples}}
}

func webhook(brand, id, summary string, body map[string]*huma.MediaType) *huma.PathItem {
	op := &huma.Operation{
		OperationID: id, Method: http.MethodPost, Tags: []string{webhookTag}, Summary: summary,
		Description: "The body is the same bytes on every attempt. Verify a signature over those bytes, and de-duplicate on the event's ID.",
		Security:    []map[string][]string{{}},
		RequestBody: &huma.RequestBody{Required: true, Content: body},
		Responses: map[string]*huma.Response{
			"2XX":     {Description: "Delivered, if it comes within the attempt's time-out."},
			"default": {Description: "Any other answer is a failure, and is retried. Retry-After can lengthen the wait; redirects are never followed."},
		},
	}
	const eventID = "The event's id."
	for _, header := range [][2]string{
		{"X-" + brand + "-Signature-V2", "t=UNIX,v1=HEX: HMAC-SHA256 of the time, a dot and the body, keyed with the whole secret. During a rotation v1 repeats."},
		{"X-" + brand + "-Event-Id", eventID},
		{"X-" + brand + "-Event-Type", "The event's type."},
		{"X-" + brand + "-Attempt", "The attempt's number, from 1."},
		{"X-KYC-Event-Id", eventID},
		{"webhook-id", eventID},
		{"webhook-timestamp", "When the attempt was signed, in Unix seconds."},
		{"webhook-signature", "The signature by Standard Webhooks 1.0, keyed with the decoded secret."},
	} {
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: header[0], In: "header", Required: true, Description: header[1], Schema: &huma.Schema{Type: huma.TypeString},
		})
	}
	return &huma.PathItem{Post: op}
}
