// Package dashboard serves the pages that people use.
//
// To add a page:
//
//  1. Name its address in templates/paths, and write a templ component inside templates.Layout.
//  2. Write a func(*visit) error that reads the request, calls a feature and ends in render,
//     refuse or redirect. It returns any other error, which becomes a translated page.
//  3. List it in its file's routes with the least role that it needs, and add that list to [Routes].
//
// Before a handler runs, the role is checked, the path's {org} is loaded and the form is parsed.
// When htmx targets an element with an id, render sends only the templ.Fragment of that id, so one
// template serves page and fragment; templates.Live is such a fragment that polls.
package dashboard

import (
	"net/http"
	"strings"

	"github.com/gorilla/sessions"
	"github.com/realclientip/realclientip-go"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/static"
)

var (
	errNoPage      = problem.New(problem.NotFound, "shell.error.no_page")
	errWrongMethod = problem.New(http.StatusMethodNotAllowed, "shell.error.method")
	errCrossOrigin = problem.New(problem.Forbidden, "shell.error.cross_origin")
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Permissions-Policy":           "camera=(), microphone=(), geolocation=()",
	// With no-referrer, browsers hide the origin of our own forms over plain HTTP, and they are refused.
	"Referrer-Policy":        "same-origin",
	"X-Content-Type-Options": "nosniff",
	"X-Frame-Options":        "DENY",
	"Cache-Control":          "no-store",
}

type server struct {
	app       *app.App
	mux       *http.ServeMux
	origins   *http.CrossOriginProtection
	cookies   *sessions.CookieStore
	forwarded realclientip.Strategy
	views     viewLog
}

// New returns the handler for all pages and their assets.
func New(a *app.App) http.Handler {
	s := &server{app: a, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), forwarded: behindProxies(a.TrustedProxies)}
	s.cookies = s.newCookieStore()
	// A proxy may replace the Host header, which the check falls back on over plain HTTP.
	_ = s.origins.AddTrustedOrigin(a.PublicURL.Scheme + "://" + a.PublicURL.Host) // Scheme and host make a valid origin.
	for _, route := range Routes() {
		s.mux.Handle(route.Method+" "+route.Path, s.serve(route))
	}
	s.mux.Handle("GET "+static.Prefix, static.Handler())
	s.mux.Handle("/", s.serve(Route{Least: Anyone, handle: noRoute}))
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	if s.isHTTPS() {
		w.Header().Set("Strict-Transport-Security", "max-age=31536000")
	}
	s.mux.ServeHTTP(w, r)
}

func (s *server) isHTTPS() bool { return s.app.PublicURL.Scheme == "https" }

func (s *server) serve(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := s.newVisit(w, r)
		err := v.admit(route.Least)
		if err == nil {
			err = route.handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

func noRoute(v *visit) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := v.mux.Handler(&http.Request{Method: method, URL: v.r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return errNoPage
	}
	v.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return errWrongMethod
}
