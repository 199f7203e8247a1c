package dashboard_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/templates/paths"
	"github.com/kurier/kurier/web/dashboard"
)

// leastRoles is written apart from the routes, so that a new route or a changed role fails the test.
// "~" stands for an organisation's settings, and "…" for its webhooks.
var leastRoles = map[account.Role][]string{
	dashboard.Anyone: {
		"GET POST /login", "GET POST /login/link", "GET POST /login/code", "GET /login/sso", "GET /login/sso/callback",
		"GET POST /forgot-password", "GET POST /links/{token}", "POST /logout",
	},
	dashboard.SignedIn: {
		"GET /{$}", "GET POST /profile", "POST /profile/password", "POST /profile/sign-out-elsewhere",
		"GET POST " + paths.TwoStep, "POST " + paths.TwoStepOff, "POST " + paths.RecoveryCodes,
	},
	account.Viewer: {
		"GET /orgs/{org}", "GET /orgs/{org}/kyc/requests", "GET /orgs/{org}/kyc/requests/{request}", "GET ~", "GET ~/members",
		"GET …", "GET …/endpoints", "GET …/endpoints/{endpoint}",
		"GET POST …/deliveries", "GET …/deliveries.csv", "GET …/deliveries/{id}", "GET …/bulk-retries/{id}",
	},
	account.Admin: {
		"GET POST /orgs/{org}/kyc/requests/{request}/erase", "GET POST …/events/{event}/erase", "GET ~/audit", "GET ~/mail", "GET ~/mail/{mail}",
		"GET ~/keys", "GET POST ~/keys/new", "GET ~/keys/{key}/created", "GET POST ~/keys/{key}/revoke",
		"GET …/endpoints/new", "POST …/endpoints", "POST …/endpoints/{endpoint}", "GET …/endpoints/{endpoint}/edit",
		"POST …/endpoints/{endpoint}/pause", "POST …/endpoints/{endpoint}/resume", "POST …/endpoints/{endpoint}/test",
		"GET POST …/endpoints/{endpoint}/delete", "GET POST …/endpoints/{endpoint}/secret", "GET POST …/endpoints/{endpoint}/rotate-secret",
		"GET POST …/endpoints/{endpoint}/revoke-old-secret", "GET POST …/endpoints/{endpoint}/options", "POST …/endpoints/{endpoint}/filter-preview",
		"GET …/deliveries/{id}/payload", "GET POST …/deliveries/{id}/retry", "GET POST …/deliveries/retry", "POST …/bulk-retries/{id}/cancel",
	},
	account.Owner: {
		"POST ~", "GET POST ~/members/invite", "GET ~/members/invite/link", "POST ~/members/role", "GET POST ~/members/remove",
		"POST …/endpoints/{endpoint}/emails",
	},
	account.Operator: {
		"GET POST ~/delete",
		"GET /operator", "GET /operator/orgs", "GET POST /operator/orgs/new", "GET /operator/backlog", "GET /operator/audit", "GET /operator/refusals",
		"GET /operator/keys", "GET POST /operator/keys/new", "GET /operator/keys/{key}/created", "GET POST /operator/keys/{key}/revoke",
		"GET POST /operator/mail", "GET /operator/mail/{mail}", "POST /operator/mail/{mail}/send",
		"GET POST /operator/resend", "GET POST " + paths.OperatorResendPreview, "GET /operator/operators", "GET POST " + paths.RemoveOperator,
	},
}

func TestEveryRouteHasTheRoleThatWasDecided(t *testing.T) {
	t.Parallel()
	expand := strings.NewReplacer("~", paths.Settings("{org}"), "…", paths.Webhooks("{org}"))
	decided, served := map[string]account.Role{}, map[string]account.Role{}
	for role, routes := range leastRoles {
		for _, route := range routes {
			words := strings.Fields(expand.Replace(route))
			for _, method := range words[:len(words)-1] {
				decided[method+" "+words[len(words)-1]] = role
			}
		}
	}
	for _, route := range dashboard.Routes() {
		served[route.Method+" "+route.Path] = route.Least
	}
	assert.Equal(t, decided, served, "say who may use each route")
}

// tenant is an organisation with one of everything.
type tenant struct {
	org   string
	owner *person
	ids   map[string]string // by the path segment before the ID
}

