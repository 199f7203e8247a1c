package dashboard

import (
	"slices"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// showEndpoints puts first those that need attention.
func showEndpoints(v *visit) error {
	all, err := v.app.Endpoints.List(v.ctx, v.org.ID)
	if err != nil {
		return err
	}
	healths, err := v.app.Health.OfOrg(v.ctx, v.org.ID)
	if err != nil {
		return err
	}
	var rows []templates.EndpointRow
	for _, status := range health.Statuses {
		for _, e := range all {
			if healths[e.ID].Status == status {
				rows = append(rows, templates.EndpointRow{Endpoint: e, Health: healths[e.ID]})
			}
		}
	}
	return v.render(templates.EndpointsPage(rows))
}

func (v *visit) endpointRow(e *endpoint.Endpoint) (templates.EndpointRow, error) {
	found, err := v.app.Health.Of(v.ctx, e.Ref())
	return templates.EndpointRow{Endpoint: e, Health: found}, err
}

// showEndpoint reads only what the page, or the fragment that polls, needs.
func showEndpoint(v *visit, e *endpoint.Endpoint) (err error) {
	needs := func(fragment string) bool { return slices.Contains([]string{"", fragment}, v.fragment()) }
	view := templates.EndpointView{After: templates.After(v.field("after"))}
	if view.EndpointRow, err = v.endpointRow(e); err != nil {
		return err
	}
	if needs(templates.EndpointHealthFragment) {
		if view.Series, err = v.app.Health.Series(v.ctx, e.Ref(), health.ParseSpan(v.field("span"))); err != nil {
			return err
		}
	}
	if needs(templates.EndpointCountsFragment) {
		if err := v.countEndpointDeliveries(&view); err != nil {
			return err
		}
	}
	if needs("") && v.role == account.Owner {
		choices, err := v.app.Alerts.Choices(v.ctx, e.Ref(), v.visitor.Email)
		if err != nil {
			return err
		}
		view.Emails = &choices
	}
	return v.render(templates.EndpointPage(view))
}

// offerCount is where the offer to retry stops counting, since the page asks again every few
// seconds. The step that the offer leads to counts on.
const offerCount = 500

func (v *visit) countEndpointDeliveries(view *templates.EndpointView) (err error) {
	filter := deliveriesTo(view.Endpoint)
	if view.Counts, err = v.app.Deliveries.Counts(v.ctx, view.Org, filter, templates.EndpointStatuses...); err != nil {
		return err
	}
	if v.role.AtLeast(account.Admin) {
		view.Undelivered, err = v.app.Deliveries.Preview(v.ctx, view.Org, delivery.Selection{Filter: filter}, offerCount)
	}
	return err
}

func saveEndpointEmails(v *visit, e *endpoint.Endpoint) error {
	var choices alert.Choices
	if err := v.readFlags(map[string]*bool{"slow": &choices.Slow, "errors": &choices.Errors, "recovery": &choices.Recovery}); err != nil {
		return err
	}
	if err := v.app.Alerts.SetChoices(v.ctx, e.Ref(), v.visitor.Email, choices); err != nil {
		return err
	}
	return v.done(paths.Endpoint(e.Org, e.ID.String()), "endpoints.emails.saved")
}
