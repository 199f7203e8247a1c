package api_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/event"
)

func TestOperationalWebhooksThroughTheAPI(t *testing.T) {
	t.Parallel()
	s, platform := start(t, apptest.Schedule())
	receiver, customer := apptest.NewReceiver(t, http.StatusOK), platform.keyOf("acme", "manage")
	add := `{"url":"` + receiver.URL + `","event_types":["delivery.exhausted"]}`
	customer.must(404, "POST /orgs/_kurier/endpoints", add)
	platform.must(201, "POST /orgs/_kurier/endpoints", add)
	s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusGone).URL)

	s.SetStatus(t, "acme", "req_1", "approved")

	var body map[string]any
	require.NoError(t, json.Unmarshal(receiver.Await(t, 1)[0].Body, &body))
	platform.get("/orgs/acme/deliveries/" + dig(body, "data", "delivery_id").(string))
	assert.Len(t, platform.get("/orgs/_kurier/deliveries").rows(), 1)
	customer.must(404, "GET /orgs/_kurier/deliveries", "")

	document, types := platform.get("/openapi.json").fields, platform.get("/orgs/_kurier/event-types")
	assert.Equal(t, []string{"delivery.exhausted", "endpoint.failing", "endpoint.paused", "endpoint.recovered"}, types.column("type"))
	assert.NotContains(t, customer.get("/orgs/acme/event-types").body, "endpoint.failing")
	assert.Len(t, dig(document, "webhooks", "operationalEvent", "post", "requestBody", "content", "application/json", "examples"), 4)
	for field := range body["data"].(map[string]any) {
		assert.Contains(t, dig(types.rows()[0], "sample", "data"), field)
		assert.Contains(t, dig(document, "components", "schemas", "Trouble", "properties"), field)
	}
}

func TestARefusedSQLCallIsListedWithItsArguments(t *testing.T) {
	t.Parallel()
	s, platform := start(t)
	tx := s.DB.MustBegin()
	tx.MustExec(`SELECT kurier.publish('acme', 'a', '{"pages":  2}', 'taken')`)
	_, err := s.Events.Publish(t.Context(), "acme", event.Draft{ID: "taken", Type: "b", Data: []byte("1")})
	require.NoError(t, err)
	require.NoError(t, tx.Commit())

	apptest.Eventually(t, func(c *assert.CollectT) {
		listed := platform.in(c).get("/refusals")
		assert.Equal(c, []string{`{"pages":  2}`}, listed.column("data"))
		assert.Contains(c, listed.body, "with other content")
	})
}
