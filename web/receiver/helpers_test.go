package receiver_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/web/receiver"
)

var (
	secret    = signing.NewSecret()
	verifier  = receiver.Verifier{Secrets: []string{string(secret)}}
	signer, _ = signing.NewSigner("Certivant")
	quiet     = slog.New(slog.DiscardHandler)
)

// signed returns a webhook as Kurier sends it.
func signed(body string, at time.Time, secrets ...signing.Secret) *http.Request {
	var keys []signing.Key
	for _, s := range secrets {
		keys = append(keys, s.Key())
	}
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	signer.Sign(r.Header, signing.Message{EventID: "evt_header", Attempt: 1, Body: []byte(body)}, keys, at)
	return r
}

func answer(handler http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func deliver(handler http.Handler, body string) int {
	return answer(handler, signed(body, time.Now(), secret)).Code
}

func event(org, id string) string {
	return fmt.Sprintf(`{"id":%q,"type":"user.created","org_id":%q,"data":{}}`, id, org)
}

func statusEvent(org, request, status string, sequence int) string {
	return fmt.Sprintf(`{"id":"evt_%s_%d","type":"kyc.request.%s","timestamp":"2027-01-02T10:00:00.000Z","org_id":%q,"request_id":%[1]q,"sequence":%[2]d,"data":{"a": 1e999}}`,
		request, sequence, status, org)
}
