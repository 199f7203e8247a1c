package api

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/endpoint"
)

func endpointRoutes() []route {
	const all, one = "/orgs/{org}/endpoints", "/orgs/{org}/endpoints/{id}"
	find := func(c *call) error {
		_, err := getEndpoint(c)
		return err
	}
	return tagged("Endpoints",
		takes(createEndpoint, on("POST "+all, "createEndpoint", manageKey, route{
			summary: "Add an endpoint", about: "Needs a url. An organisation can have 50 endpoints.", status: http.StatusCreated,
		})),
		gives(listEndpoints, on("GET "+all, "listEndpoints", anyKey, route{summary: "List endpoints", query: paged()})),
		gives(getEndpoint, on("GET "+one, "getEndpoint", anyKey, route{summary: "Read an endpoint"})),
		takes(updateEndpoint, on("PATCH "+one, "updateEndpoint", manageKey, route{
			summary: "Edit, pause or resume an endpoint", about: "A field that is left out stays as it is.", find: find,
		})),
		does(deleteEndpoint, on("DELETE "+one, "deleteEndpoint", manageKey, route{
			summary: "Delete an endpoint", about: "Its unfinished deliveries are cancelled, and its log stays.",
		})),
		takes(previewFilter, on("POST "+one+"/filter-preview", "previewFilter", manageKey, route{
			summary: "Try a filter", about: "Judges up to 25 of the latest events that the endpoint subscribes to, and changes nothing.", find: find,
		})),
		gives(revealSecret, on("GET "+one+"/secret", "revealSecret", manageKey, route{
			summary: "Read the signing secret", about: "The audit log notes each call.",
		})),
		takes(rotateSecret, on("POST "+one+"/rotate-secret", "rotateSecret", manageKey, route{
			summary: "Rotate the signing secret", about: "The old secret signs beside the new one for 24 hours, unless it is revoked.", find: find,
		})),
		does(revokeOldSecret, on("DELETE "+one+"/old-secret", "revokeOldSecret", manageKey, route{
			summary: "Revoke the old secret", about: "Ends a rotation's overlap at once.",
		})),
	)
}

// EndpointSettings is what can be set on an endpoint.
type EndpointSettings struct {
	URL         *string           `json:"url,omitempty" doc:"HTTPS on a public address, unless KURIER_ALLOW_NETWORKS allows more." example:"https://acme.example/webhooks"`
	Description *string           `json:"description,omitempty"`
	EventTypes  *[]string         `json:"event_types,omitempty" doc:"Types and patterns. None means all." example:"[\"kyc.request.*\"]"`
	Headers     map[string]string `json:"headers,omitempty" doc:"Replaces the custom headers. The value xxxxx keeps the stored one."`
	Ordered     *bool             `json:"ordered,omitempty" doc:"Send each request's events one after the other."`
	Thin        *bool             `json:"thin,omitempty" doc:"Send no data but the status."`
	Paused      *bool             `json:"paused,omitempty" doc:"Hold deliveries until the endpoint is resumed."`
	EndpointOptions
}

type newEndpoint struct {
	EndpointSettings
	Secret string `json:"secret,omitempty" doc:"A whsec_ secret that the receiver already has. Without it, Kurier makes one."`
}

func (s *EndpointSettings) change() (endpoint.Change, error) {
	change := endpoint.Change{URL: s.URL, Description: s.Description, EventTypes: s.EventTypes, Ordered: s.Ordered, Thin: s.Thin, Paused: s.Paused}
	if s.Headers != nil {
		change.Headers = new(showEach(slices.Sorted(maps.Keys(s.Headers)), func(name string) endpoint.Header {
			return endpoint.Header{Name: name, Value: s.Headers[name]}
		}))
	}
	err := s.addTo(&change)
	return change, err
}

// Endpoint is an endpoint without its secret.
type Endpoint struct {
	ID             string            `json:"id" example:"ep_35k1u7c0rj2q8"`
	URL            string            `json:"url" doc:"Credentials are masked. A key without manage does not see the query." example:"https://acme.example/webhooks"`
	Description    string            `json:"description"`
	EventTypes     []string          `json:"event_types" doc:"None means all." example:"[\"kyc.request.*\"]"`
	Headers        map[string]string `json:"headers" doc:"The custom headers, each with xxxxx in place of its value."`
	Ordered        bool              `json:"ordered"`
	Thin           bool              `json:"thin"`
	Paused         bool              `json:"paused"`
	PausedByKurier bool              `json:"paused_by_kurier" doc:"It was paused because it had only failed for days."`
	StoredOptions
	OldSecretUntil *time.Time `json:"old_secret_until" doc:"When the secret before the last rotation stops signing."`
	CreatedAt      time.Time  `json:"created_at"`
	UpdatedAt      time.Time  `json:"updated_at"`
}