func newTenant(t *testing.T, s *apptest.Server, org, receiverURL string) tenant {
	t.Helper()
	email := s.AddOrg(t, org)
	owner := signedIn(t, s, account.Owner, org)
	endpoint := s.AddEndpoint(t, org, receiverURL)
	event := s.SetStatus(t, org, "req_"+org, "approved")
	failed := s.Await(t, org, event, delivery.Failed, 1).String()
	key, _, err := s.Accounts.CreateKey(t.Context(), account.CommandLine, org, "Backend", nil)
	require.NoError(t, err)
	queueAlert(t, s, org, email)
	bulk := owner.post(paths.BulkRetry(org), "id", failed).location()
	owner.awaitBulk(bulk, "1 delivery failed again")
	return tenant{org: org, owner: owner, ids: map[string]string{
		"endpoints": endpoint.ID.String(), "events": event, "requests": "req_" + org, "deliveries": failed, "keys": key.ID.String(),
		"mail":         regexp.MustCompile(`/mail/(\d+)`).FindStringSubmatch(owner.get(paths.Mail(org)).text)[1],
		"bulk-retries": strings.TrimPrefix(bulk, paths.BulkProgress(org, "")),
	}}
}

var idInPath = regexp.MustCompile(`([\w-]+)/\{\w+\}`)

// fill puts the tenant's IDs into a route's path, under the given organisation.
func (x tenant) fill(t *testing.T, path, org string) string {
	t.Helper()
	return idInPath.ReplaceAllStringFunc(strings.Replace(path, "{org}", org, 1), func(segments string) string {
		kind, _, _ := strings.Cut(segments, "/")
		require.Contains(t, x.ids, kind, "give the tenant one of these")
		return kind + "/" + x.ids[kind]
	})
}

func TestNoRouteReachesAnotherOrganisationsThings(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, withoutSMTP, apptest.Schedule(time.Hour, 24*time.Hour))
	receiver := apptest.NewReceiver(t, http.StatusServiceUnavailable)
	own, other := newTenant(t, s, "acme", receiver.URL+"/acme"), newTenant(t, s, "globex", receiver.URL+"/only-theirs")
	s.AddUser(t, "admin@globex.example", account.Admin, other.org)
	_, orgKey, err := s.Accounts.CreateKey(t.Context(), account.CommandLine, own.org, "Manager", []account.Scope{"manage"})
	require.NoError(t, err)
	operator := signedIn(t, s, account.Operator, "")

	for _, route := range dashboard.Routes() {
		if !strings.Contains(route.Path, "{org}") {
			continue
		}
		name, path := route.Method+" "+route.Path, own.fill(t, route.Path, own.org)
		for _, key := range []string{orgKey, apptest.PlatformKey} {
			assert.Regexp(t, `^/login`, stranger(t, s).with("Authorization", "Bearer "+key).do(route.Method, path, "").location(), "%s with a key", name)
		}
		assert.Equal(t, http.StatusNotFound, other.owner.do(route.Method, path, "").status, name)
		for role, p := range map[account.Role]*person{account.Owner: own.owner, account.Operator: operator} {
			if !role.AtLeast(route.Least) {
				continue
			}
			// The page of a new key looks up no ID: it shows what the browser's own cookie holds.
			if foreign := other.fill(t, route.Path, own.org); foreign != path && route.Path != paths.CreatedKey("{org}", "{key}") {
				assert.Equal(t, http.StatusNotFound, p.do(route.Method, foreign, "").status, "%s with a foreign ID", name)
			}
			if route.Method == http.MethodGet && path != paths.RemoveMember(own.org) {
				assert.NotContains(t, []int{http.StatusForbidden, http.StatusNotFound, http.StatusInternalServerError}, p.get(path).status, name)
			}
		}
	}

	for _, action := range []string{paths.MemberRole(own.org), paths.RemoveMember(own.org)} {
		assert.Equal(t, http.StatusNotFound, own.owner.post(action, "email", "admin@globex.example", "role", "viewer").status, action)
	}
	for field, kind := range map[string]string{"endpoint_id": "endpoints", "event_id": "events", "request_id": "requests", "q": "deliveries"} {
		query := url.Values{field: {other.ids[kind]}}
		assert.Contains(t, other.owner.get(paths.WithValues(paths.DeliveriesCSV(other.org), query)).text, "only-theirs", field)
		for _, list := range []string{paths.Deliveries(own.org), paths.DeliveriesCSV(own.org), paths.BulkRetry(own.org)} {
			assert.NotContains(t, own.owner.get(paths.WithValues(list, query)+"&all=1").text, "only-theirs", "%s?%s", list, field)
		}
	}
	for list, kind := range map[string]string{paths.Deliveries(own.org): "deliveries", paths.Mail(own.org): "mail", paths.Keys(own.org): "keys"} {
		page := own.owner.get(paths.With(list, "cursor", other.ids[kind]))
		assert.Less(t, page.status, http.StatusInternalServerError, list)
		assert.NotRegexp(t, "only-theirs|globex", page.text, list)
	}
	assert.Len(t, receiver.Got(), 4, "each delivery's first attempt and its owner's bulk retry, and no more")
}
