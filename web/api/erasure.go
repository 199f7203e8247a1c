package api

import "github.com/kurier/kurier/internal/retention"

func erasureRoutes() []route {
	const effect = " Unfinished deliveries are cancelled, and none can be sent again. IDs, statuses and times stay. It is audited, and safe to repeat."
	return tagged("Erasure",
		gives(eraseRequest, on("POST /orgs/{org}/kyc/requests/{id}/erase", "eraseRequest", manageKey, route{
			summary: "Erase a request's data",
			about:   "Removes its decision and metadata, and the payloads and stored answers of every event with its ID." + effect,
		})),
		gives(eraseEvent, on("POST /orgs/{org}/events/{id}/erase", "eraseEvent", manageKey, route{
			summary: "Erase an event's data",
			about:   "Removes its payload and stored answers; for a request's latest status event, also the request's decision and metadata." + effect,
		})),
	)
}

type erasure struct {
	Events    int `json:"erased_events" doc:"How many events lost their payload in this call." example:"3"`
	Cancelled int `json:"cancelled_deliveries" doc:"How many of their deliveries were unfinished." example:"1"`
}

func showErasure(erased retention.Erased, err error) (erasure, error) { return erasure(erased), err }

func eraseRequest(c *call) (erasure, error) {
	return showErasure(c.History.EraseRequest(c.ctx, c.key.Actor(), c.org, c.r.PathValue("id")))
}

func eraseEvent(c *call) (erasure, error) {
	return showErasure(c.History.EraseEvent(c.ctx, c.key.Actor(), c.org, c.r.PathValue("id")))
}
