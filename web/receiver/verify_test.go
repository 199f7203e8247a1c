package receiver_test

import (
	"crypto/rand"
	"errors"
	"go/build"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/web/receiver"
)

func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	t.Parallel()
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(pkg.Imports, " "), ".")
}

func TestReadTakesTheEventFromTheSignedBody(t *testing.T) {
	t.Parallel()
	body := statusEvent("acme", "req_1", "approved", 3)
	got, err := verifier.Read(signed(body, time.Now(), secret))
	require.NoError(t, err)
	assert.Equal(t, receiver.Event{
		ID: "evt_req_1_3", Type: "kyc.request.approved", Timestamp: time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC),
		OrgID: "acme", RequestID: "req_1", Sequence: 3, Data: []byte(`{"a": 1e999}`), Body: []byte(body),
	}, got)
}

func TestEitherSignatureIsVerified(t *testing.T) {
	t.Parallel()
	now, other := time.Unix(1_800_000_000, 0), signing.NewSecret()
	body := event("acme", "evt_1")
	for _, without := range []string{"", "Webhook-Signature", receiver.DefaultHeader} {
		verify := func(r *http.Request, body string, secrets ...string) error {
			r.Header.Del(without)
			return receiver.Verifier{Secrets: secrets, Now: func() time.Time { return now }}.Verify(r.Header, []byte(body))
		}
		known := string(secret)
		require.NoError(t, verify(signed(body, now, other, secret), body, known), "the sender rotates")
		require.NoError(t, verify(signed(body, now, secret), body, "", string(other), known+"\n"), "the receiver rotates")
		require.ErrorIs(t, verify(signed(body, now, other), body, known), receiver.ErrSignature)
		require.ErrorIs(t, verify(signed(body, now, secret), body+" ", known), receiver.ErrSignature)
		require.ErrorIs(t, verify(signed(body, now), body, known), receiver.ErrUnsigned)
		require.ErrorIs(t, verify(signed(body, now, ""), body, ""), receiver.ErrNoSecret)
		require.ErrorIs(t, verify(signed(body, now, ""), body, "", "whsec_", known), receiver.ErrSignature, "the empty key signs nothing")
		for _, skew := range []time.Duration{-time.Second, time.Second} {
			require.NoError(t, verify(signed(body, now.Add(300*skew), secret), body, known))
			require.ErrorIs(t, verify(signed(body, now.Add(301*skew), secret), body, known), receiver.ErrTimestamp)
		}

		replayed := signed(body, now.Add(-time.Hour), secret)
		replayed.Header.Set("Webhook-Timestamp", "1800000000")
		replayed.Header.Set(receiver.DefaultHeader, replayed.Header.Get(receiver.DefaultHeader)+",t=1800000000")
		require.ErrorIs(t, verify(replayed, body, known), receiver.ErrSignature)
	}
}

func TestRefusalsHaveTheirStatus(t *testing.T) {
	t.Parallel()
	get := signed("", time.Now(), secret)
	get.Method = http.MethodGet
	endless := signed("", time.Now(), secret)
	endless.Body, endless.ContentLength = io.NopCloser(rand.Reader), -1

	handler := &receiver.Light{Verifier: verifier} // Reaching its missing Handle would panic.
	assert.Equal(t, 405, answer(handler, get).Code)
	assert.Equal(t, 413, answer(handler, endless).Code)
	assert.Equal(t, 413, deliver(handler, strings.Repeat(" ", receiver.DefaultMaxBody+1)))
	assert.Equal(t, 401, answer(handler, signed("{}", time.Now(), signing.NewSecret())).Code)
	assert.Equal(t, 500, deliver(&receiver.Light{}, "{}"))
	for _, body := range []string{"", "{", "[]", "{}", `{"id":7}`, `{"id":"a\u0000"}`, event(strings.Repeat("a", 513), "evt_1")} {
		assert.Equal(t, 400, deliver(handler, body), body)
	}

	custom := &receiver.Light{Verifier: receiver.Verifier{Check: func(http.Header, []byte) error { return errors.New("expected 0a1b") }}}
	refusal := answer(custom, signed("{}", time.Now()))
	assert.Equal(t, 401, refusal.Code)
	assert.NotContains(t, refusal.Body.String(), "0a1b")
}

func TestKeyFromFields(t *testing.T) {
	t.Parallel()
	foreign := receiver.Verifier{Secrets: []string{"plain secret"}, Header: "Shop-Signature", Key: receiver.KeyFromFields("order.id", "type", "timestamp")}
	read := func(body string) (receiver.Event, error) {
		r := signed(body, time.Now())
		r.Header.Set("Shop-Signature", stripe.GenerateTestSignedPayload(&stripe.UnsignedPayload{Payload: []byte(body), Secret: "plain secret"}).Header)
		return foreign.Read(r)
	}
	id := func(body string) string {
		got, err := read(body)
		require.NoError(t, err, body)
		return got.ID
	}
	first := id(`{"order":{"id":9007199254740993},"type":"paid","timestamp":17,"sent":1}`)
	assert.Equal(t, first, id(`{"sent":2, "timestamp": 17, "type":"p\u0061id", "order":{"total":5,"id":9007199254740993}}`))
	assert.NotEqual(t, first, id(`{"order":{"id":9007199254740992},"type":"paid","timestamp":17}`))
	assert.NotEqual(t, id(`{"order":{"id":"1"},"type":"23","timestamp":""}`), id(`{"order":{"id":"12"},"type":"3","timestamp":""}`))
	for _, body := range []string{`{"type":"paid","timestamp":17}`, `{"order":{"id":null},"type":"paid","timestamp":17}`, `{"order":1}`} {
		_, err := read(body)
		require.ErrorIs(t, err, receiver.ErrMalformed)
		assert.ErrorContains(t, err, "order.id")
	}
}

func FuzzSignatureHeaders(f *testing.F) {
	f.Add("t=1,v1=00", "v1,AAAA v1,", "1", "{}")
	f.Add("t=99999999999999999999,v1=,v1,=", "v1a,x", "-1", "")
	f.Fuzz(func(t *testing.T, branded, standard, timestamp, body string) {
		header := http.Header{receiver.DefaultHeader: {branded}, "Webhook-Signature": {standard}, "Webhook-Timestamp": {timestamp}}
		assert.Equal(t, 401, receiver.Status(verifier.Verify(header, []byte(body))))
	})
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{statusEvent("acme", "req_1", "approved", 1), `{"id":"\ud800","sequence":1e99}`, `{"a":{"b":[1]}}`, "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, key := range []receiver.KeyFunc{nil, receiver.KeyFromFields("a.b")} {
			got, err := receiver.Verifier{Secrets: verifier.Secrets, Key: key}.Read(signed(body, time.Now(), secret))
			assert.NotEqual(t, got.ID == "", err == nil)
			assert.NotContains(t, got.Key(), "\x00")
		}
	})
}
