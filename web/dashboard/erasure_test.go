package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/templates/paths"
)

func TestAnAdminErasesAfterAQuestion(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule())
	saved, err := s.Requests.Put(t.Context(), kyc.Update{Org: "acme", ID: "req_1", Status: "approved", Decision: []byte(`"passport-X1"`)})
	require.NoError(t, err)
	s.Await(t, "acme", saved.EventID, delivery.Exhausted, 1)
	upload := s.Await(t, "acme", s.Publish(t, "acme"), delivery.Exhausted, 1)
	admin, viewer := signedIn(t, s, account.Admin, "acme"), signedIn(t, s, account.Viewer, "acme")

	for _, c := range []struct{ page, erase, data string }{
		{paths.Request("acme", "req_1"), paths.EraseRequest("acme", "req_1"), "passport-X1"},
		{paths.Delivery("acme", upload.String()), paths.EraseEvent("acme", upload.EventID), `"pages"`},
	} {
		assert.NotContains(t, viewer.get(c.page).text, c.erase)
		assert.Equal(t, http.StatusForbidden, viewer.post(c.erase).status)
		assert.Contains(t, admin.get(c.erase).text, "cannot be undone")
		before := admin.get(c.page).text
		for _, part := range []string{c.erase, c.data, "Retry now"} {
			assert.Contains(t, before, part)
		}
		after := admin.follow(admin.post(c.erase, "next", c.page)).text
		assert.Contains(t, after, "is erased")
		assert.NotContains(t, after, c.data)
		assert.NotContains(t, after, "Retry now")
	}
	assert.Contains(t, admin.get(paths.EraseEvent("acme", saved.EventID)).text, paths.EraseRequest("acme", "req_1"))
	for _, unknown := range []string{paths.EraseRequest("acme", "req_2"), paths.EraseEvent("acme", "evt_2")} {
		assert.Equal(t, http.StatusNotFound, admin.get(unknown).status)
		assert.Equal(t, http.StatusNotFound, admin.post(unknown).status)
	}
}
