package resend_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/resend"
)

func preview(t *testing.T, s *apptest.Server, order resend.Order) (*resend.Plan, *resend.Preview) {
	t.Helper()
	plan, err := s.Resend.Plan(t.Context(), order)
	require.NoError(t, err)
	counted, err := s.Resend.Preview(t.Context(), plan)
	require.NoError(t, err)
	return plan, counted
}

func TestPreviewNamesEveryIDThatLeadsToNothing(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	s.AddOrg(t, "acme")
	s.AddOrg(t, "other")
	s.SetStatus(t, "other", "foreign", "approved")
	s.SetStatus(t, "acme", "unheard", "approved")
	receiver := apptest.NewReceiver(t, http.StatusBadGateway)
	gone := s.AddEndpoint(t, "acme", receiver.URL)
	s.Await(t, "acme", s.SetStatus(t, "acme", "orphan", "approved"), delivery.Failed, 1)
	require.NoError(t, s.Endpoints.Delete(t.Context(), account.CommandLine, gone.Ref()))
	to := s.AddEndpoint(t, "acme", receiver.URL+"?token=1")
	lost := s.SetStatus(t, "acme", "lost", "approved")
	s.Await(t, "acme", lost, delivery.Failed, 1)
	s.Await(t, "acme", s.SetStatus(t, "acme", "reversed", "approved"), delivery.Failed, 1)
	receiver.Answer(http.StatusOK)
	s.Await(t, "acme", s.SetStatus(t, "acme", "reversed", "rejected"), delivery.Delivered, 1)
	s.Await(t, "acme", s.SetStatus(t, "acme", "fine", "approved"), delivery.Delivered, 1)

	list, err := resend.ListOf("lost,typo;foreign unheard", "orphan", "reversed", "fine")
	require.NoError(t, err)
	order := resend.Order{Org: " acme ", List: list, Zone: time.UTC}
	plan, counted := preview(t, s, order)
	assert.Equal(t, &resend.Preview{
		Send: delivery.Tally{Count: 1}, Superseded: delivery.Tally{Count: 1}, Delivered: delivery.Tally{Count: 2},
		Unsent: []resend.Unsent{
			{Reason: resend.NotFound, IDs: []string{"typo", "foreign"}},
			{Reason: resend.NoDelivery, IDs: []string{"unheard"}},
			{Reason: resend.Cancelled, IDs: []string{"orphan"}},
			{Reason: resend.Delivered, IDs: []string{"fine"}},
			{Reason: resend.Superseded, IDs: []string{"reversed"}},
		},
	}, counted)

	order.IncludeDelivered, order.IncludeSuperseded, order.Endpoint = true, true, receiver.URL+"/"
	wider, counted := preview(t, s, order)
	assert.Equal(t, []endpoint.ID{to.ID}, wider.Selection.Filter.Endpoints)
	assert.Equal(t, 4, counted.Send.Count)

	bulk, err := s.Resend.Start(t.Context(), account.CommandLine, plan)
	require.NoError(t, err)
	assert.Equal(t, 1, bulk.Queued)
	s.Await(t, "acme", lost, delivery.Delivered, 1)
	again, err := s.Resend.Start(t.Context(), account.CommandLine, plan)
	require.NoError(t, err)
	assert.Nil(t, again, "a plan that is started twice sends once")

	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	s.SetStatus(t, "acme", "typo", "pending")
	order.Endpoint = strings.ToUpper(to.ID.String())
	_, counted = preview(t, s, order)
	assert.Equal(t, 3, counted.Paused.Count)
	assert.Equal(t, 2, counted.Waiting.Count)
	assert.Contains(t, counted.Unsent, resend.Unsent{Reason: resend.Waiting, IDs: []string{"typo"}})
}

func TestAWindowTakesEventTimesAndSaysWhichZoneItAssumed(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(100*time.Hour))
	s.AddOrg(t, "acme")
	s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusNotFound).URL)
	var middle time.Time
	for i := range 3 {
		s.DB.Advance(time.Hour)
		if row := s.Await(t, "acme", s.Publish(t, "acme"), delivery.Failed, 1); i == 1 {
			middle = row.EventTime()
		}
	}
	zone := time.FixedZone("Far/East", 9*3600)
	around := func(layout string) resend.Order {
		return resend.Order{
			Org: "acme", Zone: zone,
			From: middle.Add(-time.Minute).In(zone).Format(layout), To: middle.Add(time.Minute).In(zone).Format(layout),
		}
	}
	for layout, assumed := range map[string]string{"2.1.2006 15:04": "Far/East", time.RFC3339: ""} {
		plan, counted := preview(t, s, around(layout))
		assert.Equal(t, assumed, plan.AssumedZone)
		assert.Equal(t, 1, counted.Send.Count)
	}
}

func TestAnOrderThatSelectsNothingIsRefused(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "other")
	foreign := s.AddEndpoint(t, "other", apptest.NewReceiver(t, http.StatusOK).URL)
	ids := resend.List{IDs: []string{"req_1"}}
	for code, order := range map[string]resend.Order{
		"resend.nothing_selected": {Org: "acme", From: " ", IncludeDelivered: true},
		"resend.open_window":      {Org: "acme", To: "2027-01-01"},
		"resend.empty_window":     {Org: "acme", From: "2027-01-02", To: "2027-01-01"},
		"resend.both":             {Org: "acme", List: ids, From: "2027-01-01", To: "2027-01-02"},
		"timetext.ambiguous":      {Org: "acme", From: "01/02/2027", To: "2027-03-01"},
		"resend.no_org":           {Org: "no\x00body", List: ids},
		"resend.no_endpoint":      {Org: "acme", List: ids, Endpoint: foreign.ID.String()},
	} {
		order.Zone = time.UTC
		_, err := s.Resend.Plan(t.Context(), order)
		if refusal := problem.From(err); assert.NotNil(t, refusal, code) {
			assert.Equal(t, code, refusal.Code)
		}
	}
}
