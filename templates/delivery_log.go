package templates

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/diagnosis"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates/paths"
)

// DeliveryLogID is the id of the part of the log that updates live.
const DeliveryLogID = "log"

// longSearch is the number of IDs from which a search is too costly to repeat every few seconds.
const longSearch = 200

var undelivered = []delivery.Status{delivery.Failed, delivery.Exhausted}

// DeliveryLog is one view of the log. If its form has a problem, it has only that and the endpoints.
type DeliveryLog struct {
	Form      Form
	Endpoints []*endpoint.Endpoint
	Unmatched []string

	Filter   delivery.Filter
	Query    url.Values // the filter as the address has it
	Counts   map[delivery.Status]int
	Rows     []delivery.Delivery
	Next     string // the cursor of the next page
	Troubles []DeliveryTrouble
	Bulks    []delivery.Bulk // those that are running
}

// DeliveryTrouble is why deliveries to one endpoint fail.
type DeliveryTrouble struct {
	Example   *delivery.Delivery
	Diagnosis diagnosis.Diagnosis
	Recovered bool // the endpoint has accepted a webhook since
	Changed   bool // its settings were saved since
}

// TroubleOf explains a delivery that waits for a cure.
func TroubleOf(d *delivery.Delivery) (DeliveryTrouble, bool) {
	cause, failed := diagnosis.Of(d.Outcome)
	attempted := d.AttemptCount > 0 && d.LastAttemptAt != nil
	return DeliveryTrouble{Example: d, Diagnosis: cause}, failed && attempted && (d.CanRetry() || d.Status == delivery.Held)
}

// OnlyUndelivered reports whether the view is of failed or exhausted deliveries alone.
func (log DeliveryLog) OnlyUndelivered() bool {
	other := func(status delivery.Status) bool { return !slices.Contains(undelivered, status) }
	return len(log.Filter.Statuses) > 0 && !slices.ContainsFunc(log.Filter.Statuses, other)
}

func (log DeliveryLog) count(statuses []delivery.Status) (sum int) {
	for _, status := range statuses {
		sum += log.Counts[status]
	}
	return sum
}

// retryable counts the failed and exhausted deliveries that match.
func (log DeliveryLog) retryable() int {
	return log.count(slices.DeleteFunc(slices.Clone(undelivered), func(status delivery.Status) bool {
		return len(log.Filter.Statuses) > 0 && !slices.Contains(log.Filter.Statuses, status)
	}))
}

// narrowed reports whether the view has a filter beside its status.
func (log DeliveryLog) narrowed() bool {
	filter := log.Filter
	filter.Statuses = nil
	return len(filter.Values()) > 0
}

func (log DeliveryLog) tabs(ctx context.Context) (tabs []Tab) {
	current := slices.Compact(slices.Sorted(slices.Values(log.Filter.Statuses)))
	add := func(label string, statuses, counted []delivery.Status) {
		tabs = append(tabs, Tab{
			Label: t(ctx, label), Count: cappedCount(ctx, log.count(counted)), URL: deliveryLogPath(ctx, log.Query, statuses),
			Current: slices.Equal(current, slices.Sorted(slices.Values(statuses))),
		})
	}
	add("log.tab.all", nil, delivery.Statuses)
	add("log.tab.attention", undelivered, undelivered)
	for _, status := range []delivery.Status{
		delivery.Failed, delivery.Exhausted, delivery.Pending, delivery.Delivered, delivery.Held, delivery.Cancelled,
	} {
		rare := status == delivery.Held || status == delivery.Cancelled
		if only := []delivery.Status{status}; !rare || log.Counts[status] > 0 || slices.Contains(current, status) {
			add("shell.status."+string(status), only, only)
		}
	}
	return tabs
}

// deliveryLogPath returns the address of the log for a filter, with other statuses.
func deliveryLogPath(ctx context.Context, filter url.Values, statuses []delivery.Status) string {
	query := delivery.Filter{Statuses: statuses}.Values()
	for name, values := range filter {
		if name != "status" {
			query[name] = values
		}
	}
	return paths.WithValues(paths.Deliveries(orgID(ctx)), query)
}

// here is this view's address, without the rows that one live update was asked to hold.
func (log DeliveryLog) here(ctx context.Context) string {
	return hereWith(ctx, frameOf(ctx).URL.Query(), "hold", "")
}

func (log DeliveryLog) retryAll(ctx context.Context) (href string, button Button) {
	query := maps.Clone(log.Query)
	query.Set("all", "1")
	button = Button{Label: t(ctx, "log.bulk.all", "Count", log.retryable()), Icon: IconRetry, Kind: Primary}
	if log.retryable() > delivery.MaxCount {
		button.Label = t(ctx, "log.bulk.all_many")
	}
	return paths.WithValues(paths.BulkRetry(orgID(ctx)), query), button
}

// interval is short while a person waits for the result of a retry.
func (log DeliveryLog) interval() string {
	awaited := slices.ContainsFunc(log.Rows, func(d delivery.Delivery) bool {
		return d.Round > 1 && d.Status == delivery.Pending && d.WaitsFor == ""
	})
	long := deliveryFilterIDs(log.Filter) > longSearch
	switch {
	case long && awaited:
		return "5s"
	case long:
		return "30s"
	case awaited:
		return "1s"
	default:
		return "3s"
	}
}

func deliveryFilterIDs(f delivery.Filter) int {
	return len(f.Search) + len(f.IDs) + len(f.EventIDs) + len(f.RequestIDs)
}
