package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/kyc"
)

func TestMain(m *testing.M) {
	defer browsertest.Stop()
	m.Run()
}

// dig follows names into decoded JSON, and returns nil where one is missing.
func dig(value any, names ...string) any {
	for _, name := range names {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// exampleBody returns the body that the document suggests for an operation, with IDs that are new
// for each n and the receiver's URL.
func exampleBody(t *testing.T, operation any, n int, receiverURL string) string {
	t.Helper()
	body, err := json.Marshal(dig(operation, "requestBody", "content", "application/json", "example"))
	require.NoError(t, err)
	return strings.NewReplacer(`"id":"`, fmt.Sprintf(`"id":"n%d_`, n), "https://acme.example", receiverURL).Replace(string(body))
}

func TestTheDocumentAndTheCatalogueDescribeRealWebhooks(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	receiver := apptest.NewReceiver(t, http.StatusOK)
	s.AddEndpoint(t, "acme", receiver.URL)
	s.SetStatus(t, "acme", "req_1", "approved")
	webhook, document := receiver.Await(t, 1)[0], api.get("/openapi.json").fields
	for _, header := range dig(document, "webhooks", "statusEvent", "post", "parameters").([]any) {
		assert.NotEmpty(t, webhook.Header.Get(dig(header, "name").(string)), header)
	}
	var body map[string]any
	require.NoError(t, json.Unmarshal(webhook.Body, &body))
	for schema, sent := range map[string]any{"StatusEvent": body, "Request": body["data"]} {
		described := dig(document, "components", "schemas", schema, "properties").(map[string]any)
		assert.Len(t, sent, len(described), schema)
		for field := range described {
			assert.Contains(t, sent, field)
		}
	}

	types := api.get("/event-types").rows()
	require.Len(t, types, len(kyc.Statuses)+1)
	for i, listed := range types {
		assert.Equal(t, listed["type"], dig(listed, "sample", "type"))
		assert.NotEqual(t, listed["description"], kyc.Catalogue()[i].Description(i18n.German))
	}
	assert.Equal(t, kyc.UpdatedType, types[len(types)-1]["type"])
}

func TestEveryOperationIsInTheReference(t *testing.T) {
	t.Parallel()
	_, api := start(t)
	page := api.get("/docs").body
	for path, operations := range api.get("/openapi.json").fields["paths"].(map[string]any) {
		for method, operation := range operations.(map[string]any) {
			assert.Contains(t, page, fmt.Sprintf(`id="%s"`, dig(operation, "operationId")), "%s %s", method, path)
		}
	}
}

func TestTheReferencePage(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	assert.Contains(t, api.get("/docs").header.Get("Content-Security-Policy"), "default-src 'none'")
	browser := browsertest.New(t, s.URL)
	browser.Open("/api/v1/docs")
	assert.Contains(t, browser.Text("#publishBatch"), "events[].type")
	assert.Equal(t, "20px", browsertest.Eval[string](browser, `getComputedStyle(document.querySelector("h2")).fontSize`), "the page's own style applies")
	browser.Check("api-reference")
}
