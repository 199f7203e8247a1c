package dashboard_test

import (
	"encoding/csv"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/templates/paths"
	"github.com/kurier/kurier/web/dashboard"
)

// flushWatcher tells when a page of the export has been sent.
type flushWatcher struct {
	*httptest.ResponseRecorder
	flushed func()
}

func (w flushWatcher) Flush() { w.flushed() }

func TestTheExportHasEveryRowOrFails(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	eventIDs := o.failMany(1100)
	o.receiver.Answer(http.StatusOK)
	_, err := o.Events.Publish(t.Context(), "acme", event.Draft{ID: "-1-1", Type: "document.uploaded", Data: []byte(`{}`)})
	require.NoError(t, err)
	o.Await(t, "acme", "-1-1", delivery.Delivered, 1)
	export := paths.DeliveriesCSV("acme")

	failed := o.admin.get(export + "?status=failed")
	assert.Contains(t, failed.header.Get("Content-Disposition"), "deliveries-acme-")
	rows, err := csv.NewReader(strings.NewReader(failed.html)).ReadAll()
	require.NoError(t, err)
	var exported []string
	for _, row := range slices.Backward(rows[1:]) {
		exported = append(exported, row[slices.Index(rows[0], "event_id")])
	}
	assert.Equal(t, eventIDs, exported)
	assert.Contains(t, o.admin.get(export+"?status=delivered").html, ",delivered,'-1-1,")
	assert.Equal(t, http.StatusUnprocessableEntity, o.admin.get(export+"?status=broken").status)

	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, o.URL+export, nil)
	for _, cookie := range o.admin.client.Jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	o.Stop()
	broken := flushWatcher{httptest.NewRecorder(), func() { assert.NoError(t, o.DB.Close()) }}
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() { dashboard.New(o.App).ServeHTTP(broken, request) })
	assert.Equal(t, 1002, strings.Count(broken.Body.String(), "\n"))
	assert.True(t, strings.HasSuffix(broken.Body.String(), "is incomplete. Start it again.\n"))
}
