package dashboard

import (
	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

const (
	requestsPerPage = 50
	// maxRequestDeliveries bounds a page of 200 versions that each went to 50 endpoints.
	maxRequestDeliveries = 250
)

var requestRoutes = []Route{
	{get, paths.Requests(anyOrg), account.Viewer, showRequests},
	{get, paths.Request(anyOrg, "{request}"), account.Viewer, showRequest},
}

func showRequests(v *visit) error {
	var filter kyc.Filter
	if words := delivery.Words(v.field("q")); len(words) == 1 {
		filter.Search = words[0] // without the quotes or comma that were copied along
	} else {
		filter.Search = v.field("q")
	}
	for _, word := range delivery.Words(v.r.Form["status"]...) {
		status, err := kyc.ParseStatus(word)
		if err != nil {
			return err
		}
		filter.Statuses = append(filter.Statuses, status)
	}
	requests, next, err := v.app.Requests.List(v.ctx, v.org.ID, filter, v.field("cursor"), requestsPerPage)
	if err != nil {
		return err
	}
	return v.render(templates.RequestsPage(requests, next, templates.Form{Values: v.r.Form}))
}

func showRequest(v *visit) error {
	request, err := v.app.Requests.Get(v.ctx, v.org.ID, v.r.PathValue("request"))
	if err != nil {
		return err
	}
	history, err := v.app.Requests.History(v.ctx, v.org.ID, request.ID)
	if err != nil {
		return err
	}
	filter := delivery.Filter{RequestIDs: []string{request.ID}, Types: []string{event.StatusTypePrefix + "*"}}
	rows, more, err := v.app.Deliveries.List(v.ctx, v.org.ID, filter, delivery.Page{Limit: maxRequestDeliveries})
	if err != nil {
		return err
	}
	versions := make([]templates.RequestVersion, len(history))
	for i, change := range history {
		versions[i] = templates.RequestVersion{Event: change, Cut: more && change.Seq <= rows[len(rows)-1].EventSeq}
		for _, row := range rows {
			if row.EventSeq == change.Seq {
				versions[i].Deliveries = append(versions[i].Deliveries, row)
			}
		}
	}
	return v.render(templates.RequestPage(request, versions))
}
