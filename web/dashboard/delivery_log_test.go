package dashboard_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates/paths"
)

func logRows(page answer) []string {
	return regexp.MustCompile(`<tr id="dlv_\w+"`).FindAllString(page.html, -1)
}

// linkNamed returns the address of the page's first link whose text has the words.
func linkNamed(t *testing.T, page answer, words string) string {
	t.Helper()
	for _, link := range regexp.MustCompile(`(?s)<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>`).FindAllStringSubmatch(page.html, -1) {
		if strings.Contains(link[2], words) {
			return html.UnescapeString(link[1])
		}
	}
	require.Failf(t, "no such link", "%q in %s", words, page.html)
	return ""
}

func TestTheLogPagesFiltersAndExplains(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	o.failMany(60)

	first := o.admin.get(alertLink)
	assert.Contains(t, first.text, "down or overloaded")
	assert.Contains(t, first.text, "Retry all 60 undelivered")
	assert.NotContains(t, first.text, "has accepted a webhook since")
	second := o.admin.get(linkNamed(t, first, "Older"))
	assert.Len(t, logRows(first), 50)
	assert.Len(t, logRows(second), 10)
	assert.NotContains(t, logRows(first), logRows(second)[0])

	assert.NotContains(t, first.text, "edited after this failure")
	o.ChangeEndpoint(t, o.endpoint, endpoint.Change{URL: &o.receiver.URL})
	assert.Contains(t, o.admin.get(alertLink).text, "edited after this failure")
	o.receiver.Answer(http.StatusOK)
	o.Await(t, "acme", o.SetStatus(t, "acme", "req_1", "approved"), delivery.Delivered, 1)
	assert.Contains(t, o.admin.get(alertLink).text, "has accepted a webhook since")
	for query, rows := range map[string]int{
		"class=2XX": 1, "type=kyc.request.*": 1, "q=+req_1+": 1, "request_id=req_1&status=failed": 0, "to=2020-01-01": 0, "q=%00%ff": 0,
	} {
		page := o.admin.get(acmeLog + "?" + query)
		assert.Equal(t, http.StatusOK, page.status, query)
		assert.Len(t, logRows(page), rows, query)
	}
}

func TestTheLogsFormUsesTheViewersZoneAndKeepsBadInput(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	berliner := o.admin.with("Cookie", "kurier_zone=Europe/Berlin")

	searched := berliner.post(acmeLog, "from", "2027-07-01T12:00", "to", "", "q", "", "status", "failed, exhausted")
	assert.Equal(t, acmeLog+"?from=2027-07-01T10%3A00%3A00Z&status=failed&status=exhausted", searched.location())
	assert.Contains(t, berliner.follow(searched).html, `value="2027-07-01T12:00:00"`)

	preset := berliner.post(acmeLog, "last", "24h", "to", "2020-01-01").location()
	from, err := time.Parse(time.RFC3339, strings.ReplaceAll(strings.TrimPrefix(preset, acmeLog+"?from="), "%3A", ":"))
	require.NoError(t, err)
	assert.WithinDuration(t, o.DB.Now().Add(-24*time.Hour), from, time.Minute)

	for query, want := range map[string]string{
		"from=soon": `id="field-from-error"`, "class=6xx": `id="field-class-error"`, "endpoint_id=x": `id="field-endpoint_id-error"`,
		"status=broken": "bad value for “status”", "list=gone": `id="field-q-error"`,
	} {
		refused := o.admin.get(acmeLog + "?q=req_kept&" + query)
		assert.Equal(t, http.StatusUnprocessableEntity, refused.status, query)
		assert.Contains(t, refused.text, want)
		assert.Contains(t, refused.html, ">req_kept</textarea>")
	}
	assert.Contains(t, o.admin.post(acmeLog, "from", "soon").html, `value="soon"`)
	assert.Equal(t, http.StatusUnprocessableEntity, o.admin.get(acmeLog+"?cursor=x").status)
}

func TestALongListIsKeptByReferenceAndNamesWhatItMissed(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	byEvent, byID, unlisted := o.fail(`{}`), o.fail(`{}`), o.fail(`{}`)
	o.Await(t, "acme", o.SetStatus(t, "acme", "req_known", "approved"), delivery.Failed, 1)
	ids := []string{byEvent.EventID, byID.String(), `"req_known",`}
	for len(ids) < delivery.MaxIDs {
		ids = append(ids, fmt.Sprintf("req_%05d", len(ids)))
	}
	list := strings.Join(ids, "\r\n")

	searched := o.admin.post(acmeLog, "q", list)
	require.Regexp(t, `\?list=\w+$`, searched.location())
	page := o.admin.follow(searched)
	assert.Len(t, logRows(page), 3)
	assert.Contains(t, page.text, "19,997 IDs match no delivery")
	assert.Contains(t, page.text, "<code>req_00003, req_00004, ")
	assert.Equal(t, 4, strings.Count(o.admin.get(linkNamed(t, page, "Export CSV")).html, "\n"))
	assert.Contains(t, o.admin.get(linkNamed(t, page, "Retry all 3")).text, "3 deliveries will be sent")
	assert.Contains(t, o.admin.post(acmeLog, "q", list+" one_more").text, "A list can have 20,000 IDs")

	reference := strings.TrimPrefix(searched.location(), acmeLog+"?list=")
	o.AddOrg(t, "globex")
	outsider := signedIn(t, o.Server, account.Viewer, "globex")
	assert.Contains(t, outsider.get(paths.With(paths.Deliveries("globex"), "list", reference)).text, "no longer stored")

	require.NoError(t, delivery.PurgeLists(t.Context(), o.DB))
	assert.Equal(t, http.StatusOK, o.admin.htmx("log").get(searched.location()).status)
	_, err := o.DB.ExecContext(t.Context(), `UPDATE kurier.id_lists SET saved_at = $1`, o.DB.Now().Add(-30*24*time.Hour-time.Hour))
	require.NoError(t, err)
	require.NoError(t, delivery.PurgeLists(t.Context(), o.DB))
	assert.Equal(t, http.StatusUnprocessableEntity, o.admin.post(acmeBulk, "all", "1", "list", reference).status)
	assert.Equal(t, 1, o.round(unlisted), "a list that is gone never means everything")
}
