package dashboard

import (
	"cmp"
	"maps"
	"net/url"
	"slices"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

const (
	logPageSize = 50
	maxKeptRows = 200
	// recentBulks is how far back to look for a bulk retry that still runs.
	recentBulks = 10
)

var deliveryRoutes = []Route{
	{get, paths.Deliveries(anyOrg), account.Viewer, showLog},
	{post, paths.Deliveries(anyOrg), account.Viewer, searchLog},
	{get, paths.DeliveriesCSV(anyOrg), account.Viewer, exportLog},
	{get, paths.Delivery(anyOrg, "{id}"), account.Viewer, showDelivery},
	{get, paths.Payload(anyOrg, "{id}"), account.Admin, downloadPayload},
	{get, paths.Retry(anyOrg, "{id}"), account.Admin, askRetry},
	{post, paths.Retry(anyOrg, "{id}"), account.Admin, retryNow},
	{get, paths.BulkRetry(anyOrg), account.Admin, countBulk},
	{post, paths.BulkRetry(anyOrg), account.Admin, startBulk},
	{get, paths.BulkProgress(anyOrg, "{id}"), account.Viewer, showBulk},
	{post, paths.CancelBulk(anyOrg, "{id}"), account.Admin, cancelBulk},
}

func showLog(v *visit) error {
	filter, typed, err := v.logFilter()
	if err != nil {
		return v.refuseLogFilter(err, typed)
	}
	log := templates.DeliveryLog{Filter: filter, Query: v.logQuery()}
	if err := v.readLogRows(&log); err != nil {
		return err
	}
	if err := v.readLogSummary(&log); err != nil {
		return err
	}
	// A live update leaves the form, and what is said about its input, as they are.
	if v.fragment() != templates.DeliveryLogID {
		log.Form = logForm(filter, v.zone())
		if log.Endpoints, err = v.app.Endpoints.List(v.ctx, v.org.ID); err != nil {
			return err
		}
		if log.Unmatched, err = v.app.Deliveries.Unmatched(v.ctx, v.org.ID, filter.Search); err != nil {
			return err
		}
	}
	return v.render(templates.DeliveryLogPage(log))
}

func (v *visit) refuseLogFilter(err error, typed url.Values) error {
	if problem.From(err) == nil || v.fragment() != "" {
		return err
	}
	endpoints, listErr := v.app.Endpoints.List(v.ctx, v.org.ID)
	if listErr != nil {
		return listErr
	}
	return v.refuse(err, func(form templates.Form) templ.Component {
		form.Values = joinedLogFields(typed)
		return templates.DeliveryLogPage(templates.DeliveryLog{Form: form, Endpoints: endpoints})
	})
}

// readLogRows reads the page, and with it the rows that must stay in sight even if they have left
// it: "keep" names those in the address, and "hold" those that the reader is busy with.
func (v *visit) readLogRows(log *templates.DeliveryLog) (err error) {
	page := delivery.Page{Limit: logPageSize}
	if cursor := v.field("cursor"); cursor != "" {
		if page.After, err = delivery.ParseID(cursor); err != nil {
			return problem.ErrBadCursor
		}
	}
	rows, more, err := v.app.Deliveries.List(v.ctx, v.org.ID, log.Filter, page)
	if err != nil {
		return err
	}
	if log.Rows = rows; more {
		log.Next = rows[len(rows)-1].String()
	}
	var missing []delivery.ID
	for _, word := range delivery.Words(slices.Concat(v.r.Form["keep"], v.r.Form["hold"])...) {
		id, err := delivery.ParseID(word)
		if err == nil && len(missing) < maxKeptRows && !slices.ContainsFunc(rows, func(d delivery.Delivery) bool { return d.ID == id }) {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	kept, _, err := v.app.Deliveries.List(v.ctx, v.org.ID, delivery.Filter{IDs: missing}, delivery.Page{Limit: maxKeptRows})
	log.Rows = slices.SortedFunc(slices.Values(slices.Concat(rows, kept)), func(a, b delivery.Delivery) int {
		return cmp.Or(cmp.Compare(b.EventSeq, a.EventSeq), cmp.Compare(b.Endpoint, a.Endpoint))
	})
	return err
}

func (v *visit) readLogSummary(log *templates.DeliveryLog) (err error) {
	if log.Counts, err = v.app.Deliveries.Counts(v.ctx, v.org.ID, log.Filter, delivery.Statuses...); err != nil {
		return err
	}
	bulks, err := v.app.Deliveries.RecentBulks(v.ctx, v.org.ID, recentBulks)
	if err != nil {
		return err
	}
	log.Bulks = slices.DeleteFunc(bulks, func(bulk delivery.Bulk) bool { return bulk.Finished() })
	if !log.OnlyUndelivered() {
		return nil
	}
	log.Troubles = commonTroubles(log.Rows)
	for i := range log.Troubles {
		if err := v.checkRecovery(&log.Troubles[i]); err != nil {
			return err
		}
	}
	return nil
}

// logQuery returns the request's fields that make up a filter, with a long list still by reference.
func (v *visit) logQuery() url.Values {
	query := maps.Clone(v.r.Form)
	maps.DeleteFunc(query, func(name string, _ []string) bool { return !slices.Contains(logFields, name) })
	return query
}
