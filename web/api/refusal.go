package api

import (
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/intake"
)

func refusalRoutes() []route {
	return tagged("Events", gives(listRefusals, on("GET /refusals", "listRefusals", platformKey, route{
		summary: "List refused SQL calls", query: paged(),
		about: "Calls of kurier.publish and kurier.put_request that were committed and then could not be published, with their arguments.",
	})))
}

type refusalView struct {
	OrgID       string     `json:"org_id" example:"acme"`
	EventID     string     `json:"event_id" doc:"What the call returned." example:"upload_981"`
	Reason      string     `json:"reason" doc:"In the language of Accept-Language." example:"An event with the ID upload_981 has been published with other content."`
	CommittedAt time.Time  `json:"committed_at"`
	RefusedAt   time.Time  `json:"refused_at"`
	RequestID   string     `json:"request_id,omitzero" example:"req_1"`
	Type        string     `json:"type,omitzero" doc:"Of kurier.publish." example:"document.uploaded"`
	Data        string     `json:"data,omitzero" doc:"The JSON as text, unless it was erased; so are decision and metadata."`
	Status      string     `json:"status,omitzero" doc:"Of kurier.put_request."`
	Decision    string     `json:"decision,omitzero"`
	Metadata    string     `json:"metadata,omitzero"`
	OccurredAt  *time.Time `json:"occurred_at,omitempty"`
}

func showRefusal(r intake.Refusal) refusalView {
	return refusalView{
		OrgID: r.Org, EventID: r.EventID, Reason: r.Reason, CommittedAt: r.CommittedAt, RefusedAt: r.RefusedAt, RequestID: r.RequestID,
		Type: r.Type, Data: string(r.Data), Status: r.Status, Decision: string(r.Decision), Metadata: string(r.Metadata), OccurredAt: r.OccurredAt,
	}
}

func listRefusals(c *call) (page[refusalView], error) {
	return list(c, showRefusal, func(p account.Page) ([]intake.Refusal, string, error) {
		return c.Intake.Refusals(c.ctx, languageOf(c.r), p.Cursor, p.Limit)
	})
}
