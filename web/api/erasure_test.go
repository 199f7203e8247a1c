package api_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/endpoint"
)

func TestErasedDataIsGoneFromEveryRead(t *testing.T) {
	t.Parallel()
	s, platform := start(t)
	s.ChangeEndpoint(t, s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL), endpoint.Change{Paused: new(true)})
	customer := platform.keyOf("acme", "manage")
	const upload = `{"id":"evt_1","type":"document.uploaded","data":"passport-X1"}`
	platform.must(201, "PUT /orgs/acme/kyc/requests/req_1", `{"status":"approved","decision":"passport-X1"}`)
	platform.must(202, publish, upload)

	for _, call := range []string{"POST /orgs/acme/kyc/requests/req_1/erase", "POST /orgs/acme/events/evt_1/erase"} {
		assert.JSONEq(t, `{"erased_events":1,"cancelled_deliveries":1}`, customer.must(200, call, "").body)
		assert.JSONEq(t, `{"erased_events":0,"cancelled_deliveries":0}`, platform.must(200, call, "").body)
	}
	platform.must(200, publish, upload) // A repeated publish does not bring it back.
	for _, path := range []string{"events", "events/evt_1", "kyc/requests", "kyc/requests/req_1"} {
		assert.NotContains(t, customer.get("/orgs/acme/"+path).body, "passport", path)
	}
	assert.Equal(t, []string{"cancelled", "cancelled"}, customer.get("/orgs/acme/deliveries").column("status"))
}
