package dashboard

import (
	"slices"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/timetext"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// maxPreviewed is how many deliveries a page can check for being superseded, and still come at once.
const maxPreviewed = 1000

// bulkSelection reads what a bulk retry is to send: the deliveries in "id", or with "all" those
// that match the filter. Neither is never taken to mean everything.
func (v *visit) bulkSelection() (selection delivery.Selection, err error) {
	if selection.Filter, _, err = v.logFilter(); err != nil {
		return selection, err
	}
	var all bool
	if err := v.readFlags(map[string]*bool{
		"all": &all, "include_superseded": &selection.IncludeSuperseded,
		"include_delivered": &selection.IncludeDelivered, "include_never_sent": &selection.IncludeNeverSent,
	}); err != nil {
		return selection, err
	}
	if selection.AsOf, err = timetext.Start("as_of", v.field("as_of"), time.UTC); err != nil {
		return selection, err
	}
	ids := selection.Filter.IDs
	if len(ids) == 0 {
		if !all {
			return selection, problem.Field("id", "log.bulk.nothing_chosen")
		}
		return selection, nil
	}
	selection.IncludeNeverSent = false // It would look past the IDs.
	own, _, err := v.app.Deliveries.List(v.ctx, v.org.ID, delivery.Filter{IDs: ids}, delivery.Page{Limit: 1})
	if err == nil && len(own) == 0 {
		err = delivery.ErrNotFound
	}
	return selection, err
}

// countBulk is the step before a bulk retry. Its form sends only what was counted.
func countBulk(v *visit) error {
	selection, err := v.bulkSelection()
	if err != nil {
		return err
	}
	if selection.AsOf.IsZero() {
		selection.AsOf = v.app.DB.Now()
	}
	count := templates.BulkCount{BulkScope: templates.BulkScope{Selection: selection, Query: v.logQuery()}}
	matches, err := v.app.Deliveries.Matches(v.ctx, v.org.ID, selection)
	if err != nil {
		return err
	}
	// Events that were never sent have no delivery to match, so only a preview counts them.
	if matches.More || (matches.Count > maxPreviewed && !selection.IncludeNeverSent) {
		count.Matches = matches
	} else if count.Preview, err = v.app.Deliveries.Preview(v.ctx, v.org.ID, selection, delivery.MaxCount); err != nil {
		return err
	}
	if count.Endpoints, err = v.app.Endpoints.List(v.ctx, v.org.ID); err != nil {
		return err
	}
	if filter := selection.Filter; len(filter.Statuses) == 0 || slices.Contains(filter.Statuses, delivery.Delivered) {
		filter.Statuses = []delivery.Status{delivery.Delivered}
		delivered, _, err := v.app.Deliveries.List(v.ctx, v.org.ID, filter, delivery.Page{Limit: 1})
		if err != nil {
			return err
		}
		count.HasDelivered = len(delivered) > 0
	}
	return v.render(templates.BulkCountPage(count))
}

func startBulk(v *visit) error {
	selection, err := v.bulkSelection()
	if err != nil {
		return err
	}
	bulk, err := v.app.Deliveries.StartBulk(v.ctx, v.actor(), v.org.ID, selection)
	if err != nil {
		return err
	}
	return v.redirect(paths.BulkProgress(v.org.ID, bulk.ID.String()))
}

func showBulk(v *visit) error {
	id, err := delivery.ParseBulkID(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	var progress templates.BulkProgress
	if progress.Bulk, err = v.app.Deliveries.Bulk(v.ctx, v.org.ID, id); err != nil {
		return err
	}
	if progress.Selection, err = v.app.Deliveries.BulkSelection(v.ctx, progress.Bulk); err != nil {
		return err
	}
	if progress.Endpoints, err = v.app.Endpoints.List(v.ctx, v.org.ID); err != nil {
		return err
	}
	// Only the result has links with the filter, so that the updates before it store no list.
	if progress.Bulk.Finished() {
		if progress.Query, err = v.app.Deliveries.ShortValues(v.ctx, v.org.ID, progress.Selection.Filter); err != nil {
			return err
		}
	}
	return v.render(templates.BulkProgressPage(progress))
}

func cancelBulk(v *visit) error {
	id, err := delivery.ParseBulkID(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := v.app.Deliveries.CancelBulk(v.ctx, v.actor(), v.org.ID, id); err != nil {
		return err
	}
	return v.redirect(paths.BulkProgress(v.org.ID, id.String()))
}
