package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/porttest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// planted is part of every value that must stay secret.
const planted = "PLANTED"

// echoingReceiver answers as its path says, and gives back all that it was sent wherever it can.
func echoingReceiver(w http.ResponseWriter, r *http.Request) {
	request, _ := httputil.DumpRequest(r, true)
	status, known := map[string]int{"/ok": 200, "/moved": 302, "/denied": 401, "/broken": 500}[r.URL.Path]
	if known {
		w.Header().Set("Location", "/elsewhere?"+r.URL.RawQuery)
		w.WriteHeader(status)
		_, _ = w.Write(request)
		return
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer connection.Close()
	switch r.URL.Path {
	case "/garbled":
		_, _ = connection.Write(request)
	case "/silent":
		_, _ = io.Copy(io.Discard, connection)
	}
}

func TestSecretsAndPayloadsReachNoOutput(t *testing.T) {
	t.Parallel()
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	encryptionKey, endpointSecret := encode(planted+strings.Repeat("k", 25)), encode(planted+strings.Repeat("s", 25))
	dataDir, traces := filepath.Join(t.TempDir(), "data"), newCollector(t)
	mailbox := mailtest.StartWith(t, inbox.Options{Username: "kurier", Password: planted + "-smtp"})
	smtp, err := url.Parse(mailbox.URL())
	require.NoError(t, err)
	smtp.User = url.UserPassword("kurier", planted+"-smtp")
	settings := kuriertest.Settings{
		"KURIER_DATA_DIR": dataDir, "KURIER_ENCRYPTION_KEY": encryptionKey, "KURIER_PLATFORM_KEY": planted + "-platform-key-0123456789abcdef",
		"KURIER_SMTP_URL": smtp.String(), "KURIER_MAIL_WINDOW": "0", "KURIER_LOG_LEVEL": "debug", "KURIER_ALLOW_NETWORKS": "127.0.0.1",
		"KURIER_RETRY_SCHEDULE": "50ms", "KURIER_ATTEMPT_TIMEOUT": "1s", "KURIER_METRICS_LISTEN": "127.0.0.1:0",
		"OTEL_EXPORTER_OTLP_ENDPOINT": traces.URL, "OTEL_EXPORTER_OTLP_HEADERS": "key=" + planted + ",malformed=%zz" + planted,
	}
	server := kuriertest.Serve(t, settings)
	owner := server.AddOrg(t, "acme")
	outputs := map[string]string{}

	t.Log("a success, and each way to fail until exhaustion")
	plain, untrusted := httptest.NewServer(http.HandlerFunc(echoingReceiver)), httptest.NewTLSServer(http.NotFoundHandler())
	defer plain.Close()
	defer untrusted.Close()
	targets := []string{untrusted.URL, "http://" + porttest.Closed(t)}
	for _, path := range []string{"/ok", "/moved", "/denied", "/broken", "/garbled", "/silent", "/dropped"} {
		targets = append(targets, plain.URL+path)
	}
	credentials, headers := "user:"+planted+"-url", kuriertest.Object{"X-Key": planted + "-header"}
	for _, target := range targets {
		server.Must(t, http.MethodPost, "/orgs/acme/endpoints", kuriertest.Object{
			"url":    strings.Replace(target, "://", "://"+credentials+"@", 1) + "?token=" + planted + "-query",
			"secret": "whsec_" + endpointSecret, "headers": headers,
		}, nil)
	}
	// Each token server fails in its own way, and echoes the client's secret.
	tokenURLs := slices.DeleteFunc(slices.Clone(targets), func(target string) bool { return strings.HasSuffix(target, "/silent") })
	for _, tokenURL := range tokenURLs {
		server.Must(t, http.MethodPost, "/orgs/acme/endpoints", kuriertest.Object{"url": plain.URL + "/ok", "auth": kuriertest.Object{
			"type": "oauth2", "token_url": tokenURL + "?token=" + planted + "-query", "client_id": "kurier", "client_secret": planted + "-client",
		}}, nil)
	}
	payload := kuriertest.Object{"name": planted + "-payload"}
	server.Must(t, http.MethodPost, "/orgs/acme/events", kuriertest.Object{"id": "evt_1", "type": "document.uploaded", "data": payload}, nil)
	server.Must(t, http.MethodPut, "/orgs/acme/kyc/requests/req_1", kuriertest.Object{"status": "approved", "decision": payload, "metadata": payload}, nil)
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		assert.Len(c, server.Deliveries(c, "acme", "status=delivered"), 2)
		assert.Len(c, server.Deliveries(c, "acme", "status=exhausted"), 2*(len(targets)-1+len(tokenURLs)))
	})
	mailbox.Wait(t, owner, "req_1")

	t.Log("bad input")
	refuse := func(client *kuriertest.Client, method, path string, body any) {
		status, err := client.Call(method, "/orgs/acme"+path, body, nil)
		require.Equal(t, 4, status/100, "%s %v", path, body)
		outputs["error answers"] += err.Error() + "\n"
	}
	for _, body := range []kuriertest.Object{
		{"url": "ftp://" + credentials + "@127.0.0.1/?token=" + planted},
		{"url": "http://" + credentials + "@127.0.0.1:port/%zz?token=" + planted},
		{"url": plain.URL, "secret": "whsec_" + planted},
		{"url": plain.URL, "headers": kuriertest.Object{"X-Key": planted + "\n\x00"}},
		{"url": plain.URL, "headers": planted},
		{"url": plain.URL, "auth": kuriertest.Object{"type": "basic", "username": "kurier", "password": planted + "\x00"}},
		{"url": plain.URL, "client_certificate": planted, "client_key": planted},
	} {
		refuse(server.Client, http.MethodPost, "/endpoints", body)
	}
	for _, body := range []any{
		planted,
		kuriertest.Object{"id": "evt_1", "type": "document.uploaded", "data": kuriertest.Object{"changed": planted}},
		kuriertest.Object{"type": "not a type", "data": payload},
		kuriertest.Object{"type": "document.uploaded", "data": kuriertest.Object{"large": strings.Repeat(planted, 40_000)}},
	} {
		refuse(server.Client, http.MethodPost, "/events", body)
	}
	refuse(server.Client, http.MethodPut, "/kyc/requests/req_2", kuriertest.Object{"status": "unheard of", "decision": payload})
	refuse(kuriertest.NewClient(t, server.URL, planted+"-wrong-key"), http.MethodGet, "/endpoints", nil)
	assert.NotEqual(t, http.StatusSeeOther, postForm(t, server.URL+"/login", url.Values{"email": {owner}, "password": {planted + "-password"}}))
	outputs["metrics"] = scrape(t, server)
	server.Stop()

	t.Log("settings that stop the start")
	missing, err := url.Parse(pgtest.URL(t))
	require.NoError(t, err)
	missing.User, missing.Path = url.UserPassword("nobody", planted+"-database"), "/missing"
	for _, bad := range [][2]string{
		{"KURIER_DATABASE_URL", missing.String()},
		{"KURIER_DATABASE_URL", "postgres://" + credentials + "%zz@127.0.0.1:port/kurier"},
		{"KURIER_SMTP_URL", "smtp://" + credentials + "%zz@127.0.0.1:port"},
		{"KURIER_EGRESS_PROXY", "http://" + credentials + "%zz@127.0.0.1:port"},
		{"KURIER_PLATFORM_KEY", planted},
		{"KURIER_ENCRYPTION_KEY", planted},
	} {
		outputs["refused starts"] += refusedStart(t, settings.With(kuriertest.Settings{bad[0]: bad[1]}), bad[0])
	}

	databaseLog, err := os.ReadFile(filepath.Join(dataDir, "postgres", "postgres.log"))
	require.NoError(t, err)
	outputs["output"], outputs["database log"], outputs["traces"] = server.Output(), string(databaseLog), string(traces.received())
	for _, m := range mailbox.WaitFor(t, 1, nil) {
		outputs["emails"] += fmt.Sprintf("%s %s %s %s %s\n", m.Subject, m.Header, m.Text, m.HTML, m.Attachments)
	}
	// Base64 is the form of the keys and of Basic credentials; hex is how PostgreSQL prints payloads.
	forms := strings.Join([]string{planted, encode(planted[:6]), encode(credentials[:12]), fmt.Sprintf("%x", planted)}, "|")
	for name, text := range outputs {
		assert.NotEmpty(t, text, name)
		assert.NotRegexp(t, "(?i)"+forms, text, name)
	}
}
