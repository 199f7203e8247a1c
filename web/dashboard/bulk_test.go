package dashboard_test

import (
	"html"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/templates/paths"
)

// countedFields returns the pairs of name and value that the count step's form posts.
func countedFields(page answer) (pairs []string) {
	for _, input := range regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(page.html, -1) {
		pairs = append(pairs, input[1], html.UnescapeString(input[2]))
	}
	return pairs
}

func (p *person) awaitBulk(path, text string) (page answer) {
	p.t.Helper()
	apptest.Eventually(p.t, func(c *assert.CollectT) {
		page = p.get(path)
		assert.Contains(c, page.text, text)
	})
	return page
}

func TestABulkRetryNeverMeansEverythingByAccident(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	own, other := o.fail(`{}`), o.fail(`{}`)
	o.AddOrg(t, "globex")
	o.AddEndpoint(t, "globex", o.receiver.URL)
	foreign := o.Await(t, "globex", o.Publish(t, "globex"), delivery.Failed, 1)

	for _, fields := range [][]string{
		{}, {"id", ""}, {"all", "0"}, {"all", "maybe"}, {"status", "failed"}, {"id", "nonsense"},
		{"all", "1", "status", "broken"}, {"all", "1", "as_of", "soon"}, {"all", "1", "include_never_sent", "1"},
	} {
		assert.Equal(t, http.StatusUnprocessableEntity, o.admin.post(acmeBulk, fields...).status, fields)
	}
	assert.Equal(t, http.StatusNotFound, o.admin.post(acmeBulk, "id", foreign.String()).status)
	assert.Equal(t, http.StatusNotFound, o.admin.post(paths.Retry("acme", foreign.String())).status)
	assert.Equal(t, http.StatusNotFound, o.admin.get(paths.Delivery("acme", foreign.String())).status)
	assert.Equal(t, http.StatusNotFound, o.admin.get(paths.Payload("acme", foreign.String())).status)
	assert.NotContains(t, logRows(o.admin.get(acmeLog+"?keep="+foreign.String())), `<tr id="`+foreign.String()+`"`)

	started := o.admin.htmx("log").post(acmeBulk, "id", own.String(), "id", foreign.String()).header.Get("HX-Redirect")
	result := o.admin.awaitBulk(started, "1 delivery failed again")
	assert.Len(t, logRows(o.admin.get(linkNamed(t, result, "See why"))), 1)
	assert.Equal(t, []int{2, 1, 1}, []int{o.round(own), o.round(other), o.round(foreign)})

	outsider := signedIn(t, o.Server, account.Admin, "globex")
	id := started[len(paths.BulkProgress("acme", "")):]
	assert.Equal(t, http.StatusNotFound, outsider.get(paths.BulkProgress("globex", id)).status)
	assert.Equal(t, http.StatusNotFound, outsider.post(paths.CancelBulk("globex", id)).status)
}

func TestABulkRetrySendsWhatWasCountedOnceAndOffersTheSuperseded(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	plain := o.fail(`{}`)
	approval, rejection := o.reverse("req_1")

	count := o.admin.get(acmeBulk + "?all=1")
	assert.Contains(t, count.text, "1 delivery will be sent")
	assert.Contains(t, count.text, "1 superseded delivery is left out")
	assert.Contains(t, o.admin.get(linkNamed(t, count, "Include superseded")).text, "2 deliveries will be sent")
	assert.Contains(t, o.admin.get(linkNamed(t, count, "Include them")).text, "2 deliveries will be sent")

	o.receiver.Answer(http.StatusServiceUnavailable)
	uncounted := o.fail(`{}`)
	started := o.admin.post(acmeBulk, countedFields(count)...).location()
	result := o.admin.awaitBulk(started, "Finished")
	assert.Equal(t, started, o.admin.post(acmeBulk, countedFields(count)...).location(), "a second click leads to the first one's result")
	assert.Contains(t, result.text, "1 superseded delivery is left out")
	assert.Equal(t, []int{2, 1, 1, 1}, []int{o.round(plain), o.round(approval), o.round(rejection), o.round(uncounted)})

	o.receiver.Answer(http.StatusOK)
	count = o.admin.get(linkNamed(t, result, "Include superseded"))
	assert.Contains(t, count.text, "1 delivery will be sent")
	o.admin.awaitBulk(o.admin.post(acmeBulk, countedFields(count)...).location(), "The delivery has arrived.")
	assert.Equal(t, []int{2, 2}, []int{o.round(plain), o.round(approval)})
}

