package main

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/templates/paths"
	"github.com/kurier/kurier/web/receiver"
)

func TestFromTheFirstStartToRetryNowInABrowser(t *testing.T) {
	t.Parallel()
	const ownerEmail = "owner@acme.example"
	mailbox, hook := mailtest.Start(t), apptest.NewReceiver(t, http.StatusServiceUnavailable)
	server := kuriertest.Serve(t, kuriertest.OnDatabase(pgtest.URL(t)).With(kuriertest.Settings{
		"KURIER_SMTP_URL": mailbox.URL(), "KURIER_RETRY_SCHEDULE": "100ms,100ms",
	}))

	operator := browsertest.New(t, server.URL)
	operator.Open(server.AwaitOutput(firstOperatorLink))
	operator.Fill("email", "operator@platform.example")
	operator.Fill("password", testPassword)
	operator.Click("Create account")
	operator.Click("New organisation")
	operator.Fill("name", "Acme Payments")
	operator.Fill("id", "acme")
	operator.Fill("owner_email", ownerEmail)
	operator.ClickIn("main form", "")
	operator.Open(paths.Webhooks("acme"))
	operator.Click("Add endpoint")
	operator.Fill("url", hook.URL)
	operator.ClickIn("main form", "Add endpoint")
	operator.Click("Reveal")
	operator.WaitGone("whsec_•")
	verifier := receiver.Verifier{Secrets: []string{regexp.MustCompile(`whsec_[\w+/=]{44}`).FindString(operator.Text("main"))}}

	server.Must(t, http.MethodPut, "/orgs/acme/kyc/requests/req_42", kuriertest.Object{"status": "approved"}, nil)
	first := hook.Await(t, 3)[0]
	require.NoError(t, verifier.Verify(first.Header, first.Body))
	assert.Equal(t, "kyc.request.approved", first.Header.Get("X-Certivant-Event-Type"))
	alert := mailbox.Wait(t, ownerEmail, "req_42")
	operator.Open(paths.Deliveries("acme"))
	operator.WaitFor(`/Exhausted/.test(document.querySelector("tbody").innerText)`)
	assert.Contains(t, operator.Text("tbody tr"), "req_42")
	assert.Contains(t, operator.Text("tbody tr"), "503")

	// The owner has never accepted the invitation, so the way to the log leads through a sign-in link.
	hook.Answer(http.StatusNoContent)
	owner := browsertest.New(t, server.URL)
	owner.Open(alert.Link())
	owner.Fill("email", ownerEmail)
	owner.Click("Email me a sign-in link")
	owner.Open(mailbox.Wait(t, ownerEmail, "Your sign-in link").Link())
	owner.ClickIn("form", "")
	owner.ClickInRow("req_42", "Retry now")

	again := hook.Await(t, 4)[3]
	assert.NoError(t, verifier.Verify(again.Header, again.Body))
	assert.Equal(t, first.Body, again.Body)
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		rows := server.Deliveries(c, "acme", "status=delivered")
		require.Len(c, rows, 1)
		assert.Equal(c, 1, rows[0].AttemptCount)
	})
	owner.Open(paths.Deliveries("acme"))
	assert.Contains(t, owner.Text("tbody tr"), "Delivered")
}
