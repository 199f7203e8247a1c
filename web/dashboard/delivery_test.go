package dashboard_test

import (
	"html"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/templates/paths"
)

var (
	acmeLog   = paths.Deliveries("acme")
	acmeBulk  = paths.BulkRetry("acme")
	alertLink = acmeLog + "?status=failed&status=exhausted"
)

// outage is an organisation whose only endpoint answers 503. A failed delivery waits for an hour.
type outage struct {
	*apptest.Server
	t        *testing.T
	receiver *apptest.Receiver
	endpoint *endpoint.Endpoint
	admin    *person
}

func startOutage(t *testing.T, options ...apptest.Option) *outage {
	t.Helper()
	patient := func(config *app.Config) { config.Sending.Timeout = time.Minute } // for answers that a test holds back
	s := apptest.Start(t, append([]apptest.Option{apptest.Schedule(time.Hour, 24*time.Hour), patient}, options...)...)
	s.AddOrg(t, "acme")
	receiver := apptest.NewReceiver(t, http.StatusServiceUnavailable)
	return &outage{
		Server: s, t: t, receiver: receiver, admin: signedIn(t, s, account.Admin, "acme"),
		endpoint: s.AddEndpoint(t, "acme", receiver.URL+"?token=query-secret&tags[]={a}"),
	}
}

// fail publishes an event and returns its delivery once the first attempt has failed.
func (o *outage) fail(data string) delivery.Delivery {
	o.t.Helper()
	receipt, err := o.Events.Publish(o.t.Context(), "acme", event.Draft{Type: "document.uploaded", Data: []byte(data)})
	require.NoError(o.t, err)
	return o.Await(o.t, "acme", receipt.ID, delivery.Failed, 1)
}

// failMany is for an organisation with no other failed delivery.
func (o *outage) failMany(count int) (eventIDs []string) {
	o.t.Helper()
	for len(eventIDs) < count {
		drafts := make([]event.Draft, min(count-len(eventIDs), 1000))
		for i := range drafts {
			drafts[i] = event.Draft{Type: "document.uploaded", Data: []byte(`{}`)}
		}
		receipts, err := o.Events.PublishBatch(o.t.Context(), "acme", drafts)
		require.NoError(o.t, err)
		for _, receipt := range receipts {
			eventIDs = append(eventIDs, receipt.ID)
		}
	}
	o.AwaitCount(o.t, "acme", delivery.Failed, count)
	return eventIDs
}

// reverse returns a failed approval whose rejection was delivered, and leaves the receiver healthy.
func (o *outage) reverse(request string) (approval, rejection delivery.Delivery) {
	o.t.Helper()
	approval = o.Await(o.t, "acme", o.SetStatus(o.t, "acme", request, "approved"), delivery.Failed, 1)
	o.receiver.Answer(http.StatusOK)
	return approval, o.Await(o.t, "acme", o.SetStatus(o.t, "acme", request, "rejected"), delivery.Delivered, 1)
}

func (o *outage) round(d delivery.Delivery) int {
	o.t.Helper()
	now, err := o.Deliveries.Get(o.t.Context(), d.Key)
	require.NoError(o.t, err)
	return now.Round
}

func pageOfDelivery(d delivery.Delivery) string { return paths.Delivery(d.Org, d.String()) }

func retryOfDelivery(d delivery.Delivery) string { return paths.Retry(d.Org, d.String()) }

func TestRetryNowSendsOnceOnADoubleClickAndClaimsNoSuccess(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	d := o.fail(`{}`)
	answers := o.receiver.Hold()

	var clicks sync.WaitGroup
	for range 2 {
		clicks.Go(func() {
			row := o.admin.htmx(d.String()).post(retryOfDelivery(d), "round", "1")
			assert.Contains(t, row.text, "Pending")
			assert.Contains(t, row.text, "before the retry")
			assert.NotContains(t, row.text, "Delivered")
		})
	}
	clicks.Wait()
	answers <- http.StatusInternalServerError
	o.Await(t, "acme", d.EventID, delivery.Failed, 1)
	o.admin.post(retryOfDelivery(d), "round", "1")
	assert.Equal(t, 2, o.round(d))
	assert.Len(t, o.receiver.Got(), 2)

	o.receiver.Answer(http.StatusOK)
	back := o.admin.post(retryOfDelivery(d), "next", alertLink)
	o.Await(t, "acme", d.EventID, delivery.Delivered, 1)
	assert.Contains(t, o.admin.follow(back).text, "200 OK", "the row stays although it has left the filter")
	assert.Contains(t, o.admin.get(alertLink).text, "Nothing needs attention")
	assert.Regexp(t, `(?s)Attempt 1 · 503.*admin@acme.example asked for a retry.*Attempt 1 · 500.*asked for a retry.*Attempt 1 · 200`,
		o.admin.get(pageOfDelivery(d)).text)

	assert.Equal(t, pageOfDelivery(d), o.admin.post(retryOfDelivery(d), "next", "//elsewhere.example"+acmeLog).location())
	assert.Equal(t, http.StatusUnprocessableEntity, o.admin.post(retryOfDelivery(d), "round", "first").status)
}

