package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
)

const (
	publish      = "POST /orgs/acme/events"
	publishBatch = "POST /orgs/acme/events/batch"
	putRequest   = "PUT /orgs/acme/kyc/requests/req_1"
	// awkward is JSON that decoding and encoding again would change or refuse.
	awkward = "{ \"z\" :\t1e999,\n\"a\":[12345678901234567890123, -0.10],\"a\":\"\\u0000 \\ud83d <&> \\/ ä\u2028\" }"
)

func TestPayloadsPassByteForByte(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	s.AddEndpoint(t, "acme", receiver.URL)

	api.must(202, publish, "\uFEFF"+`{"id":"one","type":"t","data": `+awkward+` }`)
	api.must(202, publishBatch, `{"events":[{"id":"two","type":"t","data":`+awkward+`}]}`)
	state := `"decision":` + awkward + `,"metadata":` + awkward
	assert.Contains(t, api.must(201, putRequest, `{"status":"approved",`+state+`}`).body, state)

	for _, webhook := range receiver.Await(t, 3) {
		assert.Contains(t, string(webhook.Body), ":"+awkward)
		assert.Equal(t, string(webhook.Body)+"\n", api.get("/orgs/acme/events/"+webhook.EventID()).body)
		assert.Contains(t, api.get("/orgs/acme/events").body, string(webhook.Body))
	}
	assert.Contains(t, api.get("/orgs/acme/kyc/requests").body, state)
	assert.Contains(t, api.keyOf("acme", "read").get("/kyc/requests/req_1").body, state)
}

func TestConcurrentPublishesKeepTheirOwnPayloadsAndOneIDIsStoredOnce(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	s.AddEndpoint(t, "acme", receiver.URL)
	statuses := make([]int, 40)
	var calls sync.WaitGroup
	for i := range statuses {
		calls.Go(func() {
			statuses[i] = api.send(publish, strings.NewReader(`{"id":"same","type":"t","data":"same"}`)).status
			api.send(publish, strings.NewReader(fmt.Sprintf(`{"id":"e%d","type":"t","data":"e%[1]d"}`, i)))
		})
	}
	calls.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	assert.Equal(t, map[int]int{202: 1, 200: 39}, counts)
	assert.Len(t, api.get("/orgs/acme/deliveries").rows(), 41)
	for _, webhook := range receiver.Await(t, 41) {
		assert.Contains(t, string(webhook.Body), `"data":"`+webhook.EventID()+`"}`)
	}
}

func TestDuplicatesAndBatches(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	const first = `{"id":"a","type":"t","data":1}`
	assert.JSONEq(t, `{"id":"a"}`, api.must(202, publish, first).body)
	assert.JSONEq(t, `{"id":"a","duplicate":true}`, api.must(200, publish, first).body)
	assert.Equal(t, "id", api.must(409, publish, `{"id":"a","type":"t","data":2}`).text("field"))
	s.AddOrg(t, "other")
	api.must(202, "POST /orgs/other/events", `{"id":"a","type":"t","data":2}`)

	refused := api.must(409, publishBatch, `{"events":[{"id":"b","type":"t","data":1},{"id":"a","type":"u","data":1}]}`)
	assert.Equal(t, "events[1].id", refused.text("field"))
	api.must(404, "GET /orgs/acme/events/b", "")
	assert.JSONEq(t, `{"data":[{"id":"b","duplicate":false},{"id":"a","duplicate":true}]}`,
		api.must(202, publishBatch, `{"events":[{"id":"b","type":"t","data":1},`+first+`]}`).body)
	assert.Len(t, api.must(202, publishBatch, batchOf(1000, `1`)).rows(), 1000)
	assert.True(t, strings.HasPrefix(api.must(202, publish, `{"type":"t","data":{}}`).text("id"), "evt_"))
}

