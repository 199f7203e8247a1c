package examples_test

import (
	"bytes"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/signing"
)

// awkward changes if it is parsed and written again, and PostgreSQL's JSON operators refuse it.
const awkward = `{ "z": "Müller \u0000",  "a": 12345678901234567890 }`

func (c *customer) decide(request, status string) (eventID string) {
	c.t.Helper()
	saved, err := c.Requests.Put(c.t.Context(), kyc.Update{Org: "acme", ID: request, Status: status, Decision: []byte(awkward)})
	require.NoError(c.t, err)
	return saved.EventID
}

func post(t *testing.T, url string, webhook apptest.Webhook) (status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(webhook.Body))
	require.NoError(t, err)
	request.Header, request.Close = webhook.Header, true
	response, err := http.DefaultClient.Do(request)
	if !assert.NoError(t, err) {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// checkSignatures tries a server with good, tampered, missing, stale and rotating signatures.
func checkSignatures(t *testing.T, program ...string) {
	t.Helper()
	c := newCustomer(t, http.StatusOK)
	c.decide("req_1", "rejected")
	recorded := c.recorder.Await(t, 1)[0]
	url, _ := c.serve(program...)
	c.Await(t, "acme", c.decide("req_2", "approved"), delivery.Delivered, 1)

	tampered := apptest.Webhook{Header: recorded.Header, Body: bytes.ReplaceAll(recorded.Body, []byte("rejected"), []byte("approved"))}
	assert.Equal(t, 401, post(t, url, tampered), "tampered")
	assert.Equal(t, 401, post(t, url, apptest.Webhook{Header: http.Header{}, Body: recorded.Body}), "unsigned")
	signer, err := signing.NewSigner("Certivant")
	require.NoError(t, err)
	signedAt := func(offset time.Duration) apptest.Webhook {
		header, message := http.Header{}, signing.Message{EventID: recorded.EventID(), Attempt: 1, Body: recorded.Body}
		signer.Sign(header, message, c.endpoint.Keys(time.Now()), time.Now().Add(offset))
		return apptest.Webhook{Header: header, Body: recorded.Body}
	}
	assert.Equal(t, 2, post(t, url, signedAt(-4*time.Minute))/100, "within the tolerance")
	assert.Equal(t, 401, post(t, url, signedAt(-6*time.Minute)), "stale")
	assert.Equal(t, 401, post(t, url, signedAt(6*time.Minute)), "from the future")

	c.endpoint, err = c.Endpoints.RotateSecret(t.Context(), account.CommandLine, c.endpoint.Ref(), "", false)
	require.NoError(t, err)
	c.Await(t, "acme", c.decide("old_secret", "approved"), delivery.Delivered, 1)
	c.serve(program...)
	c.Await(t, "acme", c.decide("new_secret", "approved"), delivery.Delivered, 1)

	_, err = c.Endpoints.RevokeOldSecret(t.Context(), account.CommandLine, c.endpoint.Ref())
	require.NoError(t, err)
	c.ChangeEndpoint(t, c.endpoint, endpoint.Change{URL: &url})
	assert.Equal(t, 401, c.Await(t, "acme", c.decide("revoked_secret", "approved"), delivery.Failed, 1).StatusCode)
}

// checkOrder lets a server that fills kyc_requests get an approval after the rejection that followed it.
func checkOrder(t *testing.T, program ...string) {
	t.Helper()
	c := newCustomer(t, http.StatusServiceUnavailable)
	approval := c.decide("req_1", "approved")
	c.Await(t, "acme", approval, delivery.Failed, 1)
	c.serve(program...)
	c.decide("req_1", "rejected")
	c.awaitList(statuses, "req_1 rejected 2")

	c.DB.Advance(2 * time.Hour)
	c.Await(t, "acme", approval, delivery.Delivered, 2)
	c.ChangeEndpoint(t, c.endpoint, endpoint.Change{Thin: new(true)})
	c.Await(t, "acme", c.Publish(t, "acme"), delivery.Delivered, 1)
	c.decide("thin", "review")
	c.awaitList(statuses, "req_1 rejected 2", "thin review 1")
}