// SigningSecret is an endpoint's current secret.
type SigningSecret struct {
	Secret string `json:"secret" example:"whsec_…"`
}

type createdEndpoint struct {
	Endpoint
	SigningSecret
}

func (c *call) showEndpoint(e *endpoint.Endpoint) Endpoint {
	view := Endpoint{
		ID: e.ID.String(), URL: e.Address, Description: e.Description, EventTypes: e.EventTypes, Headers: map[string]string{},
		Ordered: e.Ordered, Thin: e.Thin, Paused: e.Paused(), PausedByKurier: e.PausedByKurier,
		OldSecretUntil: e.OldSecretUntil, CreatedAt: e.CreatedAt(), UpdatedAt: e.UpdatedAt, StoredOptions: showOptions(e),
	}
	if c.key.Manage {
		view.URL = e.URL()
	}
	for _, header := range e.Headers() {
		view.Headers[header.Name] = endpoint.Mask
	}
	return view
}

// endpoint returns the one that the path names. A malformed ID reads as 0, which none has.
func (c *call) endpoint() endpoint.Ref {
	id, _ := endpoint.ParseID(c.r.PathValue("id"))
	return endpoint.Ref{Org: c.org, Endpoint: id}
}

func createEndpoint(c *call, in *newEndpoint) (createdEndpoint, error) {
	change, err := in.change()
	if err != nil {
		return createdEndpoint{}, err
	}
	change.Secret = in.Secret
	e, err := c.Endpoints.Create(c.ctx, c.key.Actor(), c.org, change)
	if err != nil {
		return createdEndpoint{}, err
	}
	return createdEndpoint{c.showEndpoint(e), SigningSecret{string(e.Secret())}}, nil
}

func listEndpoints(c *call) (page[Endpoint], error) {
	all, err := c.Endpoints.List(c.ctx, c.org)
	if err != nil {
		return page[Endpoint]{}, err
	}
	return listWhole(c, c.showEndpoint, func(e *endpoint.Endpoint) string { return e.ID.String() }, all)
}

func getEndpoint(c *call) (Endpoint, error) {
	e, err := c.Endpoints.Get(c.ctx, c.endpoint())
	if err != nil {
		return Endpoint{}, err
	}
	return c.showEndpoint(e), nil
}

func updateEndpoint(c *call, in *EndpointSettings) (Endpoint, error) {
	change, err := in.change()
	if err != nil {
		return Endpoint{}, err
	}
	e, err := c.Endpoints.Update(c.ctx, c.key.Actor(), c.endpoint(), change)
	if err != nil {
		return Endpoint{}, err
	}
	return c.showEndpoint(e), nil
}

func deleteEndpoint(c *call) error { return c.Endpoints.Delete(c.ctx, c.key.Actor(), c.endpoint()) }

func revealSecret(c *call) (SigningSecret, error) {
	secret, err := c.Endpoints.RevealSecret(c.ctx, c.key.Actor(), c.endpoint())
	return SigningSecret{string(secret)}, err
}

type rotation struct {
	RevokeOld bool   `json:"revoke_old,omitzero" doc:"Stop signing with the old secret at once." example:"true"`
	Secret    string `json:"secret,omitempty" doc:"A whsec_ secret that the receiver already has. Without it, Kurier makes one."`
}

func rotateSecret(c *call, in *rotation) (SigningSecret, error) {
	e, err := c.Endpoints.RotateSecret(c.ctx, c.key.Actor(), c.endpoint(), in.Secret, in.RevokeOld)
	if err != nil {
		return SigningSecret{}, err
	}
	return SigningSecret{string(e.Secret())}, nil
}

func revokeOldSecret(c *call) error {
	_, err := c.Endpoints.RevokeOldSecret(c.ctx, c.key.Actor(), c.endpoint())
	return err
}