func batchOf(count int, data string) string {
	return `{"events":[` + strings.TrimSuffix(strings.Repeat(`{"type":"t","data":`+data+`},`, count), ",") + `]}`
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func textOf(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }

func TestBadInputIsNamedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	_, api := start(t)
	const addEndpoint = "POST /orgs/acme/endpoints"
	for _, bad := range []struct {
		call, body  string
		status      int
		field, says string
	}{
		{publish, ``, 422, "type", "required"},
		{publish, `["SSN"]`, 422, "", "object"},
		{publish, `type=SSN`, 400, "", "JSON"},
		{publish, `{"type":"t","data":{"SSN":`, 400, "data", "JSON"},
		{publish, `{"type":"t","data":1} SSN`, 400, "", "JSON"},
		{publish, "{\"type\":\"t\",\"data\":\"SSN\xff\"}", 400, "", "UTF-8"},
		{publish, `{"type":"t"}`, 422, "data", "required"},
		{publish, `{"type":["SSN"],"data":1}`, 422, "type", "string"},
		{publish, `{"type":"t","data":1,"requestId":"SSN"}`, 422, "requestId", "no such field"},
		{publish, `{"type":"t","data":1,"id":"SSN\u0000"}`, 422, "id", "128"},
		{publish, `{"type":"t","data":1,"id":""}`, 422, "id", "128"},
		{publish, `{"type":"t","data":1,"id":7}`, 422, "id", "string"},
		{publishBatch, `{"events":[{"type":"t","data":1,"id":null},{"type":"t","data":1,"request_id":""}]}`, 422, "events[1].request_id", "128"},
		{publish, `{"type":"kyc.request.approved","data":1}`, 422, "type", "PUT"},
		{publish, `{"type":"t","data":` + nested(65) + `}`, 422, "data", "64"},
		{publish, `{"type":"t","data":` + nested(20_000) + `}`, 422, "data", "64"},
		{publish, `{"type":"t","data":` + textOf(256<<10+1) + `}`, 413, "data", "256 KiB"},
		{publish, `{"type":"t","data":` + textOf(300<<10) + `}`, 413, "", "256 KiB"},
		{publishBatch, `{}`, 422, "events", "1,000"},
		{publishBatch, `{"events":"SSN"}`, 422, "events", "array"},
		{publishBatch, `{"events":[{"type":"t","data":1}`, 400, "events", "JSON"},
		{publishBatch, batchOf(1001, "1"), 422, "events", "1,000"},
		{publishBatch, `{"events":[{"type":"t","data":1},{"data":1}]}`, 422, "events[1].type", "required"},
		{publishBatch, `{"events":[{"type":"t","data":1},{"typ":"SSN"}]}`, 422, "events[1].typ", "no such field"},
		{publishBatch, `{"events":[{"type":"t","data":1},7]}`, 422, "events[1]", "object"},
		{putRequest, `{"status":"SSN"}`, 422, "status", "approved"},
		{putRequest, `{"status":"approved","occurred_at":"SSN"}`, 422, "occurred_at", "time"},
		{putRequest, `{"status":"approved","decision":` + nested(65) + `}`, 422, "decision", "64"},
		{putRequest + "%00", `{"status":"approved"}`, 422, "id", "128"},
		{addEndpoint, `{}`, 422, "url", "required"},
		{addEndpoint, `{"url":"https://10.0.0.1/"}`, 422, "url", "KURIER_ALLOW_NETWORKS"},
		{addEndpoint, `{"url":"https://acme.example/","paused":"SSN"}`, 422, "paused", "boolean"},
		{addEndpoint, `{"url":"https://acme.example/","event_types":"SSN"}`, 422, "event_types", "array"},
		{addEndpoint, `{"url":"https://acme.example/","event_types":[""]}`, 422, "event_types", "no event type"},
		{addEndpoint, `{"url":"https://acme.example/","event_types":[null," , "]}`, 422, "event_types", "no event type"},
		{addEndpoint, `{"url":"https://acme.example/","headers":{"A":"SSN\r\nB: c"}}`, 422, "headers", ""},
		{"POST /orgs", `{"id":"new","name":"SSN\u0000","owner_email":"a@new.example"}`, 422, "name", "control"},
		{"POST /orgs", `{"id":"new","name":"New","owner_email":"SSN"}`, 422, "owner_email", ""},
		{"POST /orgs/acme/keys", `{"name":"k","scopes":["SSN"]}`, 422, "scopes", ""},
		{"POST /orgs/acme/portal-links", `{"name":"n","role":"operator"}`, 422, "role", "viewer"},
		{"GET /orgs/acme/deliveries?stauts=failed", ``, 422, "stauts", "no such query"},
		{"GET /orgs/acme/deliveries?status=lost", ``, 422, "status", "failed"},
		{"GET /orgs/acme/deliveries?limit=251", ``, 422, "limit", "250"},
		{"GET /orgs/acme/deliveries?status=%zz", ``, 400, "", "query"},
		{"GET /orgs/acme/events?from=2027-01-01&from=2026-01-01", ``, 422, "from", "once"},
		{"GET /orgs/acme/events?from=2027-01-05&to=2026-01-01", ``, 422, "to", "before"},
		{"GET /orgs/acme/events?request_id=%00", ``, 422, "request_id", "128"},
		{"GET /orgs/acme/kyc/requests?updated_after=soon", ``, 422, "updated_after", "time"},
		{"GET /orgs/%ff%00/events", ``, 404, "", "organisation"},
		{"GET /orgs/acme/events/%00", ``, 404, "", "event"},
		{"GET /nothing", ``, 404, "", "path"},
		{"DELETE /orgs/acme/events", ``, 405, "", "GET, POST"},
		{"POST /orgs/acme/deliveries/dlv_1/retry", ``, 404, "", "path"},
	} {
		got, name := api.send(bad.call, strings.NewReader(bad.body)), fmt.Sprintf("%s %.70s", bad.call, bad.body)
		assert.Equal(t, bad.status, got.status, name)
		assert.Equal(t, bad.field, got.text("field"), name)
		assert.Contains(t, got.text("detail"), bad.says, name)
		assert.NotContains(t, got.body, "SSN", name)
	}
	for _, list := range []string{"events", "kyc/requests", "endpoints", "keys"} {
		assert.Empty(t, api.get("/orgs/acme/"+list).rows(), list)
	}
	assert.Len(t, api.get("/orgs").rows(), 1)
}

