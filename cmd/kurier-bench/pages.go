package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kurier/kurier/templates/paths"
)

const (
	pageTarget = 50 * time.Millisecond
	pageViews  = 20
)

type idList struct {
	Data       []struct{ ID string }
	NextCursor string `json:"next_cursor"`
}

// pages times the dashboard and the API's lists for an organisation with a large history.
func (b *bench) pages(ctx context.Context, k *kurier, org string, stored int) error {
	operator, err := k.signIn(ctx)
	if err != nil {
		return err
	}
	daysAgo := func(days int) string { return time.Now().AddDate(0, 0, -days).UTC().Format(time.DateOnly) }
	// See history.sql: one in 200 is exhausted, over 29 days that end a day ago.
	lastExhausted := func(count int) string {
		days := 1 + 29*float64(200*count)/float64(stored)
		return time.Now().Add(-time.Duration(days * float64(24*time.Hour))).UTC().Format(time.RFC3339)
	}
	var deep, endpoints idList
	if err := k.api(ctx, http.MethodGet, "/orgs/"+org+"/deliveries?to="+daysAgo(25), "", &deep); err != nil {
		return err
	}
	if err := k.api(ctx, http.MethodGet, "/orgs/"+org+"/endpoints", "", &endpoints); err != nil {
		return err
	}
	request, endpoint, delivery := fmt.Sprint("req_old_", stored/6), endpoints.Data[0].ID, deep.Data[0].ID
	var pasted []string
	for i := range 100 {
		pasted = append(pasted, fmt.Sprint("req_old_", i*stored/400))
	}
	log, requests, api := paths.Deliveries(org), paths.Requests(org), "/api/v1/orgs/"+org
	filters := []string{
		"", "?status=failed&status=exhausted", "?status=cancelled", "?type=kyc.request.expired", "?class=3xx",
		"?status=delivered&endpoint_id=" + endpoint, "?status=exhausted&type=kyc.request.*&from=" + daysAgo(21) + "&to=" + daysAgo(20),
		"?request_id=" + request, "?event_id=evt_old_7",
	}
	pages := []string{
		log + "?q=" + request, log + "?q=" + strings.Join(pasted, "+"), log + "?q=nothing", log + "?to=" + daysAgo(25),
		paths.Delivery(org, delivery), paths.Payload(org, delivery), paths.BulkRetry(org) + "?all=1",
		paths.Webhooks(org), paths.Endpoint(org, endpoint), paths.EditEndpoint(org, endpoint), paths.EndpointOptions(org, endpoint),
		requests, requests + "?status=expired", requests + "?q=req_old_1", paths.Request(org, request),
		// The worst cases of their pages: just few enough to check each, a day's events to check, and many matches that are all old.
		paths.BulkRetry(org) + "?all=1&from=" + lastExhausted(950),
		paths.BulkRetry(org) + "?all=1&include_never_sent=1&endpoint_id=" + endpoint + "&from=" + daysAgo(2), requests + "?q=req_old_2",
		paths.Settings(org), paths.Members(org), paths.Keys(org), paths.Audit(org), paths.Mail(org), paths.Profile,
		paths.OperatorOrgs, paths.OperatorBacklog, paths.OperatorMail, paths.OperatorAudit, paths.OperatorKeys,
		paths.OperatorRefusals, paths.OperatorResend, paths.Operators,
		api + "/deliveries?limit=250&to=" + daysAgo(25) + "&cursor=" + deep.NextCursor, api + "/deliveries/" + delivery,
		api + "/events", api + "/events?type=kyc.request.expired", api + "/events?to=" + daysAgo(25), api + "/catch-up/events?from=" + daysAgo(15),
		api + "/kyc/requests", api + "/kyc/requests?status=expired", api + "/kyc/requests?updated_after=" + daysAgo(15),
		api + "/kyc/requests?created_before=" + daysAgo(25), api + "/catch-up/requests?from=" + daysAgo(15),
	}
	for _, filter := range filters {
		pages = append(pages, log+filter, api+"/deliveries"+filter)
	}
	for _, path := range pages {
		times := make([]time.Duration, pageViews)
		for i := range times {
			began := time.Now()
			if err := operator.get(ctx, path); err != nil {
				return err
			}
			times[i] = time.Since(began)
		}
		// Of 20 views, the 95th percentile is the second slowest.
		p95, shown := percentile(times, 90), strings.NewReplacer(paths.Webhooks(org), "…", paths.Org(org), "…").Replace(path)
		report(fmt.Sprintf("  %.60s", shown), "p95 "+ms(p95), "50 ms", p95 < pageTarget)
	}
	return nil
}
