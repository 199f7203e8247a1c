package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
)

// updateLog does at once what the log's timer does every few seconds.
const updateLog = `htmx.trigger("#log", "every"), `

func TestFromTheAlertToTheMendedOutageInChromium(t *testing.T) {
	t.Parallel()
	o := startOutage(t, apptest.Schedule(time.Millisecond))
	o.AddUser(t, "owner@acme.example", account.Owner, "acme")
	broken := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"no route for POST /hook"}`, http.StatusNotFound)
	}
	exhaust := func(request string) delivery.Delivery {
		return o.Await(t, "acme", o.SetStatus(t, "acme", request, "approved"), delivery.Exhausted, 2)
	}
	o.receiver.Handle(broken)
	superseded, first, second := exhaust("req_7c1e52a9"), exhaust("req_b40d9f13"), exhaust("req_2f86e0c4")
	o.receiver.Answer(http.StatusOK)
	o.Await(t, "acme", o.SetStatus(t, "acme", superseded.RequestID, "rejected"), delivery.Delivered, 1)
	o.receiver.Handle(broken)

	b := browsertest.New(t, o.URL)
	b.Resize(browsertest.Phone)
	b.Open(o.URL + alertLink)
	b.SignIn("owner@acme.example", apptest.Password)
	require.Equal(t, alertLink, b.Location())
	b.WaitText("The URL is probably wrong.")
	b.Tour("log", alertLink)

	b.Fill("q", "half-typ")
	b.ClickInRow(first.RequestID, "Select")
	place := fmt.Sprintf(`document.getElementById(%q).getBoundingClientRect().top`, first.String())
	before := browsertest.Eval[float64](b, place)
	b.WaitText(exhaust("req_91aa37d8").RequestID)
	assert.InDelta(t, before, browsertest.Eval[float64](b, place), 1, "the row stays under the finger")
	b.WaitFor(fmt.Sprintf(`document.activeElement.value === %q && document.activeElement.checked`, first.String()))
	b.WaitFor(`document.querySelector("[name=q]").value === "half-typ" && document.querySelector("[data-ticked]").textContent === "1"`)

	answers := o.receiver.Hold()
	row := "#" + second.String()
	b.ClickIn(row, "Retry now")
	b.WaitText("Sending…")
	assert.NotContains(t, b.Text(row), "Delivered")
	answers <- http.StatusOK
	b.WaitText("Needs attention 3")
	b.WaitFor(fmt.Sprintf(`document.querySelector(%q).matches(":focus-within:has(.badge.success)")`, row))
	assert.Contains(t, b.Text(row), "Delivered")

	b.Click("Retry selected")
	b.WaitText("1 delivery will be sent")
	b.Tour("bulk-count", acmeBulk+"?all=1&status=failed&status=exhausted")
	b.Click("Retry 2 deliveries")
	answers <- http.StatusOK
	b.WaitText("1 of 2 attempted")
	b.Check("bulk-running")
	answers <- http.StatusOK
	b.WaitText("All 2 deliveries have arrived.")
	b.WaitText("1 superseded delivery is left out")
	b.Tour("bulk-result", b.Location())

	b.Tour("delivery", pageOfDelivery(first))
	b.Open(alertLink)
	b.Click("Retry now")
	b.WaitText("Send an outdated status?")
	b.Tour("delivery-question", b.Location())
}

func TestABusyLogKeepsItsRowsAndTakesAPastedListInChromium(t *testing.T) {
	t.Parallel()
	o := startOutage(t)
	o.receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		http.Error(w, "<h1>Slow down</h1>", http.StatusTooManyRequests)
	})
	o.Await(t, "acme", o.SetStatus(t, "acme", "req_5d20c7be", "review"), delivery.Failed, 1)
	waiting := o.Await(t, "acme", o.SetStatus(t, "acme", "req_e6417a0f", "resubmission_required"), delivery.Failed, 1)
	o.ChangeEndpoint(t, o.endpoint, endpoint.Change{URL: new(o.receiver.URL + "/integrations/certivant/kyc-events")})

	b := browsertest.New(t, o.URL)
	b.SignIn("admin@acme.example", apptest.Password)
	b.Tour("delivery-failed", pageOfDelivery(waiting))
	b.Open(acmeLog)
	b.Fill("q", "req_5d20c7be\nreq_unknown\nreq_e6417a0f")
	b.Do(chromedp.KeyEvent("\r"))
	b.WaitText("1 ID matches no delivery")
	b.Tour("log-search", b.Location())

	b.Tour("log-refused", acmeLog+"?from=soon&status=failed")
	b.Open(acmeLog)
	b.ClickInRow(waiting.RequestID, "Select")
	b.Fill("q", "") // takes the focus away, so that the tick alone holds the row
	for range 50 {
		o.Publish(t, "acme")
	}
	b.WaitFor(updateLog + `document.querySelector("#pager")`)
	b.WaitFor(fmt.Sprintf(`document.getElementById("tick-%s").checked`, waiting.String()))
}
