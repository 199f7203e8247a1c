package templates

import (
	"context"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates/paths"
)

const longestTitle = 60

// After names the change that has led to an endpoint's page, which then offers the next steps.
type After string

// The changes that have next steps.
const (
	AfterCorrection After = "correction" // of the URL, the custom headers or the credentials
	AfterResume     After = "resume"
)

// endpointURL is as much of the URL as the viewer may see.
func endpointURL(ctx context.Context, e *endpoint.Endpoint) string {
	if can(ctx, account.Admin) {
		return e.URL()
	}
	return e.Address
}

// endpointTitle tells apart endpoints that share a host, if their description is short enough for a title.
func endpointTitle(e *endpoint.Endpoint) string {
	if e.Description == "" || len(e.Description) > longestTitle {
		return e.Target().Host
	}
	return e.Description
}

func endpointPage(ctx context.Context, e EndpointRow) Page {
	page := Page{Title: endpointTitle(e.Endpoint), Lead: e.Address, Section: SectionWebhooks, Badge: liveEndpointBadge(e)}
	if len(e.Description) > longestTitle {
		page.Lead = e.Description + " · " + e.Address
	}
	if can(ctx, account.Admin) {
		page.Actions = endpointActions(e.Endpoint)
	}
	return page
}

func endpointSubpage(e *endpoint.Endpoint, title string) Page {
	parent := Crumb{Label: endpointTitle(e), URL: paths.Endpoint(e.Org, e.ID.String())}
	return Page{Title: title, Section: SectionWebhooks, Parents: []Crumb{parent}, Narrow: true}
}

// endpointLog is the delivery log of one endpoint, with further filters as pairs of name and value.
func endpointLog(e *endpoint.Endpoint, pairs ...string) string {
	return paths.With(paths.Deliveries(e.Org), append(pairs, "endpoint_id", e.ID.String())...)
}

func undeliveredLog(e *endpoint.Endpoint) string {
	return endpointLog(e, "status", string(delivery.Failed), "status", string(delivery.Exhausted), "status", string(delivery.Held))
}

func (view EndpointView) undeliveredCount(ctx context.Context, count int) string {
	return delivery.Tally{Count: count, More: view.Undelivered.More}.In(language(ctx))
}
