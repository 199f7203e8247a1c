package dashboard_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/templates/paths"
)

func TestRequestsAreFilteredSearchedAndPaged(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "other")
	s.SetStatus(t, "other", "req_foreign", "rejected")
	s.SetStatus(t, "acme", "req_oldest", "rejected")
	for i := range 50 {
		s.SetStatus(t, "acme", fmt.Sprint("req_", i), "approved")
	}
	viewer := signedIn(t, s, account.Viewer, "acme")
	listed := func(page answer) (ids []string) {
		require.Equal(t, http.StatusOK, page.status)
		for _, link := range regexp.MustCompile(`href="/orgs/acme/kyc/requests/(\w+)"`).FindAllStringSubmatch(page.html, -1) {
			ids = append(ids, link[1])
		}
		return ids
	}
	search := func(pairs ...string) answer { return viewer.get(paths.With(paths.Requests("acme"), pairs...)) }

	first := search()
	assert.Len(t, listed(first), 50)
	next := regexp.MustCompile(`rel="next" href="(.*?)"`).FindStringSubmatch(first.text)[1]
	assert.Equal(t, []string{"req_oldest"}, listed(viewer.get(next)))
	assert.Equal(t, []string{"req_oldest"}, listed(search("status", "Rejected")))
	assert.Equal(t, []string{"req_oldest"}, listed(search("q", ` "req_old", `)))
	assert.Empty(t, listed(search("q", "req_foreign")))
	assert.Empty(t, listed(search("q", "a\x00\xff%")))
	assert.Equal(t, http.StatusUnprocessableEntity, search("status", "maybe").status)
	assert.Equal(t, http.StatusUnprocessableEntity, search("cursor", "x").status)
	assert.Equal(t, http.StatusNotFound, viewer.get(paths.Request("acme", "req_foreign")).status)
	assert.Equal(t, http.StatusNotFound, viewer.get(paths.Request("other", "req_foreign")).status)
}

func TestOnlyAdminsSeeARequestsDecisionAndRetry(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	s.AddOrg(t, "acme")
	s.SetStatus(t, "acme", "req_1", "pending")
	s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusBadGateway).URL+"?token=in-query")
	saved, err := s.Requests.Put(t.Context(), kyc.Update{
		Org: "acme", ID: "req_1", Status: "rejected", Decision: []byte(`{"reason":"<i>forged</i>"}`), Metadata: []byte(`{"crm":"C-4711"}`),
	})
	require.NoError(t, err)
	s.Await(t, "acme", saved.EventID, delivery.Failed, 1)

	asAdmin := signedIn(t, s, account.Admin, "acme").get(paths.Request("acme", "req_1"))
	asViewer := signedIn(t, s, account.Viewer, "acme").get(paths.Request("acme", "req_1"))
	for _, private := range []string{"<i>forged</i>", "C-4711", "Retry now"} {
		assert.Contains(t, asAdmin.text, private)
		assert.NotContains(t, asViewer.text, private)
	}
	assert.NotContains(t, asAdmin.html, "<i>")
	assert.NotContains(t, asViewer.text, "in-query")
	assert.Regexp(t, `(?s)Version 2.*502.*Version 1.*No endpoint received this version`, asViewer.text)
}

func TestAWideSearchSaysSoAndLeadsOnToItsMatches(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	_, err := s.DB.ExecContext(t.Context(), `
		INSERT INTO kurier.requests (org_id, id, status, version, event_seq, position, occurred_at, created_at, updated_at)
		SELECT 'acme', CASE WHEN n > 20100 THEN 'old_' ELSE 'new_' END || n, 'approved', 1, 1, 1, at, at, at
		FROM generate_series(1, 30100) n, LATERAL (SELECT now() - n * interval '1 second' AS at) made`)
	require.NoError(t, err)
	viewer := signedIn(t, s, account.Viewer, "acme")
	first := viewer.get(paths.With(paths.Requests("acme"), "q", "old_"))
	assert.Contains(t, first.text, "Too many requests begin like this")
	assert.Contains(t, viewer.get(linkNamed(t, first, "Older")).text, "old_20101")
}
