// Package api serves Kurier's JSON API.
//
// One table of routes drives the mux, the access checks and the OpenAPI document, whose schemas
// huma derives from the handlers' types. Bodies are read and written here and not by huma, since
// payloads must pass byte for byte and errors must never quote them. A shape that another
// embeds is exported, or huma would not see its fields.
package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/problem"
)

const (
	prefix = "/api/v1"
	// readWithin bounds a read. Writes have bounds of their own, and must not be cancelled.
	readWithin = 10 * time.Second
)

type server struct {
	*app.App
	limits *limiter
	bodies bodyRoom
}

// call is one request on its way through a route.
type call struct {
	*server
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	route  *route
	key    account.Key
	org    string // exists, and the key may reach it
	query  url.Values
	status int // of a success; a handler may change it
}

func routes() []route {
	return slices.Concat(
		publishRoutes(), eventRoutes(), refusalRoutes(), requestRoutes(), erasureRoutes(),
		endpointRoutes(), deliveryRoutes(), orgRoutes(), keyRoutes(), memberRoutes(),
	)
}

// New returns the handler for everything under /api/.
func New(a *app.App) http.Handler {
	s := &server{App: a, limits: newLimiter(a.APIRateLimit), bodies: newBodyRoom()}
	mux := http.NewServeMux()
	for _, route := range routes() {
		mux.HandleFunc(route.method+" "+prefix+route.path, func(w http.ResponseWriter, r *http.Request) {
			c := &call{server: s, ctx: r.Context(), w: w, r: r, route: &route, status: route.status}
			if err := c.serve(); err != nil {
				fail(w, r, err)
			}
		})
	}
	serveDescription(mux, a)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fail(w, r, unrouted(mux, w, r)) })
	return mux
}

// serve decides all that it can before the body is read.
func (c *call) serve() error {
	if c.route.method == http.MethodGet {
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(c.ctx, readWithin)
		defer cancel()
	}
	if err := c.authorize(); err != nil {
		return err
	}
	if err := c.readQuery(); err != nil {
		return err
	}
	if c.route.find != nil {
		if err := c.route.find(c); err != nil {
			return err
		}
	}
	return c.route.handle(c)
}

func unrouted(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return problem.New(problem.NotFound, "api.no_path")
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	return problem.New(http.StatusMethodNotAllowed, "api.no_method", "Methods", methods)
}
