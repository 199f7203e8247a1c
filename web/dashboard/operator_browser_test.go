package dashboard_test

import (
	"net/http"
	"os"
	"path/filepath"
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
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/templates/paths"
)

// stageOutage leaves acme with failed deliveries for req_1001 to req_1004, and a superseded one for req_1000.
func stageOutage(t *testing.T, s *apptest.Server) *apptest.Receiver {
	t.Helper()
	for _, org := range []string{"acme", "aurora-bank", "nordlicht-pay", "zephyr"} {
		s.AddOrg(t, org)
	}
	receiver, healthy := apptest.NewReceiver(t, http.StatusOK), apptest.NewReceiver(t, http.StatusOK)
	s.AddEndpoint(t, "acme", receiver.URL)
	s.AddEndpoint(t, "aurora-bank", healthy.URL)
	s.Publish(t, "aurora-bank")
	s.ChangeEndpoint(t, s.AddEndpoint(t, "nordlicht-pay", healthy.URL+"/kyc"), endpoint.Change{Paused: new(true)})
	s.Publish(t, "nordlicht-pay")

	receiver.Answer(http.StatusBadGateway)
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1000", "approved"), delivery.Failed, 1)
	receiver.Answer(http.StatusOK)
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1000", "rejected"), delivery.Delivered, 1)
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1004", "review"), delivery.Delivered, 1)
	receiver.Answer(http.StatusBadGateway)
	for id, status := range map[string]string{"req_1001": "approved", "req_1002": "resubmission_required", "req_1003": "processing", "req_1004": "approved"} {
		saved, err := s.Requests.Put(t.Context(), kyc.Update{
			Org: "acme", ID: id, Status: status,
			Decision: []byte(`{"risk":"low","checks":["document","liveness"]}`), Metadata: []byte(`{"customer":"C-4711"}`),
		})
		require.NoError(t, err)
		s.Await(t, "acme", saved.EventID, delivery.Failed, 1)
	}
	apptest.Eventually(t, func(c *assert.CollectT) {
		summaries, err := s.Health.Summaries(t.Context(), []string{"acme"})
		require.NoError(c, err)
		assert.Equal(c, health.Failing, summaries["acme"].Status())
	})
	receiver.Answer(http.StatusOK)
	return receiver
}

func TestTheOperatorsJourneyInChromium(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	receiver := stageOutage(t, s)
	before := len(receiver.Got())
	s.AddUser(t, "operator@platform.example", account.Operator, "")
	s.AddUser(t, "support@platform.example", account.Operator, "")
	b := browsertest.New(t, s.URL)
	b.SignIn("operator@platform.example", apptest.Password)

	b.Tour("operator-orgs", paths.OperatorOrgs)
	assert.Contains(t, b.Text("tbody tr"), "1 Failing")
	b.ClickInRow("acme", "5 waiting")
	b.WaitText("Only the organisation acme")
	b.Tour("operator-backlog", paths.OperatorBacklog)
	b.ClickInRow("acme", "Resend")
	b.Tour("resend", b.Location())
	b.Fill("Request IDs", "req_1000; req_1001; req_9999")
	b.Click("Preview")
	assert.Equal(t, "req_9999", b.Text(".code code"))
	b.WaitText("1 superseded delivery is left out")
	b.Check("resend-preview")
	b.Click("Include superseded")
	b.Click("Resend 2 deliveries")
	assert.Contains(t, b.Location(), paths.BulkProgress("acme", "blk_"))
	b.WaitFor(`document.querySelector("progress")?.position === 1`)
	assert.Len(t, receiver.Got(), before+2)

	resendAnUploadInGerman(t, b)
	assert.Len(t, receiver.Await(t, before+4), before+4)

	b.Tour("requests", paths.Requests("acme"))
	b.Click("req_1004")
	b.Tour("request", b.Location())
	b.Click("Retry now")
	assert.Equal(t, paths.Request("acme", "req_1004"), b.Location())
	b.WaitFor(`document.querySelector("#version-2").innerText.includes("Delivered")`)

	b.Tour("operators", paths.Operators)
	b.ClickInRow("support@", "Remove")
	b.Click("Remove operator")
	b.WaitText("support@platform.example is no longer an operator.")
}

func resendAnUploadInGerman(t *testing.T, b *browsertest.Browser) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "ids.csv")
	const sheet = "\ufeffFehlende Webhooks;\r\nVorgänger;Referenz\r\nreq_1004;req_1002\r\n;req_1003\r\n;req_8888\r\n"
	require.NoError(t, os.WriteFile(file, []byte(sheet), 0o600))
	b.Speak(i18n.German)
	defer b.Speak(i18n.English)
	b.Open(paths.With(paths.OperatorResend, "org", "acme"))
	b.Do(chromedp.SetUploadFiles("#field-file", []string{file}))
	b.Click("Vorschau")
	b.WaitText("hat mehrere Spalten")
	b.Check("resend-ambiguous")
	b.Fill("Spalte", "Referenz")
	b.Click("Vorschau")
	assert.Equal(t, "req_8888", b.Text(".code code"))
	b.Check("resend-preview")
	b.Click("Auswahl ändern")
	b.Click("Vorschau")
	b.Click("2 Zustellungen erneut senden")
	b.WaitFor(`document.querySelector("progress")?.position === 1`)
}
