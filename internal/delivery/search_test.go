package delivery_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
)

func anyOf[T comparable](wanted []T, values ...T) bool {
	return len(wanted) == 0 || slices.ContainsFunc(values, func(value T) bool { return slices.Contains(wanted, value) })
}

// matches says in plain Go what a filter means.
func matches(f delivery.Filter, d delivery.Delivery) bool {
	return anyOf(f.Statuses, d.Status) && anyOf(f.Endpoints, d.Endpoint) && anyOf(f.Classes, d.Class()) && anyOf(f.IDs, d.ID) &&
		anyOf(f.EventIDs, d.EventID) && anyOf(f.RequestIDs, d.RequestID) && anyOf(f.Search, d.EventID, d.RequestID, d.String()) &&
		(len(f.Types) == 0 || slices.ContainsFunc(f.Types, func(pattern string) bool { return endpoint.Matches(pattern, d.Type) })) &&
		!d.EventTime().Before(f.From) && (f.To.IsZero() || d.EventTime().Before(f.To))
}

// mixedLog returns a server that has stopped with deliveries of every status but pending, and those.
func mixedLog(t *testing.T) (*apptest.Server, []delivery.Delivery) {
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	var endpoints []*endpoint.Endpoint
	for _, org := range []string{"other", "acme"} {
		s.AddOrg(t, org)
		endpoints = nil
		for _, status := range []int{200, 302, 404, 500} {
			endpoints = append(endpoints, s.AddEndpoint(t, org, apptest.NewReceiver(t, status).URL))
		}
	}
	publish := func(org string, round int) {
		for i, eventType := range []string{"doc.seen", "doc_seen", "doc.lost", "user.left"} {
			_, err := s.Events.Publish(t.Context(), org, event.Draft{
				ID: fmt.Sprintf("e%d_%d", round, i), Type: eventType, RequestID: fmt.Sprint("req_", i%3), Data: []byte(`{}`),
			})
			require.NoError(t, err)
		}
		s.AwaitCount(t, org, delivery.Failed, 12)
		s.AwaitCount(t, org, delivery.Pending, 0)
	}
	publish("other", 0)
	publish("acme", 0)
	s.DB.Advance(2 * time.Hour)
	s.AwaitCount(t, "acme", delivery.Exhausted, 12)
	publish("acme", 1)
	s.Stop()
	s.ChangeEndpoint(t, endpoints[1], endpoint.Change{Paused: new(true)})
	require.NoError(t, s.Endpoints.Delete(t.Context(), admin, endpoints[2].Ref()))
	all, _, err := s.Deliveries.List(t.Context(), "acme", delivery.Filter{}, delivery.Page{Limit: 100})
	require.NoError(t, err)
	require.Len(t, all, 32)
	return s, all
}

func TestEveryFilterAgreesWithItsMeaning(t *testing.T) {
	t.Parallel()
	s, all := mixedLog(t)
	random := rand.New(rand.NewPCG(1, 2))
	some := func() delivery.Delivery { return all[random.IntN(len(all))] }
	setters := []func(*delivery.Filter){
		func(f *delivery.Filter) { f.Statuses = append(f.Statuses, some().Status, delivery.Pending) },
		func(f *delivery.Filter) { f.Endpoints = append(f.Endpoints, some().Endpoint) },
		func(f *delivery.Filter) { f.Types = append(f.Types, []string{some().Type, "DOC.*"}[random.IntN(2)]) },
		func(f *delivery.Filter) { f.Classes = append(f.Classes, some().Class()) },
		func(f *delivery.Filter) { f.From = all[16+random.IntN(16)].EventTime() },
		func(f *delivery.Filter) { f.To = all[random.IntN(16)].EventTime() },
		func(f *delivery.Filter) { f.IDs = append(f.IDs, some().ID, some().ID) },
		func(f *delivery.Filter) { f.EventIDs = append(f.EventIDs, some().EventID, "unknown") },
		func(f *delivery.Filter) { f.RequestIDs = append(f.RequestIDs, some().RequestID) },
		func(f *delivery.Filter) {
			f.Search = append(f.Search, some().String(), some().EventID, some().RequestID)
		},
	}
	for range 120 {
		var typed delivery.Filter
		for range 1 + random.IntN(3) {
			setters[random.IntN(len(setters))](&typed)
		}
		filter, err := delivery.ParseFilter(typed.Values(), time.UTC)
		require.NoError(t, err)
		page := delivery.Page{Limit: 3 + random.IntN(9), OldestFirst: random.IntN(2) == 0}
		var want, got []delivery.ID
		for _, d := range all {
			if matches(typed, d) {
				want = append(want, d.ID)
			}
		}
		if page.OldestFirst {
			slices.Reverse(want)
		}
		for more := true; more; {
			var rows []delivery.Delivery
			rows, more, err = s.Deliveries.List(t.Context(), "acme", filter, page)
			require.NoError(t, err)
			for _, row := range rows {
				got, page.After = append(got, row.ID), row.ID
			}
		}
		require.Equal(t, want, got, "%+v", typed)
	}

	counts, err := s.Deliveries.Counts(t.Context(), "acme", delivery.Filter{}, delivery.Statuses...)
	require.NoError(t, err)
	assert.Equal(t, map[delivery.Status]int{"pending": 0, "failed": 4, "delivered": 8, "exhausted": 12, "held": 4, "cancelled": 4}, counts)
	_, err = s.Deliveries.Get(t.Context(), delivery.Key{Org: "other", ID: all[0].ID})
	assert.ErrorIs(t, err, delivery.ErrNotFound)
}

func TestParseFilterTakesWhatPeopleType(t *testing.T) {
	t.Parallel()
	filter, err := delivery.ParseFilter(url.Values{
		"status": {" Failed, EXHAUSTED ", ""}, "q": {"\uFEFF\"req_1\";\r\n„req_2“\treq_1\x00"}, "to": {"2.1.2027"},
	}, time.UTC)
	require.NoError(t, err)
	assert.Equal(t, []delivery.Status{delivery.Failed, delivery.Exhausted}, filter.Statuses)
	assert.Equal(t, []string{"req_1", "req_2"}, filter.Search)
	assert.Equal(t, time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC), filter.To)

	for field, values := range map[string]url.Values{
		"status": {"status": {"lost"}}, "class": {"class": {"6xx"}}, "endpoint_id": {"endpoint_id": {"1"}}, "id": {"id": {"dlv_"}},
		"from": {"from": {"01/02/2027"}}, "to": {"from": {"2027-01-02"}, "to": {"2026-01-02"}},
	} {
		_, err := delivery.ParseFilter(values, time.UTC)
		require.True(t, problem.Is(err, http.StatusUnprocessableEntity), field)
		assert.Equal(t, field, problem.From(err).Field)
	}
}

func FuzzParseFilter(f *testing.F) {
	f.Add("status=failed&q=a,b&from=2027-01-02T10:00:00%2B01:00&id=dlv_000000000000a000000000000b&type=kyc.*")
	f.Fuzz(func(t *testing.T, query string) {
		fields, _ := url.ParseQuery(query)
		if filter, err := delivery.ParseFilter(fields, time.UTC); err == nil {
			again, err := delivery.ParseFilter(filter.Values(), time.UTC)
			require.NoError(t, err)
			assert.ElementsMatch(t, filter.Search, again.Search)
			assert.True(t, filter.From.Equal(again.From) && filter.To.Equal(again.To))
		}
	})
}