func TestTooManyToCountStillOffersTheSuperseded(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	failed := o.fail(`{}`)
	_, err := o.DB.ExecContext(t.Context(), `INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin, status)
		SELECT 'acme', $1::bigint - n, $2, 't', false, 'exhausted' FROM generate_series(1, $3::int) n`,
		failed.EventSeq, failed.Endpoint, delivery.MaxCount)
	require.NoError(t, err)

	count := o.admin.get(acmeBulk + "?all=1")
	assert.Contains(t, count.text, "More than 10,000 deliveries match")
	assert.Contains(t, count.text, "Any superseded deliveries are left out")
	assert.Contains(t, o.admin.get(linkNamed(t, count, "Include superseded")).text, "Any superseded deliveries are included")

	_, err = o.DB.ExecContext(t.Context(), `DELETE FROM kurier.deliveries WHERE event_seq <= $1`, failed.EventSeq-1001)
	require.NoError(t, err)
	assert.Contains(t, o.admin.get(acmeBulk+"?all=1").text, "1,001 deliveries match")

	_, err = o.DB.ExecContext(t.Context(), `INSERT INTO kurier.events (org_id, seq, position, id, type, data)
		SELECT 'acme', $1::bigint - n, 1, n, 't', '1' FROM generate_series(1, 1500) n`, failed.EventSeq)
	require.NoError(t, err)
	recovery := o.admin.get(acmeBulk + "?all=1&include_never_sent=1&endpoint_id=" + failed.Endpoint.String())
	assert.Contains(t, recovery.text, "1,501 deliveries will be sent")
	assert.Contains(t, recovery.text, "500 of them are events that this endpoint was never sent")
}

func TestADoubleClickStartsOneBulkRetry(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	o.fail(`{}`)
	fields := countedFields(o.admin.get(acmeBulk + "?all=1"))

	var clicks sync.WaitGroup
	landed := make([]string, 4)
	for i := range landed {
		clicks.Go(func() { landed[i] = o.admin.post(acmeBulk, fields...).location() })
	}
	clicks.Wait()

	bulks, err := o.Deliveries.RecentBulks(t.Context(), "acme", 10)
	require.NoError(t, err)
	require.Len(t, bulks, 1)
	assert.Equal(t, 1, bulks[0].Queued)
	for _, path := range landed {
		assert.Equal(t, paths.BulkProgress("acme", bulks[0].ID.String()), path)
	}
}

func TestRecoverySendsWhatAnEndpointNeverGot(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	missed := o.fail(`{}`)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	late := o.AddEndpoint(t, "acme", receiver.URL)

	count := o.admin.get(paths.With(acmeBulk, "all", "1", "endpoint_id", late.ID.String(), "from", "2020-01-01", "include_never_sent", "1"))
	assert.Contains(t, count.text, "1 of them is an event that this endpoint was never sent")
	o.admin.post(acmeBulk, countedFields(count)...)
	assert.Equal(t, missed.EventID, receiver.Await(t, 1)[0].EventID())
}

func TestABulkRetrySurvivesARestart(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	o.failMany(40)
	answers := o.receiver.Hold()
	started := o.admin.post(acmeBulk, "all", "1").location()
	assert.Contains(t, o.admin.get(acmeLog).html, started, "the log shows a running bulk retry")

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		o.Stop()
	}()
	apptest.Eventually(t, func(c *assert.CollectT) {
		select {
		case answers <- http.StatusOK:
			c.Errorf("still sending")
		case <-stopped:
		}
	})
	require.Less(t, len(o.receiver.Got()), 80, "some are left for the next process")

	o.receiver.Answer(http.StatusOK)
	o.admin.base = o.Peer(t).URL
	o.admin.awaitBulk(started, "All 40 deliveries have arrived.")
	assert.Len(t, o.receiver.Got(), 80)
	assert.NotContains(t, o.admin.get(acmeLog).html, started)
}

func TestACancelledBulkRetryPutsTheRestBack(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	// Each of a request's events waits for the one before it, so only the first is under way.
	for _, status := range []string{"pending", "review", "approved"} {
		o.Await(t, "acme", o.SetStatus(t, "acme", "req_1", status), delivery.Failed, 1)
	}
	answers := o.receiver.Hold()
	started := o.admin.post(acmeBulk, "all", "1").location()
	o.receiver.Await(t, 4)
	o.admin.awaitBulk(acmeLog, "Waits for an earlier event")
	assert.NotContains(t, signedIn(t, o.Server, account.Viewer, "acme").get(started).html, "/cancel")

	assert.Equal(t, started, o.admin.post(started+"/cancel").location())
	o.AwaitCount(t, "acme", delivery.Failed, 2)
	answers <- http.StatusOK
	result := o.admin.awaitBulk(started, "are back as they were")
	assert.Regexp(t, `Delivered</dt><dd>1<.*Remaining</dt><dd>0<.*Not sent</dt><dd>2<`, result.html)
	assert.Len(t, o.receiver.Got(), 4)
}
