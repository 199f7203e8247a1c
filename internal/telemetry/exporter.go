package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/kurier/kurier/internal/postgres"
)

// StartTraces starts to export as the standard OTEL_ variables say. It returns nil if they ask for no traces.
func StartTraces(ctx context.Context, db *postgres.DB, version string) (*Traces, error) {
	if wanted, err := tracesWanted(); !wanted {
		return nil, err
	}
	otel.SetLogger(logr.Discard()) // It would quote a malformed OTEL_EXPORTER_OTLP_HEADERS, which holds keys.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("tracing", "error", err) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "kurier"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("start the export of traces: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service), sdk.WithIDGenerator(eventIDs{}))
	return &Traces{db: db, provider: provider, tracer: provider.Tracer("kurier")}, nil
}

func tracesWanted() (bool, error) {
	read := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	exporter := read("TRACES_EXPORTER")
	endpoint := cmp.Or(read("EXPORTER_OTLP_TRACES_ENDPOINT"), read("EXPORTER_OTLP_ENDPOINT"))
	address, err := url.Parse(endpoint)
	switch {
	case read("SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, errors.New("OTEL_TRACES_EXPORTER: must be otlp or none")
	case cmp.Or(read("EXPORTER_OTLP_TRACES_PROTOCOL"), read("EXPORTER_OTLP_PROTOCOL")) == "grpc":
		return false, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL: Kurier exports over HTTP; use http/protobuf, usually on port 4318")
	case endpoint != "" && (err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https")):
		return false, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT: must be a URL such as http://localhost:4318")
	}
	return true, nil
}
