package demo

import (
	"cmp"
	"context"
	"embed"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/static"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

const (
	liveID      = "live" // the part of the guide that updates itself
	shownEmails = 30
)

//go:embed guide.css
var stylesheet embed.FS

// snapshot is what the guide shows of the moment.
type snapshot struct {
	counts     map[delivery.Status]int // of Acme's deliveries
	emails     []inbox.Message         // newest first
	exhaustion string                  // the path of the first such email, once it has come
}

func (d *demo) guideHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", d.showGuide)
	mux.HandleFunc("POST /sign-in", d.signIn)
	mux.HandleFunc("GET /emails/{id}", d.withEmail(d.showEmail))
	mux.HandleFunc("GET /emails/{id}/body", d.withEmail(showEmailBody))
	mux.HandleFunc("GET /emails/{id}/files/{name}", d.withEmail(sendAttachment))
	mux.Handle("GET /guide.css", http.FileServerFS(stylesheet))
	mux.Handle("GET "+static.Prefix, static.Handler())
	for _, sample := range d.receivers {
		for action, broken := range map[string]bool{"mend": false, "break": true} {
			mux.HandleFunc("POST /receivers/"+sample.name+"/"+action, func(w http.ResponseWriter, r *http.Request) {
				sample.broken.Store(broken)
				http.Redirect(w, r, "/", http.StatusSeeOther)
			})
		}
	}
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The guide shows a password and a key, which a web site could read by pointing its own name at loopback.
		if host, _, _ := net.SplitHostPort(r.Host); host != "127.0.0.1" && host != "localhost" {
			http.Error(w, "The demo's guide is at "+d.guideURL, http.StatusMisdirectedRequest)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}))
}

func (d *demo) showGuide(w http.ResponseWriter, r *http.Request) {
	counts, err := d.app.Deliveries.Counts(r.Context(), acme.id, delivery.Filter{}, delivery.Delivered, delivery.Failed, delivery.Exhausted)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	messages := d.inbox.Messages()
	now := snapshot{counts: counts, emails: messages[max(len(messages)-shownEmails, 0):]}
	if message, found := firstExhaustion(messages); found {
		now.exhaustion = emailPath(message)
	}
	slices.Reverse(now.emails)
	render(w, r, d.guidePage(now))
}

// signIn signs in at the dashboard as one of the sample people, and hands the cookie to the browser.
// That works because cookies belong to a host, whatever the port.
func (d *demo) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	form := url.Values{"email": {r.PostFormValue("email")}, "password": {d.password}}
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, d.dashboardURL(paths.Login), strings.NewReader(form.Encode()))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := d.client.Do(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	// If the visitor has changed the password, there is no cookie, and the dashboard asks for it.
	w.Header()["Set-Cookie"] = response.Header["Set-Cookie"]
	d.signedIn.Store(true)
	next := cmp.Or(account.LocalPath(r.PostFormValue("next")), paths.Home)
	http.Redirect(w, r, d.dashboardURL(next), http.StatusSeeOther) //nolint:gosec // It is a path of the dashboard.
}

// home is the page at which the person starts.
func (p person) home() string {
	if p.role == account.Operator {
		return paths.Home
	}
	return paths.Deliveries(p.org.id)
}

type languageKey struct{}

// render writes a page in the browser's language, or for htmx its live part.
func render(w http.ResponseWriter, r *http.Request, page templ.Component) {
	speaks, _ := i18n.Match(r.Header.Get("Accept-Language"))
	ctx := templates.WithFrame(r.Context(), &templates.Frame{Language: speaks, Zone: time.Local, Now: time.Now(), URL: r.URL})
	handler := templ.Handler(page)
	if r.Header.Get("Hx-Request") != "" {
		handler.FragmentIDs = []any{liveID}
	}
	handler.ServeHTTP(w, r.WithContext(context.WithValue(ctx, languageKey{}, speaks)))
}

func language(ctx context.Context) i18n.Language { return ctx.Value(languageKey{}).(i18n.Language) }

func t(ctx context.Context, id string, args ...any) string { return language(ctx).T(id, args...) }
