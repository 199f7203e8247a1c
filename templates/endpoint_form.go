package templates

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/operational"
)

// offeredType is a line of the event-type picker. A pattern has no sample.
type offeredType struct{ name, meaning, sample string }

func offeredTypes(ctx context.Context) []offeredType {
	var offered []offeredType
	if orgID(ctx) != account.Operations {
		offered = append(offered, offeredType{name: "kyc.request.*", meaning: t(ctx, "endpoints.form.all_requests")})
	}
	for _, known := range operational.CatalogueOf(orgID(ctx)) {
		offered = append(offered, offeredType{name: known.Type, meaning: known.Description(language(ctx)), sample: indentedJSON(known.Sample)})
	}
	return offered
}

// splitEventTypes sorts the form's event types into the picker's boxes and its text field.
func splitEventTypes(form Form, offered []offeredType) (ticked, typed Form) {
	ticked = Form{Values: url.Values{}}
	var others []string
	for _, word := range delivery.Words(form.Values["event_types"]...) {
		if at := slices.IndexFunc(offered, func(offer offeredType) bool { return strings.EqualFold(offer.name, word) }); at >= 0 {
			ticked.Values.Add("event_types", offered[at].name)
		} else {
			others = append(others, word)
		}
	}
	return ticked, Form{Values: url.Values{"event_types": {strings.Join(others, ", ")}}, Problem: form.Problem}
}

// Ticked returns the values of a form in which the checkboxes that are true are ticked.
func Ticked(boxes map[string]bool) url.Values {
	values := url.Values{}
	for name, on := range boxes {
		if on {
			values.Set(name, "1")
		}
	}
	return values
}

// TypedHeaders reads the custom headers of an endpoint's form, without its empty rows.
func TypedHeaders(form url.Values) (headers []endpoint.Header) {
	values := form["header_value"]
	for i, name := range form["header_name"] {
		header := endpoint.Header{Name: name}
		if i < len(values) {
			header.Value = values[i]
		}
		if strings.TrimSpace(header.Name+header.Value) != "" {
			headers = append(headers, header)
		}
	}
	return headers
}

func headerValueHint(ctx context.Context, name string, stored []endpoint.Header) string {
	if slices.ContainsFunc(stored, func(header endpoint.Header) bool { return strings.EqualFold(header.Name, name) }) {
		return t(ctx, "endpoints.form.header_stored")
	}
	return t(ctx, "endpoints.form.header_value")
}
