// Package web serves Kurier over HTTP: the dashboard, the API and the health checks.
package web

import (
	"fmt"
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/web/api"
	"github.com/kurier/kurier/web/dashboard"
)

// NewServer returns the HTTP server, with limits that keep slow clients from holding its connections.
func NewServer(a *app.App) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := a.DB.Ready(r.Context()); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.Handle("/api/", api.New(a))
	mux.Handle("/", dashboard.New(a))
	return &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute, // A stream that may take longer extends its own.
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    256 << 10,
	}
}
