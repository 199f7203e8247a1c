package signing_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/signing"
)

var message = signing.Message{EventID: "evt_1", Type: "kyc.request.approved", Attempt: 3, Body: []byte(`{"id":"evt_1", "data":"é\u0000"}`)}

func newSigner(t *testing.T, brand string) *signing.Signer {
	t.Helper()
	signer, err := signing.NewSigner(brand)
	require.NoError(t, err)
	return signer
}

func sign(signer *signing.Signer, m signing.Message, at time.Time, keys ...signing.Key) http.Header {
	header := http.Header{}
	signer.Sign(header, m, keys, at)
	return header
}

// accepted returns the verdicts of Stripe's verifier and of the Standard Webhooks library.
func accepted(header http.Header, body []byte, secret signing.Secret) [2]bool {
	verifier, err := standard.NewWebhook(string(secret))
	return [2]bool{
		stripe.ValidatePayload(body, header.Get("X-Certivant-Signature-V2"), string(secret)) == nil,
		err == nil && verifier.Verify(body, header) == nil,
	}
}

var both, neither = [2]bool{true, true}, [2]bool{}

func TestOtherVerifiersAcceptTheSignatures(t *testing.T) {
	t.Parallel()
	signer, current, previous := newSigner(t, "Certivant"), signing.NewSecret(), signing.NewSecret()

	single := sign(signer, message, time.Now(), current.Key())
	assert.Equal(t, both, accepted(single, message.Body, current))
	assert.Equal(t, neither, accepted(single, message.Body, previous))
	assert.Equal(t, neither, accepted(single, []byte(`{}`), current))

	rotating := sign(signer, message, time.Now(), current.Key(), previous.Key())
	assert.Equal(t, both, accepted(rotating, message.Body, current))
	assert.Equal(t, both, accepted(rotating, message.Body, previous))
	assert.Equal(t, neither, accepted(rotating, message.Body, signing.NewSecret()))

	assert.Equal(t, neither, accepted(sign(signer, message, time.Now().Add(-time.Hour), current.Key()), message.Body, current))
}

func TestHeadersCarryTheBrandAndTheNewestKeyFirst(t *testing.T) {
	t.Parallel()
	signer, at, newest := newSigner(t, " Acme "), time.Unix(1_800_000_000, 0), signing.NewSecret().Key()
	alone := sign(signer, message, at, newest)
	header := sign(signer, message, at, newest, signing.NewSecret().Key())

	for name, value := range map[string]string{
		"Content-Type": "application/json", "X-Acme-Event-Id": "evt_1", "X-KYC-Event-Id": "evt_1", "webhook-id": "evt_1",
		"webhook-timestamp": "1800000000", "X-Acme-Event-Type": "kyc.request.approved", "X-Acme-Attempt": "3", "User-Agent": "Acme-Webhooks/1",
	} {
		assert.Equal(t, []string{value}, header.Values(name), name)
	}
	assert.Regexp(t, `^t=1800000000(,v1=[0-9a-f]{64}){2}$`, header.Get("X-Acme-Signature-V2"))
	for _, name := range []string{"X-Acme-Signature-V2", "webhook-signature"} {
		assert.True(t, strings.HasPrefix(header.Get(name), alone.Get(name)), name)
	}
	for name := range header {
		assert.Equal(t, name != "User-Agent", signer.Reserved(name), name)
	}
}

func TestOneKeySignsConcurrently(t *testing.T) {
	t.Parallel()
	signer, secret := newSigner(t, "Certivant"), signing.NewSecret()
	key := secret.Key()
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			for i := range 100 {
				m := signing.Message{EventID: strings.Repeat("e", 1+2*i), Body: fmt.Appendf(nil, "[%d,%d]", worker, i)}
				assert.Equal(t, both, accepted(sign(signer, m, time.Now(), key), m.Body, secret))
			}
		})
	}
	group.Wait()
}

func TestReservedNames(t *testing.T) {
	t.Parallel()
	signer := newSigner(t, "Certivant")
	for _, name := range []string{"host", " CONTENT-LENGTH ", "Transfer-Encoding", "TE", "webhook_id", "idempotency-key"} {
		assert.True(t, signer.Reserved(name), name)
	}
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Certivant-Tenant"} {
		assert.False(t, signer.Reserved(name), name)
	}
}

func TestBrandMustFitInAHeaderName(t *testing.T) {
	t.Parallel()
	for _, brand := range []string{"", "Acme Inc", "Müller", "a:b", "a\r\nb", strings.Repeat("a", 41)} {
		_, err := signing.NewSigner(brand)
		assert.ErrorContains(t, err, "header name", brand)
	}
}

func TestParseSecret(t *testing.T) {
	t.Parallel()
	fresh := signing.NewSecret()
	assert.Regexp(t, `^whsec_[A-Za-z0-9+/]{43}=$`, fresh)
	parsed, err := signing.ParseSecret(" " + string(fresh) + "\n")
	require.NoError(t, err)
	assert.Equal(t, fresh, parsed)

	sized := func(n int) string { return "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, n)) }
	for _, text := range []string{"", string(fresh[6:]), string(fresh[:49]), string(fresh[:22] + "\n" + fresh[22:]), sized(0), sized(23), sized(65)} {
		_, err := signing.ParseSecret(text)
		require.True(t, problem.Is(err, problem.Invalid), text)
		assert.Regexp(t, "^secret: A secret ", err.Error())
	}
}

func TestSecretStaysOutOfLogs(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	secret := signing.NewSecret()
	slog.New(slog.NewJSONHandler(&log, nil)).Info("saved", "secret", secret)
	assert.NotContains(t, log.String(), string(secret[6:20]))
}

func FuzzParseSecret(f *testing.F) {
	for _, seed := range []string{"whsec_" + strings.Repeat("Ab1+", 8), " whsec_" + strings.Repeat("A", 43) + "= ", "whsec_", "whsec_====", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if secret, err := signing.ParseSecret(text); err == nil {
			assert.Equal(t, both, accepted(sign(newSigner(t, "Certivant"), message, time.Now(), secret.Key()), message.Body, secret))
		}
	})
}
