package main

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
)

// browser is an operator who is signed in to the dashboard. It follows no redirect.
type browser struct {
	client *http.Client
	url    string
}

func (k *kurier) signIn(ctx context.Context) (*browser, error) {
	if _, err := k.run(ctx, operatorPassword, "user", "add", "--email", operatorEmail, "--role", "operator", "--password-stdin"); err != nil {
		return nil, err
	}
	b := &browser{client: newClient(), url: k.url}
	b.client.Jar, _ = cookiejar.New(nil) // It never fails.
	b.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return b, b.post(ctx, "/login", url.Values{"email": {operatorEmail}, "password": {operatorPassword}})
}

func (b *browser) post(ctx context.Context, path string, form url.Values) error {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return call(ctx, b.client, http.MethodPost, b.url+path, header, strings.NewReader(form.Encode()), nil)
}

// get reads a page, or a path of the API.
func (b *browser) get(ctx context.Context, path string) error {
	header := http.Header{}
	if strings.HasPrefix(path, "/api/") {
		header = apiHeader
	}
	return call(ctx, b.client, http.MethodGet, b.url+path, header, nil, nil)
}
