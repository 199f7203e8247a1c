package api_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
)

// client calls the API with one key. Like curl -d, it calls every body a form.
type client struct {
	t   require.TestingT
	url string
	key string
}

// start returns a server with the organisation acme, and a client with the platform key.
func start(t *testing.T, options ...apptest.Option) (*apptest.Server, client) {
	t.Helper()
	s := apptest.Start(t, options...)
	s.AddOrg(t, "acme")
	return s, client{t: t, url: s.URL + "/api/v1", key: apptest.PlatformKey}
}

// keyOf returns a client with a new key of the organisation.
func (c client) keyOf(org, scope string) client {
	c.key = c.must(http.StatusCreated, "POST /orgs/"+org+"/keys", `{"name":"test","scopes":["`+scope+`"]}`).text("key")
	return c
}

// in returns the client for one try of [apptest.Eventually].
func (c client) in(try *assert.CollectT) client {
	c.t = try
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
	fields map[string]any
}

func (c client) send(call string, body io.Reader) reply {
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(context.Background(), method, c.url+path, body)
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	got := reply{status: response.StatusCode, header: response.Header, body: string(raw)}
	if strings.HasSuffix(response.Header.Get("Content-Type"), "json") {
		decoder := json.NewDecoder(strings.NewReader(got.body))
		decoder.UseNumber()
		require.NoError(c.t, decoder.Decode(&got.fields))
	}
	if got.status >= http.StatusBadRequest {
		assert.Equal(c.t, "application/problem+json", response.Header.Get("Content-Type"), call)
	}
	return got
}

func (c client) must(status int, call, body string) reply {
	got := c.send(call, strings.NewReader(body))
	require.Equal(c.t, status, got.status, "%s: %.300s", call, got.body)
	return got
}

func (c client) get(path string) reply { return c.must(http.StatusOK, "GET "+path, "") }

// all follows a list to its end, and returns a field of every row. The path has a query.
func (c client) all(path, field string) (values []string) {
	for cursor := ""; ; {
		page := c.get(path + "&cursor=" + url.QueryEscape(cursor))
		values, cursor = append(values, page.column(field)...), page.text("next_cursor")
		if cursor == "" || page.fields["has_more"] == false {
			return values
		}
	}
}

func (r reply) text(field string) string {
	text, _ := r.fields[field].(string)
	return text
}

func (r reply) rows() (rows []map[string]any) {
	for _, row := range r.fields["data"].([]any) {
		rows = append(rows, row.(map[string]any))
	}
	return rows
}

func (r reply) column(field string) (values []string) {
	for _, row := range r.rows() {
		values = append(values, row[field].(string))
	}
	return values
}
