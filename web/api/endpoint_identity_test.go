package api_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/sender"
)

// storedAttempt publishes an event, and returns its first attempt with all that was stored of it as text.
func storedAttempt(t *testing.T, s *apptest.Server, status delivery.Status) (delivery.Attempt, string) {
	t.Helper()
	attempts, err := s.Deliveries.Attempts(t.Context(), s.Await(t, "acme", s.Publish(t, "acme"), status, 1).Key)
	require.NoError(t, err)
	a := attempts[0]
	return a, a.Error + a.URL + string(a.RequestHead("", "")) + string(a.ResponseHead) + string(a.ResponseBody)
}

func TestBasicCredentialsAreSentAndNeverShown(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	receiver.Handle(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, user, " ", password, " ", r.Header.Get("Authorization"))
	})
	path := api.addEndpoint(encode(t, object{"url": receiver.URL, "auth": object{"type": "Basic", "username": "kurier", "password": "open sesame"}}))
	attempt, stored := storedAttempt(t, s, delivery.Delivered)
	assert.Equal(t, "Basic a3VyaWVyOm9wZW4gc2VzYW1l", receiver.Got()[0].Header.Get("Authorization"))
	assert.Equal(t, "*** *** Basic ***", string(attempt.ResponseBody))
	assert.Contains(t, stored, "Authorization: xxxxx")
	assert.NotContains(t, api.get(path).body, "sesame")

	assert.Equal(t, "url", api.must(422, "PATCH "+path, `{"url":"https://other.example/hook"}`).text("field"))
	assert.Equal(t, "auth", api.must(422, "PATCH "+path, `{"headers":{"authorization":"Bearer x"}}`).text("field"))
	assert.Equal(t, "none", api.must(200, "PATCH "+path, `{"auth":{"type":"none"}}`).text("auth_type"))

	api.must(200, "PATCH "+path, `{"url":"https://user:password@acme.example/hook"}`)
	assert.Equal(t, "https://xxxxx@acme.example:8443/hook", api.must(200, "PATCH "+path, `{"url":"https://xxxxx@acme.example:8443/hook"}`).text("url"))
}

func TestOAuthTokensAreCachedRefreshedAndTheirFailuresRecorded(t *testing.T) {
	t.Parallel()
	s, api := start(t, apptest.Schedule(time.Hour), func(c *app.Config) {
		c.Sending.Guard = sender.NewGuard([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")})
	})
	receiver, tokens := apptest.NewReceiver(t, http.StatusOK), apptest.NewReceiver(t, http.StatusOK)
	var issued, oldestValid atomic.Int32
	tokens.Handle(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "right-secret" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client","error_description":"wrong-secret is wrong"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	})
	receiver.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") < fmt.Sprint("Bearer token-", oldestValid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	auth := func(tokenURL, secret string) object {
		return object{"type": "oauth2", "token_url": tokenURL, "client_id": "kurier", "client_secret": secret, "scope": "a, b"}
	}
	path := api.addEndpoint(encode(t, object{"url": receiver.URL, "auth": auth(tokens.URL, "right-secret")}))
	api.must(202, publishBatch, batchOf(10, "1"))
	s.AwaitCount(t, "acme", delivery.Delivered, 10)
	require.Len(t, tokens.Got(), 1)
	assert.Equal(t, "grant_type=client_credentials&scope=a+b", string(tokens.Got()[0].Body))

	oldestValid.Store(2)
	_, stored := storedAttempt(t, s, delivery.Delivered)
	assert.NotContains(t, stored, "token-")
	assert.Len(t, tokens.Got(), 2)

	assert.NotContains(t, api.must(200, "PATCH "+path, encode(t, object{"auth": auth(tokens.URL, "wrong-secret")})).body, "wrong-secret")
	attempt, stored := storedAttempt(t, s, delivery.Failed)
	assert.Equal(t, delivery.Outcome{Fault: sender.FaultToken, Error: "no access token: the token server answered 401 (invalid_client)"}, attempt.Outcome)
	assert.NotContains(t, stored, "wrong-secret")
	assert.Len(t, receiver.Got(), 12)

	// A process that allows no loopback refuses the same token server, on saving and on dialling.
	strict := s.Peer(t, func(c *app.Config) { c.Sending.Guard = sender.NewGuard(nil) })
	s.Stop()
	api.url = strict.URL + "/api/v1"
	calls := len(tokens.Got())
	assert.Equal(t, "auth.token_url", api.must(422, "PATCH "+path, encode(t, object{"auth": auth(tokens.URL, "x")})).text("field"))
	attempt, _ = storedAttempt(t, strict, delivery.Failed)
	assert.Contains(t, attempt.Error, "at the token server, the host has no public address")
	assert.Len(t, tokens.Got(), calls)
}

func clientCertificate(t *testing.T, name string, notAfter time.Time) (certificate, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: notAfter}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return asPEM("CERTIFICATE", der), asPEM("PRIVATE KEY", keyDER)
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestEachEndpointHasItsOwnCertificateAndTrust(t *testing.T) {
	t.Parallel()
	s, api := start(t, apptest.Schedule(time.Hour))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if "/"+r.TLS.PeerCertificates[0].Subject.CommonName != r.URL.Path {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	authority, nextYear := asPEM("CERTIFICATE", server.Certificate().Raw), time.Now().AddDate(1, 0, 0)
	certA, keyA := clientCertificate(t, "a", nextYear)
	certB, keyB := clientCertificate(t, "b", nextYear)
	path := api.addEndpoint(encode(t, object{
		"url": server.URL + "/a", "ca_certificates": "Bag Attributes\r\n" + strings.ReplaceAll(authority, "\n", "\r\n  "),
		"client_certificate": strings.ReplaceAll(certA, "\n", " "), "client_key": strings.ReplaceAll(keyA, "\n", `\n`),
	}))
	api.addEndpoint(encode(t, object{"url": server.URL + "/b", "ca_certificates": authority, "client_certificate": keyB + authority + certB}))
	api.addEndpoint(encode(t, object{"url": server.URL + "/a", "ca_certificates": authority}))
	api.addEndpoint(encode(t, object{"url": server.URL + "/a"}))
	for round := 1; round <= 2; round++ {
		s.Publish(t, "acme")
		s.AwaitCount(t, "acme", delivery.Delivered, 2*round)
		s.AwaitCount(t, "acme", delivery.Failed, 2*round)
	}
	assert.Contains(t, api.get("/orgs/acme/deliveries").rows()[0]["last_error"], "unknown authority")
	shown := api.get(path)
	assert.NotContains(t, shown.body, "BEGIN")
	assert.NotEmpty(t, shown.text("client_certificate_expires_at"))

	expired, expiredKey := clientCertificate(t, "a", time.Now().Add(-time.Hour))
	for want, bad := range map[string]object{
		"does not belong":         {"client_certificate": certA, "client_key": keyB},
		"BEGIN PRIVATE KEY":       {"client_certificate": certA},
		"protected by a password": {"client_certificate": certA, "client_key": strings.ReplaceAll(keyA, "PRIVATE", "ENCRYPTED PRIVATE")},
		"expired on":              {"client_certificate": expired + expiredKey},
		"damaged":                 {"ca_certificates": authority[:100] + authority[140:]},
		"https://":                {"url": "http://" + server.Listener.Addr().String()},
	} {
		assert.Contains(t, api.must(422, "PATCH "+path, encode(t, bad)).body, want)
	}
	assert.Nil(t, api.must(200, "PATCH "+path, `{"client_certificate":""}`).fields["client_certificate_expires_at"])
}
