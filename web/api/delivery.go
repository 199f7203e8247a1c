package api

import (
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/problem"
)

// No route retries a delivery: that is a person's act, in the dashboard or with "kurier resend".
func deliveryRoutes() []route {
	return tagged("Deliveries",
		gives(listDeliveries, on("GET /orgs/{org}/deliveries", "listDeliveries", anyKey, route{
			summary: "List deliveries", about: "Newest event first.",
			query: paged(
				parameter{name: "status", kind: listParameter, about: "Deliveries with any of these statuses.", choices: choices(delivery.Statuses)},
				parameter{name: "endpoint_id", kind: listParameter, about: "Deliveries to these endpoints."},
				parameter{name: "event_id", kind: listParameter, about: "Deliveries of these events."},
				parameter{name: "request_id", kind: listParameter, about: "Deliveries of these requests' events."},
				parameter{name: "class", kind: listParameter, about: "How the last attempt ended.", choices: choices(delivery.Classes)},
				parameter{name: "q", kind: listParameter, about: "Request, event or delivery IDs."},
				typeFilter, fromFilter, toFilter,
			),
		})),
		gives(getDelivery, on("GET /orgs/{org}/deliveries/{id}", "getDelivery", anyKey, route{summary: "Read a delivery and its attempts"})),
	)
}

type deliveryStatus string

// Schema implements [huma.SchemaProvider].
func (deliveryStatus) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Enum: choices(delivery.Statuses)}
}

// Delivery is a row of the log.
type Delivery struct {
	ID             string         `json:"id" example:"dlv_35k1u9b2m40fs35k1u7c0rj2q8"`
	EventID        string         `json:"event_id" example:"upload_981"`
	EndpointID     string         `json:"endpoint_id" example:"ep_35k1u7c0rj2q8"`
	Type           string         `json:"type" example:"document.uploaded"`
	RequestID      *string        `json:"request_id" example:"req_1"`
	Status         deliveryStatus `json:"status" example:"failed"`
	AttemptCount   int            `json:"attempt_count" doc:"Since the last manual retry." example:"1"`
	LastStatusCode *int           `json:"last_status_code" doc:"Null if no answer came." example:"503"`
	LastError      *string        `json:"last_error"`
	LastAttemptAt  *time.Time     `json:"last_attempt_at"`
	NextAttemptAt  *time.Time     `json:"next_attempt_at"`
	DeliveredAt    *time.Time     `json:"delivered_at"`
	WaitsFor       *string        `json:"waits_for" doc:"The ID of an earlier event of the request that must be delivered or exhausted first."`
	Superseded     bool           `json:"superseded" doc:"A later version of the request has reached the endpoint."`
	CreatedAt      time.Time      `json:"created_at" doc:"When the event was published."`
}

type attemptView struct {
	Round        int       `json:"round" doc:"1, and one more for each manual retry." example:"1"`
	Number       int       `json:"number" doc:"Within the round." example:"1"`
	Thin         bool      `json:"thin" doc:"The body was the event without its data, but for a status."`
	Early        bool      `json:"early" doc:"An extra attempt to catch up, which does not count if it fails."`
	StartedAt    time.Time `json:"started_at"`
	DurationMS   int64     `json:"duration_ms" example:"84"`
	StatusCode   *int      `json:"status_code" doc:"Null if no answer came." example:"503"`
	Error        *string   `json:"error"`
	ResponseBody string    `json:"response_body" doc:"Its start, with U+FFFD for bytes that are not UTF-8." example:"back soon"`
}

type deliveryDetails struct {
	Delivery
	Attempts []attemptView `json:"attempts" doc:"Oldest first."`
}

func showDelivery(d delivery.Delivery) Delivery {
	return Delivery{
		ID: d.String(), EventID: d.EventID, EndpointID: d.Endpoint.String(), Type: d.Type, RequestID: orNull(d.RequestID),
		Status: deliveryStatus(d.Status), AttemptCount: d.AttemptCount, LastStatusCode: orNull(d.StatusCode), LastError: orNull(d.Error),
		LastAttemptAt: d.LastAttemptAt, NextAttemptAt: d.NextAttemptAt, DeliveredAt: d.DeliveredAt,
		WaitsFor: orNull(d.WaitsFor), Superseded: d.Superseded, CreatedAt: d.EventTime(),
	}
}

func showAttempt(a delivery.Attempt) attemptView {
	return attemptView{
		Round: a.Round, Number: a.Number, Thin: a.Thin, Early: a.Early, StartedAt: a.StartedAt, DurationMS: a.Duration.Milliseconds(),
		StatusCode: orNull(a.StatusCode), Error: orNull(a.Error), ResponseBody: string(a.ResponseBody),
	}
}

func listDeliveries(c *call) (page[Delivery], error) {
	return list(c, showDelivery, func(p account.Page) (rows []delivery.Delivery, next string, err error) {
		filter, err := delivery.ParseFilter(c.query, time.UTC)
		if err != nil {
			return nil, "", err
		}
		after, err := delivery.ParseID(p.Cursor)
		if err != nil && p.Cursor != "" {
			return nil, "", problem.ErrBadCursor
		}
		rows, more, err := c.Deliveries.List(c.ctx, c.org, filter, delivery.Page{After: after, Limit: p.Limit})
		if more {
			next = rows[len(rows)-1].String()
		}
		return rows, next, err
	})
}

func getDelivery(c *call) (deliveryDetails, error) {
	id, err := delivery.ParseID(c.r.PathValue("id"))
	if err != nil {
		return deliveryDetails{}, err
	}
	d, err := c.Deliveries.Get(c.ctx, delivery.Key{Org: c.org, ID: id})
	if err != nil {
		return deliveryDetails{}, err
	}
	attempts, err := c.Deliveries.Attempts(c.ctx, d.Key)
	return deliveryDetails{showDelivery(*d), showEach(attempts, showAttempt)}, err
}
