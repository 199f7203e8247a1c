// Package web serves Kurier over HTTP: the dashboard, the API and the health checks.
package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/web/api"
	"github.com/kurier/kurier/web/dashboard"
)

const readyWithin = 2 * time.Second

// NewServer returns the HTTP server, with limits that keep slow clients from holding its connections.
func NewServer(a *app.App) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !canTakeEvents(r.Context(), a) {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "the database does not take writes", http.StatusServiceUnavailable)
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

func canTakeEvents(ctx context.Context, a *app.App) bool {
	readOnly, err := postgres.Within(ctx, readyWithin, func(ctx context.Context) (readOnly string, err error) {
		err = a.DB.GetContext(ctx, &readOnly, `SHOW transaction_read_only`)
		return readOnly, err
	})
	return err == nil && readOnly == "off"
}
