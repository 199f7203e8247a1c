package dashboard

import (
	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates"
)

func showEndpoints(v *visit) error {
	all, err := v.app.Endpoints.List(v.ctx, v.org.ID)
	if err != nil {
		return err
	}
	rows := make([]templates.EndpointRow, len(all))
	for i, e := range all {
		if rows[i], err = v.endpointRow(e); err != nil {
			return err
		}
	}
	return v.render(templates.EndpointsPage(rows))
}

func (v *visit) endpointRow(e *endpoint.Endpoint) (templates.EndpointRow, error) {
	return templates.EndpointRow{Endpoint: e}, nil
}

func showEndpoint(v *visit, e *endpoint.Endpoint) (err error) {
	view := templates.EndpointView{After: templates.After(v.field("after"))}
	if view.EndpointRow, err = v.endpointRow(e); err != nil {
		return err
	}
	if view.Counts, err = v.app.Deliveries.Counts(v.ctx, e.Org, deliveriesTo(e), templates.EndpointStatuses...); err != nil {
		return err
	}
	if v.role.AtLeast(account.Admin) {
		view.Undelivered, err = v.app.Deliveries.Preview(v.ctx, e.Org, delivery.Selection{Filter: deliveriesTo(e)}, delivery.MaxCount)
		if err != nil {
			return err
		}
	}
	return v.render(templates.EndpointPage(view))
}
