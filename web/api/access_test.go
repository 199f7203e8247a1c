package api_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// allowed names the keys that may call each route: the platform's, and the organisation's with manage and without.
var allowed = map[string][]string{
	"platform": {
		"GET /refusals", "POST /orgs", "GET /orgs", "PATCH /orgs/{org}", "DELETE /orgs/{org}", "POST /orgs/{org}/portal-links",
		"POST /orgs/{org}/keys", "GET /orgs/{org}/keys", "GET /orgs/{org}/keys/{id}", "DELETE /orgs/{org}/keys/{id}",
		"POST /orgs/{org}/members", "GET /orgs/{org}/members", "GET /orgs/{org}/members/{email}",
		"PATCH /orgs/{org}/members/{email}", "DELETE /orgs/{org}/members/{email}",
		"POST /orgs/{org}/events", "POST /orgs/{org}/events/batch", "PUT /orgs/{org}/kyc/requests/{id}",
	},
	"platform manage": {
		"POST /orgs/{org}/kyc/requests/{id}/erase", "POST /orgs/{org}/events/{id}/erase",
		"POST /orgs/{org}/endpoints", "PATCH /orgs/{org}/endpoints/{id}", "DELETE /orgs/{org}/endpoints/{id}",
		"GET /orgs/{org}/endpoints/{id}/secret", "POST /orgs/{org}/endpoints/{id}/rotate-secret", "DELETE /orgs/{org}/endpoints/{id}/old-secret",
		"POST /orgs/{org}/endpoints/{id}/filter-preview",
	},
	"platform manage read": {
		"GET /event-types", "GET /orgs/{org}/event-types", "GET /orgs/{org}", "GET /orgs/{org}/endpoints", "GET /orgs/{org}/endpoints/{id}",
		"GET /orgs/{org}/events", "GET /orgs/{org}/events/{id}", "GET /orgs/{org}/catch-up/events",
		"GET /orgs/{org}/kyc/requests", "GET /orgs/{org}/kyc/requests/{id}", "GET /orgs/{org}/catch-up/requests",
		"GET /orgs/{org}/deliveries", "GET /orgs/{org}/deliveries/{id}",
	},
	"manage read": {"GET /kyc/requests", "GET /kyc/requests/{id}"},
}

// tenant is an organisation with one of everything.
type tenant struct {
	org          string
	ids          map[string]string // by the path segment before the ID
	read, manage client
}

func newTenant(t *testing.T, s *apptest.Server, platform client, org, receiverURL string) tenant {
	t.Helper()
	s.AddOrg(t, org)
	return tenant{org: org, read: platform.keyOf(org, "read"), manage: platform.keyOf(org, "manage"), ids: map[string]string{
		"endpoints":  s.AddEndpoint(t, org, receiverURL).ID.String(),
		"events":     s.SetStatus(t, org, "req_"+org, "approved"),
		"requests":   "req_" + org,
		"deliveries": platform.get("/orgs/" + org + "/deliveries").column("id")[0],
		"keys":       platform.must(201, "POST /orgs/"+org+"/keys", `{"name":"spare"}`).text("id"),
		"members":    platform.must(201, "POST /orgs/"+org+"/members", `{"email":"dev@`+org+`.example","role":"viewer"}`).text("email"),
	}}
}

// fill puts the tenant's own IDs into a route, under the given organisation.
func (x tenant) fill(route, org string) string {
	for kind, id := range x.ids {
		route = strings.NewReplacer(kind+"/{id}", kind+"/"+id, kind+"/{email}", kind+"/"+id).Replace(route)
	}
	return strings.Replace(route, "{org}", org, 1)
}

func TestEveryRouteForEveryKey(t *testing.T) {
	t.Parallel()
	s, platform := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	known := map[string]string{}
	for keys, routes := range allowed {
		for _, route := range routes {
			known[route] = keys
		}
	}
	nobody, stranger := client{t: t, url: platform.url}, client{t: t, url: platform.url, key: "kur_org_madeup"}
	own, other, walked := newTenant(t, s, platform, "own", receiver.URL), newTenant(t, s, platform, "other", receiver.URL), 0
	for path, item := range nobody.get("/openapi.json").fields["paths"].(map[string]any) {
		for method, operation := range item.(map[string]any) {
			route := strings.ToUpper(method) + " " + path
			require.Contains(t, known, route, "say who may call this route")
			walked++
			// Refusals come first: the body is not JSON, so reading it would give a 400.
			refused := func(status int, c client, call string) { c.must(status, call, "{") }
			refused(401, nobody, own.fill(route, own.org))
			refused(401, stranger, own.fill(route, own.org))
			if strings.Contains(path, "{") {
				refused(404, other.read, own.fill(route, own.org))
				refused(404, other.manage, own.fill(route, own.org))
			}
			if strings.Contains(path, "{org}") {
				refused(404, platform, own.fill(route, "missing"))
			}
			for _, name := range []string{"read", "manage", "platform"} {
				x := own
				if method == "delete" && strings.Contains(known[route], name) {
					x = newTenant(t, s, platform, fmt.Sprint(name, walked), receiver.URL)
				}
				c := map[string]client{"read": x.read, "manage": x.manage, "platform": platform}[name]
				if !strings.Contains(known[route], name) {
					refused(403, c, x.fill(route, x.org))
					continue
				}
				if foreign := other.fill(route, x.org); foreign != x.fill(route, x.org) && method != "put" {
					refused(404, c, foreign)
				}
				got := c.send(x.fill(route, x.org), strings.NewReader(exampleBody(t, operation, walked, receiver.URL)))
				assert.Less(t, got.status, 300, "%s with the %s key: %s", route, name, got.body)
				assert.Contains(t, operation.(map[string]any)["responses"], fmt.Sprint(got.status), route)
			}
		}
	}
	assert.Len(t, known, walked)
}

