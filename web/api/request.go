package api

import (
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/timetext"
)

func requestRoutes() []route {
	listing := route{
		summary: "List requests",
		about:   "Newest first by creation, also with updated_after, so that a request that changes between two pages is not skipped.",
		query: paged(
			parameter{name: "status", kind: listParameter, about: "Requests with any of these statuses.", choices: choices(kyc.Statuses)},
			parameter{name: "created_after", kind: timeParameter, about: "Created at or after this time."},
			parameter{name: "created_before", kind: timeParameter, about: "Created before this time."},
			parameter{name: "updated_after", kind: timeParameter, about: "Last changed at or after this time. Use this one after an outage."},
			parameter{name: "q", about: "An ID, or its start."},
		),
	}
	ownListing := listing
	ownListing.summary = "List your requests"
	return tagged("Requests",
		takes(putRequest, on("PUT /orgs/{org}/kyc/requests/{id}", "putRequest", platformKey, route{
			summary: "Set a request's status", body: eventBody,
			about: "Replaces the request and publishes kyc.request.STATUS, or kyc.request.updated if the status stayed, in one transaction. No change, no event.",
			also:  map[int]string{http.StatusCreated: "The request is new.", http.StatusConflict: "occurred_at is before the stored one."},
		})),
		gives(getRequest, on("GET /kyc/requests/{id}", "getOwnRequest", orgKey, route{summary: "Read your request", about: "Always current."})),
		gives(listRequests, on("GET /kyc/requests", "listOwnRequests", orgKey, ownListing)),
		gives(getRequest, on("GET /orgs/{org}/kyc/requests/{id}", "getRequest", anyKey, route{summary: "Read a request", about: "Always current."})),
		gives(listRequests, on("GET /orgs/{org}/kyc/requests", "listRequests", anyKey, listing)),
		gives(catchUpOnRequests, on("GET /orgs/{org}/catch-up/requests", "catchUpOnRequests", anyKey, route{
			summary: "Catch up on requests", query: catchUpQuery,
			about: "Oldest change first. Following the cursor yields the latest state of every request; one that changes again comes again.",
		})),
	)
}

type requestStatus string

// Schema implements [huma.SchemaProvider].
func (requestStatus) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Enum: choices(kyc.Statuses)}
}

type requestState struct {
	Status     requestStatus `json:"status" doc:"Any may follow any." example:"approved"`
	Decision   payload       `json:"decision,omitzero" doc:"Any JSON, kept byte for byte." example:"{\"risk\":\"low\"}"`
	Metadata   payload       `json:"metadata,omitzero" doc:"Any JSON, kept byte for byte." example:"{\"customer_id\":\"cus_42\"}"`
	OccurredAt string        `json:"occurred_at,omitzero" format:"date-time" doc:"When the platform made the change. Set it, and a late call cannot undo a newer one."`
}

// Request is the shape of [kyc.Request.JSON].
type Request struct {
	ID        string        `json:"id" example:"req_1"`
	Status    requestStatus `json:"status" example:"approved"`
	Decision  payload       `json:"decision" doc:"As the platform sent it, or null." example:"{\"risk\":\"low\"}"`
	Metadata  payload       `json:"metadata" doc:"As the platform sent it, or null." example:"{\"customer_id\":\"cus_42\"}"`
	Version   int64         `json:"version" doc:"1, and one more for each change. Its event has it as sequence." example:"3"`
	CreatedAt time.Time     `json:"created_at"`
	UpdatedAt time.Time     `json:"updated_at"`
}

type savedRequest struct {
	Request
	EventID string `json:"event_id,omitzero" doc:"The event that announces the change; absent if nothing changed."`
}

func showRequest(r kyc.Request) verbatim[Request] { return r.JSON() }

func putRequest(c *call, in *requestState) (_ verbatim[savedRequest], err error) {
	update := kyc.Update{Org: c.org, ID: c.r.PathValue("id"), Status: string(in.Status), Decision: in.Decision, Metadata: in.Metadata}
	// The lenient reader is slow, and programs rarely need it.
	if in.OccurredAt != "" && update.OccurredAt.UnmarshalText([]byte(in.OccurredAt)) != nil {
		if update.OccurredAt, err = timetext.Start("occurred_at", in.OccurredAt, time.UTC); err != nil {
			return nil, err
		}
	}
	saved, err := c.Requests.Put(c.ctx, update)
	if err != nil {
		return nil, err
	}
	if saved.Created {
		c.status = http.StatusCreated
	}
	body := saved.JSON()
	if saved.EventID != "" {
		body = append(body[:len(body)-1], `,"event_id":"`+saved.EventID+`"}`...)
	}
	return body, nil
}

func getRequest(c *call) (verbatim[Request], error) {
	r, err := c.Requests.Get(c.ctx, c.org, c.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return showRequest(*r), nil
}

func listRequests(c *call) (page[verbatim[Request]], error) {
	return list(c, showRequest, func(p account.Page) (_ []kyc.Request, _ string, err error) {
		filter := kyc.Filter{Search: c.text("q")}
		for _, word := range delivery.Words(c.query["status"]...) {
			status, err := kyc.ParseStatus(word)
			if err != nil {
				return nil, "", err
			}
			filter.Statuses = append(filter.Statuses, status)
		}
		if filter.CreatedAfter, filter.CreatedBefore, err = c.period("created_after", "created_before"); err != nil {
			return nil, "", err
		}
		if filter.UpdatedAfter, err = c.start("updated_after"); err != nil {
			return nil, "", err
		}
		return c.Requests.List(c.ctx, c.org, filter, p.Cursor, p.Limit)
	})
}

func catchUpOnRequests(c *call) (feed[verbatim[Request]], error) {
	return catchUp(c, showRequest, c.Requests.CatchUp)
}
