package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/telemetry"
)

// observed wraps work in the metrics and traces that are asked for. They end after it, and so see its last attempts.
func (s *settings) observed(ctx context.Context, work func(*app.App) error) func(*app.App) error {
	return func(a *app.App) error {
		traces, err := telemetry.StartTraces(ctx, a.DB, a.Version)
		if err != nil {
			return err
		}
		if traces != nil {
			defer traces.Close()
			a.Observe(traces)
		}
		if address := strings.TrimSpace(s.MetricsListen); address != "" {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
			if err != nil {
				return fmt.Errorf("KURIER_METRICS_LISTEN: %w", err)
			}
			metrics := telemetry.NewMetrics(a.DB, a.Deliveries, a.Mail, a.DB.Ready, a.Version)
			a.Observe(metrics)
			server := metrics.Server()
			defer server.Close()
			go func() {
				if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
					slog.Error("metrics are no longer served", "error", err)
				}
			}()
			slog.InfoContext(ctx, "metrics", "url", "http://"+listener.Addr().String()+"/metrics")
		}
		return work(a)
	}
}
