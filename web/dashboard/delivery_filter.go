package dashboard

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var logFields = []string{"status", "endpoint_id", "type", "class", "from", "to", "q", "id", "event_id", "request_id", "list"}

// logFilter reads the filter that the log, its export and a bulk retry share. It also returns the
// fields as they were typed.
func (v *visit) logFilter() (filter delivery.Filter, typed url.Values, err error) {
	if typed, err = v.app.Deliveries.ExpandList(v.ctx, v.org.ID, v.logQuery()); err != nil {
		return filter, typed, err
	}
	filter, err = delivery.ParseFilter(typed, v.zone())
	return filter, typed, err
}

// searchLog turns the filter form into an address that holds the whole view, and means the same in
// any time zone. The form is posted because a pasted list may not fit into an address.
func searchLog(v *visit) error {
	chosen := func(period templates.LogPeriod) bool { return period.Name == v.field("last") }
	if i := slices.IndexFunc(templates.LogPeriods, chosen); i >= 0 {
		v.r.Form.Set("from", v.app.DB.Now().Add(-templates.LogPeriods[i].Length).In(v.zone()).Format(templates.LogTimeLayout))
		v.r.Form.Del("to")
	}
	filter, typed, err := v.logFilter()
	if err != nil {
		return v.refuseLogFilter(err, typed)
	}
	query, err := v.app.Deliveries.ShortValues(v.ctx, v.org.ID, filter)
	if err != nil {
		return err
	}
	return v.redirect(paths.WithValues(paths.Deliveries(v.org.ID), query))
}

// logForm shows a filter with its times in the zone.
func logForm(filter delivery.Filter, zone *time.Location) templates.Form {
	values := joinedLogFields(filter.Values())
	values.Set("q", strings.Join(filter.Search, "\n"))
	for name, at := range map[string]time.Time{"from": filter.From, "to": filter.To} {
		if !at.IsZero() {
			values.Set(name, at.In(zone).Format(templates.LogTimeLayout))
		}
	}
	return templates.Form{Values: values}
}

// joinedLogFields gives each field one value, since the form has one control for each.
func joinedLogFields(fields url.Values) url.Values {
	joined := url.Values{}
	for name, values := range fields {
		joined.Set(name, strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD"))
	}
	return joined
}
