package dashboard_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/templates/paths"
)

func TestMain(m *testing.M) {
	defer browsertest.Stop()
	m.Run()
}

func withoutSMTP(config *app.Config) { config.SMTP = nil }

// person uses the dashboard over plain HTTP, keeps cookies and follows no redirect.
type person struct {
	t      *testing.T
	base   string
	client *http.Client
	header http.Header // sent with every request
}

// answer is what a person gets.
type answer struct {
	status int
	header http.Header
	html   string
	text   string // html with its entities decoded
}

func (a answer) location() string { return a.header.Get("Location") }

// stranger is a person who has not signed in.
func stranger(t *testing.T, s *apptest.Server) *person {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &person{t: t, base: s.URL, client: &http.Client{Jar: jar, CheckRedirect: stay}, header: http.Header{}}
}

// signedIn adds the user ROLE@ORG.example, or operator@platform.example, and signs them in.
func signedIn(t *testing.T, s *apptest.Server, role account.Role, org string) *person {
	t.Helper()
	email := string(role) + "@" + org + ".example"
	if role == account.Operator {
		email = "operator@platform.example"
	}
	s.AddUser(t, email, role, org)
	p := stranger(t, s)
	require.Equal(t, http.StatusSeeOther, p.signIn(email, apptest.Password).status)
	return p
}

func (p *person) signIn(email, password string) answer {
	p.t.Helper()
	return p.post(paths.Login, "email", email, "password", password)
}

// with returns the same person, sending further headers given as pairs of name and value.
func (p *person) with(pairs ...string) *person {
	other := *p
	other.header = p.header.Clone()
	for i := 0; i < len(pairs); i += 2 {
		other.header.Set(pairs[i], pairs[i+1])
	}
	return &other
}

// htmx returns the same person, asking for the fragment with the given id.
func (p *person) htmx(id string) *person {
	return p.with("HX-Request", "true", "HX-Request-Type", "partial", "HX-Target", "div#"+id)
}

func (p *person) get(path string) answer {
	p.t.Helper()
	return p.do(http.MethodGet, path, "")
}

// post sends a form given as pairs of name and value.
func (p *person) post(path string, pairs ...string) answer {
	p.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return p.do(http.MethodPost, path, form.Encode())
}

// follow gets the page that an answer redirects to.
func (p *person) follow(redirect answer) answer {
	p.t.Helper()
	require.Equal(p.t, http.StatusSeeOther, redirect.status, redirect.text)
	return p.get(redirect.location())
}

func (p *person) do(method, path, body string) answer {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.base+strings.TrimPrefix(path, p.base), strings.NewReader(body))
	require.NoError(p.t, err)
	request.Header = p.header.Clone()
	if method == http.MethodPost && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := p.client.Do(request)
	require.NoError(p.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return answer{status: response.StatusCode, header: response.Header, html: string(content), text: html.UnescapeString(string(content))}
}
