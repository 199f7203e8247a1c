package api_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/signing"
)

type object = map[string]any

func encode(t *testing.T, value object) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

// addEndpoint returns the new endpoint's path.
func (c client) addEndpoint(settings string) string {
	return "/orgs/acme/endpoints/" + c.must(201, "POST /orgs/acme/endpoints", settings).text("id")
}

func TestAFilterPicksEventsAndLosesNoneToAnError(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	path := api.addEndpoint(encode(t, object{"url": receiver.URL, "filter": "data.score > 5"}))
	api.must(202, publishBatch, `{"events":[{"id":"high","type":"t","data":{"score":9}},{"id":"low","type":"t","data":{"score":1}},
		{"id":"mid","type":"t","data":{"score":4}},{"id":"odd","type":"t","data":{"score":"n/a"}}]}`)
	assert.Equal(t, []string{"odd", "high"}, api.get("/orgs/acme/deliveries").column("event_id"))
	s.AwaitCount(t, "acme", delivery.Delivered, 2)

	preview := api.must(200, "POST "+path+"/filter-preview", `{"filter":"data.score > 3"}`)
	assert.Equal(t, []string{"failed", "matched", "skipped", "matched"}, preview.column("verdict"))
	assert.Contains(t, api.must(422, "PATCH "+path, `{"filter":"data.score >> 3"}`).body, "Line 1, column 13")
	assert.Equal(t, "data.score > 5", api.get(path).text("filter"))

	id, err := endpoint.ParseID(api.must(200, "PATCH "+path, `{"filter":"data.score > 3"}`).text("id"))
	require.NoError(t, err)
	_, err = s.Deliveries.StartBulk(t.Context(), account.CommandLine, "acme",
		delivery.Selection{Filter: delivery.Filter{Endpoints: []endpoint.ID{id}}, IncludeNeverSent: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"odd", "mid", "high"}, api.get("/orgs/acme/deliveries").column("event_id"))
}

func TestAPauseEndsByItselfInAnyProcess(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	path, until := api.addEndpoint(encode(t, object{"url": apptest.NewReceiver(t, http.StatusOK).URL})), s.DB.Now().Add(time.Hour)
	for field, bad := range map[string]object{
		"paused_until": {"paused_until": "2020-01-01T00:00:00Z"}, "rate_limit": {"rate_limit": -1}, "concurrency_limit": {"concurrency_limit": 1.5},
	} {
		assert.Equal(t, field, api.must(422, "PATCH "+path, encode(t, bad)).text("field"))
	}
	api.must(422, "PATCH "+path, encode(t, object{"paused_until": until, "paused": false}))
	paused := api.must(200, "PATCH "+path, encode(t, object{"paused_until": until, "rate_limit": 5, "catch_up": true}))
	assert.Equal(t, until.Format(event.TimeLayout), paused.text("paused_until"))
	assert.Contains(t, paused.body, `"rate_limit":5,"concurrency_limit":0,"catch_up":true`)
	held := s.Publish(t, "acme")
	require.NoError(t, s.Dispatcher.DoChores(t.Context()))
	s.Await(t, "acme", held, delivery.Held, 0)

	peer := s.Peer(t)
	s.Stop()
	peer.DB.Advance(time.Hour)
	peer.Await(t, "acme", held, delivery.Delivered, 1)
	assert.Equal(t, []string{"endpoint.resumed", "endpoint.paused"}, audited(t, peer)[:2])
}

func TestTheLogSaysWhatADeliveryWaitsFor(t *testing.T) {
	t.Parallel()
	s, api := start(t, apptest.Schedule(time.Hour))
	api.addEndpoint(encode(t, object{"url": apptest.NewReceiver(t, http.StatusBadGateway).URL, "ordered": true}))
	first := s.SetStatus(t, "acme", "req_1", "review")
	s.SetStatus(t, "acme", "req_1", "approved")
	assert.Equal(t, first, api.get("/orgs/acme/deliveries").rows()[0]["waits_for"])
}

func TestAnExistingSecretIsImported(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	first, second := string(signing.NewSecret()), string(signing.NewSecret())
	path := api.addEndpoint(encode(t, object{"url": "https://acme.example/hook", "secret": " " + first + "\n"}))
	assert.Equal(t, first, api.get(path+"/secret").text("secret"))
	assert.Equal(t, "secret", api.must(422, "POST "+path+"/rotate-secret", `{"secret":"hunter2"}`).text("field"))
	for range 2 {
		assert.Equal(t, second, api.must(200, "POST "+path+"/rotate-secret", encode(t, object{"secret": second})).text("secret"))
	}
	stored, err := s.Endpoints.List(t.Context(), "acme")
	require.NoError(t, err)
	assert.Equal(t, []signing.Key{signing.Secret(second).Key(), signing.Secret(first).Key()}, stored[0].Keys(s.DB.Now()))
}