func TestLimitsAreExactAndLargePagesAreCut(t *testing.T) {
	t.Parallel()
	_, api := start(t)
	api.must(202, publish, `{"type":"t","data":`+nested(64)+`}`)
	api.must(202, publish, `{"type":"t","data":`+textOf(256<<10)+`}`)
	undeclared := io.MultiReader(strings.NewReader(`{"type":"t","data":` + textOf(300<<10) + `}`))
	assert.Equal(t, 413, api.send(publish, undeclared).status)

	api.must(202, publishBatch, batchOf(18, textOf(256<<10)))
	assert.Len(t, api.get("/orgs/acme/events").rows(), 16)
	assert.Len(t, api.all("/orgs/acme/events?", "id"), 20)
}

func TestBatchesOfUndeclaredLength(t *testing.T) {
	t.Parallel()
	_, api := start(t)
	for _, count := range []int{1, 5} {
		got := api.send(publishBatch, io.MultiReader(strings.NewReader(batchOf(count, textOf(256<<10)))))
		require.Equal(t, http.StatusAccepted, got.status, got.body)
		assert.Len(t, got.rows(), count)
	}
}

func TestPutRules(t *testing.T) {
	t.Parallel()
	_, api := start(t)
	put := func(status int, body string) reply { return api.must(status, putRequest, body) }
	created := put(201, `{"status":" Pending ","occurred_at":"2027-01-01T10:00:00Z"}`)
	assert.Equal(t, "kyc.request.pending", api.get("/orgs/acme/events/"+created.text("event_id")).text("type"))
	put(200, `{"status":"approved","decision":{"a":1,"b":2},"occurred_at":"2027-01-01 13:00 +01:00"}`)
	assert.NotContains(t, put(200, `{"status":"approved","decision":{"b":2, "a":1}}`).fields, "event_id")
	assert.Equal(t, "occurred_at", put(409, `{"status":"rejected","occurred_at":"2027-01-01T11:00:00Z"}`).text("field"))
	put(200, `{"status":"approved","metadata":{"n":1}}`)

	assert.Equal(t, []string{"kyc.request.updated", "kyc.request.approved", "kyc.request.pending"}, api.get("/orgs/acme/events").column("type"))
	stored := api.keyOf("acme", "read").get("/kyc/requests/req_1")
	require.Len(t, stored.fields, 7)
	assert.Equal(t, json.Number("3"), stored.fields["version"])
	assert.Nil(t, stored.fields["decision"], "a PUT replaces the whole request")
	assert.Equal(t, created.text("created_at"), stored.text("created_at"))
}
