package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/templates/paths"
)

func TestOperationalWebhooksAndRefusalsInChromium(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule())
	platform := apptest.NewReceiver(t, http.StatusOK)
	assert.Equal(t, http.StatusNotFound, signedIn(t, s, account.Owner, "acme").get(paths.Webhooks(account.Operations)).status)
	s.AddUser(t, "operator@platform.example", account.Operator, "")
	b := browsertest.New(t, s.URL)
	b.SignIn("operator@platform.example", apptest.Password)

	b.Click("Operational webhooks")
	b.Tour("operational-empty", b.Location())
	b.Click("Add endpoint")
	assert.NotContains(t, b.Text(".picker"), "kyc.request.*")
	b.Check("operational-form")
	b.Fill("URL", platform.URL)
	b.Click("delivery.exhausted")
	b.ClickIn("form", "Add endpoint")
	b.WaitText("whsec_")

	loser := s.DB.MustBegin()
	loser.MustExec(`SELECT kurier.publish('acme', 'document.uploaded', '"Jane"', 'upload_981', 'req_1001'),
		kurier.put_request('acme', 'req_1002', 'review', occurred_at => '2020-01-01Z')`)
	s.DB.MustExec(`SELECT kurier.publish('acme', 'document.uploaded', '1', 'upload_981'), kurier.put_request('acme', 'req_1002', 'approved')`)
	require.NoError(t, loser.Commit())
	s.AwaitCount(t, account.Operations, delivery.Delivered, 2)
	require.NoError(t, s.Intake.Drain(t.Context()))

	b.Tour("operational-log", paths.Deliveries(account.Operations))
	b.WaitText("delivery.exhausted")
	b.Click("Refused SQL calls")
	b.Tour("refusals", b.Location())
	assert.Regexp(t, `(?s)req_1002.*older than the stored one.*upload_981 has been published with other content`, b.Text("tbody"))
	assert.NotContains(t, b.Text("main"), "Jane")
}