func TestForeignFiltersAndCursors(t *testing.T) {
	t.Parallel()
	s, platform := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	own, other := newTenant(t, s, platform, "own", receiver.URL), newTenant(t, s, platform, "other", receiver.URL)
	for _, query := range []string{
		"deliveries?endpoint_id=" + other.ids["endpoints"], "deliveries?event_id=" + other.ids["events"], "deliveries?request_id=req_other",
		"deliveries?q=" + other.ids["deliveries"], "events?request_id=req_other", "kyc/requests?q=req_other",
	} {
		assert.Empty(t, own.read.get("/orgs/own/"+query).rows(), query)
		assert.Len(t, other.read.get("/orgs/other/"+query).rows(), 1, query)
	}
	s.AddEndpoint(t, "other", receiver.URL)
	s.SetStatus(t, "other", "req_2", "review")
	ofAnotherList := platform.get("/orgs/own/keys?limit=1").text("next_cursor")
	for _, list := range []string{"deliveries", "events", "kyc/requests", "endpoints", "members", "catch-up/events", "catch-up/requests"} {
		cursor := platform.get("/orgs/other/" + list + "?limit=1").text("next_cursor")
		platform.get("/orgs/other/" + list + "?cursor=" + cursor)
		for _, bad := range []string{cursor, ofAnotherList, "x", "%00%ff"} {
			assert.Equal(t, "cursor", platform.must(422, "GET /orgs/own/"+list+"?cursor="+bad, "").text("field"))
		}
		platform.must(422, "GET /orgs/other/"+list+"?cursor="+cursor[:len(cursor)-2], "")
	}
}

func TestRefusalsDoNotWaitForTheBody(t *testing.T) {
	t.Parallel()
	s, _ := start(t)
	for key, want := range map[string]int{"wrong": 401, apptest.PlatformKey: 413} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(apptest.Patience)))
		fmt.Fprintf(conn, "POST /api/v1/orgs/acme/events/batch HTTP/1.1\r\nHost: kurier\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", key, 16<<20+1)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		assert.Equal(t, want, response.StatusCode)
		require.NoError(t, response.Body.Close())
		require.NoError(t, conn.Close())
	}
}

func TestDeliveriesAndCallsHaveSeparateBudgets(t *testing.T) {
	t.Parallel()
	s, platform := start(t, func(c *app.Config) { c.APIRateLimit = 2 })
	s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL)
	customer := platform.keyOf("acme", "read")
	platform.must(202, publishBatch, batchOf(20, "1"))
	s.AwaitCount(t, "acme", delivery.Delivered, 20)

	first := customer.get("/kyc/requests").header
	assert.Equal(t, "2", first.Get("X-RateLimit-Limit"))
	assert.Equal(t, "1", first.Get("X-RateLimit-Remaining"))
	assert.Equal(t, `"key";r=1;t=30`, first.Get("RateLimit"))
	customer.get("/kyc/requests")
	assert.Regexp(t, `^([1-9]|[12]\d|30)$`, customer.must(429, "GET /kyc/requests", "").header.Get("Retry-After"))

	assert.Empty(t, platform.must(202, publishBatch, batchOf(20, "1")).header.Get("RateLimit"))
	s.AwaitCount(t, "acme", delivery.Delivered, 40)
	platform.keyOf("acme", "read").get("/kyc/requests")
	s.DB.Advance(2 * time.Minute)
	assert.Equal(t, "1", customer.get("/kyc/requests").header.Get("X-RateLimit-Remaining"))
}

func TestWithoutTheDatabaseCallsGet503(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	proxy := pgtest.NewProxy(t, s.DatabaseURL)
	api.url = s.Peer(t, func(c *app.Config) { c.DB = pgtest.Connect(t, proxy.URL()) }).URL + "/api/v1"
	const body = `{"type":"t","data":1}`
	api.must(202, publish, body)
	proxy.Cut()
	defer proxy.Restore()
	assert.NotEmpty(t, api.must(503, publish, body).header.Get("Retry-After"))
	api.must(503, "GET /orgs/acme/events", "")
}