func TestDeliveredAndSupersededEventsAreAskedAboutFirst(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	approval, rejection := o.reverse("req_1")

	log := o.admin.get(acmeLog)
	assert.Contains(t, log.text, "Superseded")
	assert.NotContains(t, log.html, `action="`+retryOfDelivery(approval))
	assert.Contains(t, o.admin.get(retryOfDelivery(approval)).text, "could bring back a decision")
	assert.Equal(t, 1, o.round(approval))
	o.admin.post(retryOfDelivery(approval))
	o.Await(t, "acme", approval.EventID, delivery.Delivered, 1)

	assert.Contains(t, o.admin.follow(o.admin.post(retryOfDelivery(rejection))).text, "Nothing was sent")
	assert.Equal(t, 1, o.round(rejection))
	assert.Contains(t, o.admin.get(retryOfDelivery(rejection)).html, `name="again" value="1"`)
	o.admin.post(retryOfDelivery(rejection), "again", "1")
	assert.Equal(t, rejection.EventID, o.receiver.Await(t, 4)[3].EventID())
}

func TestViewersSeeWhatBrokeButNothingConfidential(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	o.receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "https://moved.example/new?ticket=location-secret")
		w.Header().Set("Retry-After", "7200")
		w.WriteHeader(http.StatusFound)
		_, _ = w.Write([]byte("body-secret <script>alert(1)</script>\x00\xff\x1b\u202e"))
	})
	d := o.fail(`{"name":"payload-secret"}`)
	confidential := []string{"query-secret", "location-secret", "body-secret", "payload-secret", "v1=", "curl", "Retry now"}

	page := o.admin.get(pageOfDelivery(d))
	for _, text := range confidential {
		assert.Contains(t, page.text, text)
	}
	assert.Contains(t, page.html, `&lt;script&gt;alert(1)&lt;/script&gt;\u0000\xff\u001b\u202e`)

	viewer := signedIn(t, o.Server, account.Viewer, "acme")
	for _, got := range []answer{
		viewer.get(alertLink), viewer.htmx("log").get(alertLink), viewer.get(paths.DeliveriesCSV("acme")),
		viewer.get(pageOfDelivery(d)), viewer.htmx("delivery").get(pageOfDelivery(d)),
	} {
		assert.Contains(t, got.text, d.String())
		for _, text := range append(confidential, "/retry") {
			assert.NotContains(t, got.text, text)
		}
	}
	page = viewer.get(pageOfDelivery(d))
	for _, text := range []string{
		"redirects to https://moved.example/new,", "asked for 2\u00a0h", "Attempt 2", "Attempt 3", "about 24\u00a0h later",
	} {
		assert.Contains(t, page.text, text)
	}
	assert.Equal(t, http.StatusForbidden, viewer.get(paths.Payload("acme", d.String())).status)
	assert.Equal(t, http.StatusForbidden, viewer.post(retryOfDelivery(d)).status)
	assert.Equal(t, http.StatusForbidden, viewer.post(acmeBulk, "all", "1").status)
	assert.Equal(t, 1, o.round(d))
}

func TestCurlRepeatsTheExactBody(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	d := o.fail("{\r\n\t\"a\": \"'; touch a; ' $(touch b) `touch c` !! %s %n \\\\ \\n \\u0000 </code> ü\u202e\u00851\x7f😀\",\n" +
		`"long":"` + strings.Repeat("x", 200<<10) + `"}`)
	command := regexp.MustCompile(`(?s)<code>(printf .*?)</code>`).FindStringSubmatch(o.admin.get(pageOfDelivery(d)).html)
	require.Len(t, command, 2)
	assert.NotRegexp(t, `[^\n -~]`, command[1])

	shell := exec.CommandContext(t.Context(), "sh")
	shell.Dir, shell.Stdin = t.TempDir(), strings.NewReader(html.UnescapeString(command[1]))
	shell.Env = append(shell.Environ(), "no_proxy=*")
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)

	got := o.receiver.Await(t, 2)
	assert.Equal(t, string(got[0].Body), string(got[1].Body))
	for _, name := range []string{"Content-Type", "Webhook-Id", "Webhook-Signature", "X-Certivant-Signature-V2"} {
		assert.Equal(t, got[0].Header[name], got[1].Header[name], name)
	}
	assert.NoFileExists(t, shell.Dir+"/a")
	assert.Equal(t, string(got[0].Body), o.admin.get(paths.Payload("acme", d.String())).html)
}

func TestThePayloadIsTheOneThatWasSent(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	o.ChangeEndpoint(t, o.endpoint, endpoint.Change{Thin: new(true)})
	d := o.fail(`{"name":"left out"}`)
	o.ChangeEndpoint(t, o.endpoint, endpoint.Change{Thin: new(false)})

	page := o.admin.get(pageOfDelivery(d))
	assert.Contains(t, page.text, "<code>"+string(o.receiver.Got()[0].Body)+"</code>")
	assert.NotContains(t, page.text, "left out")
}
