package dashboard

import (
	"slices"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/diagnosis"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
)

const maxTroubles = 3

// commonTroubles groups the rows by endpoint and cause, and returns the latest failure of each of
// the largest groups.
func commonTroubles(rows []delivery.Delivery) (troubles []templates.DeliveryTrouble) {
	type group struct {
		to    endpoint.ID
		cause diagnosis.Diagnosis
	}
	groupOf := func(trouble templates.DeliveryTrouble) group {
		return group{trouble.Example.Endpoint, trouble.Diagnosis}
	}
	sizes, places := map[group]int{}, map[group]int{}
	for i := range rows {
		trouble, found := templates.TroubleOf(&rows[i])
		if !found {
			continue
		}
		own := groupOf(trouble)
		if sizes[own]++; sizes[own] == 1 {
			places[own], troubles = len(troubles), append(troubles, trouble)
		} else if rows[i].LastAttemptAt.After(*troubles[places[own]].Example.LastAttemptAt) {
			troubles[places[own]] = trouble
		}
	}
	slices.SortStableFunc(troubles, func(a, b templates.DeliveryTrouble) int { return sizes[groupOf(b)] - sizes[groupOf(a)] })
	return troubles[:min(len(troubles), maxTroubles)]
}

// checkRecovery looks for signs that a trouble is over: after the failure, the endpoint was edited,
// or its newest delivered event arrived.
func (v *visit) checkRecovery(trouble *templates.DeliveryTrouble) error {
	failed := trouble.Example
	to, err := v.app.Endpoints.Get(v.ctx, failed.EndpointRef())
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	trouble.Changed = !to.Paused() && to.UpdatedAt.After(*failed.LastAttemptAt)
	filter := delivery.Filter{Statuses: []delivery.Status{delivery.Delivered}, Endpoints: []endpoint.ID{to.ID}}
	rows, _, err := v.app.Deliveries.List(v.ctx, v.org.ID, filter, delivery.Page{Limit: 1})
	trouble.Recovered = len(rows) > 0 && rows[0].DeliveredAt != nil && rows[0].DeliveredAt.After(*failed.LastAttemptAt)
	return err
}
