// Package telemetry tells operators what Kurier does, as Prometheus metrics and OpenTelemetry traces.
// Each is off until it is asked for. Neither carries a URL, a header, a payload or a receiver's answer.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/postgres"
)

var secondsBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}

// Metrics counts what this process does. No label names an organisation, so the number of series is fixed.
type Metrics struct {
	db        *postgres.DB
	registry  *prometheus.Registry
	published prometheus.Counter
	attempts  map[delivery.Class]prometheus.Counter
	exhausted prometheus.Counter

	publishTime, attemptTime, firstAttemptDelay prometheus.Histogram
}

// NewMetrics returns metrics at zero.
func NewMetrics(db *postgres.DB, deliveries *delivery.Store, outbox *mail.Sender, ready func(context.Context) error, version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		&backlog{db: db, deliveries: deliveries, outbox: outbox})
	factory := promauto.With(registry)
	counter := func(name, help string, labels prometheus.Labels) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels})
	}
	histogram := func(name, help string) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: secondsBuckets})
	}
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "kurier_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "kurier_ready", Help: "Whether this process can take events."}, func() float64 {
		if ready(context.Background()) != nil {
			return 0
		}
		return 1
	})
	m := &Metrics{
		db: db, registry: registry, attempts: map[delivery.Class]prometheus.Counter{},
		published:         counter("kurier_events_published_total", "Events stored, without duplicates.", nil),
		exhausted:         counter("kurier_last_attempts_failed_total", "Failed attempts after which the schedule has no retry left.", nil),
		publishTime:       histogram("kurier_publish_duration_seconds", "From an event's time to its commit."),
		attemptTime:       histogram("kurier_attempt_duration_seconds", "How long attempts took."),
		firstAttemptDelay: histogram("kurier_first_attempt_delay_seconds", "From an event's time to the start of a delivery's first attempt."),
	}
	for _, class := range delivery.Classes {
		if class != delivery.ClassNone {
			m.attempts[class] = counter("kurier_attempts_total", "Attempts, by how they ended.", prometheus.Labels{"outcome": string(class)})
		}
	}
	return m
}

// Published counts an event that has just been committed.
func (m *Metrics) Published(e *event.Event) {
	m.published.Inc()
	m.publishTime.Observe(m.db.Now().Sub(e.Time()).Seconds())
}

// Attempted counts an attempt that has just ended.
func (m *Metrics) Attempted(e *event.Event, result *delivery.Result) {
	m.attempts[result.Class()].Inc()
	m.attemptTime.Observe(result.Duration.Seconds())
	if result.Early {
		return
	}
	if result.Round == 1 && result.Number == 1 {
		m.firstAttemptDelay.Observe(result.StartedAt.Sub(e.Time()).Seconds())
	}
	if !result.Succeeded() && result.RetryAt.IsZero() {
		m.exhausted.Inc()
	}
}

// Server returns a server of /metrics and /debug/pprof/, which asks for no key.
func (m *Metrics) Server() *http.Server {
	errorLog := slog.NewLogLogger(slog.Default().Handler(), slog.LevelError)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorLog: errorLog, DisableCompression: true}))
	// /debug/pprof/cmdline is left out, since a flag may hold a secret.
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return &http.Server{Handler: mux, ErrorLog: errorLog, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}
