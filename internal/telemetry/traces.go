package telemetry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/postgres"
)

const flushWithin = 5 * time.Second

// Traces exports a trace for each event: its publishing, and under that each attempt. The IDs are
// derived from the event, so any process can add a retry days later, and nothing is stored for it.
type Traces struct {
	db       *postgres.DB
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// Published records an event that has just been committed.
func (t *Traces) Published(e *event.Event) {
	_, span := t.startRoot(e)
	span.SetAttributes(eventAttributes(e)...)
	span.End(trace.WithTimestamp(t.db.Now()))
}

// Attempted records an attempt that has just ended.
func (t *Traces) Attempted(e *event.Event, result *delivery.Result) {
	// This copy of the root never ends, so it is not exported. It repeats the sampler's decision.
	ctx, _ := t.startRoot(e)
	_, span := t.tracer.Start(ctx, "attempt", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(result.StartedAt))
	span.SetAttributes(append(eventAttributes(e),
		attribute.String("kurier.delivery.id", result.String()),
		attribute.String("kurier.endpoint.id", result.Endpoint.String()),
		attribute.Int("kurier.attempt.round", result.Round),
		attribute.Int("kurier.attempt.number", result.Number),
	)...)
	if result.StatusCode != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", result.StatusCode))
	}
	if !result.Succeeded() {
		span.SetAttributes(attribute.String("error.type", string(result.Class())))
		span.SetStatus(codes.Error, string(result.Fault))
	}
	span.End(trace.WithTimestamp(result.EndedAt()))
}

// Close exports the spans that still wait.
func (t *Traces) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		slog.Warn("the last spans were not exported", "error", err)
	}
}

func (t *Traces) startRoot(e *event.Event) (context.Context, trace.Span) {
	ctx := context.WithValue(context.Background(), eventIDs{}, e)
	return t.tracer.Start(ctx, "publish", trace.WithSpanKind(trace.SpanKindProducer), trace.WithTimestamp(e.Time()))
}

func eventAttributes(e *event.Event) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("kurier.org.id", e.Org), attribute.String("kurier.event.id", e.ID), attribute.String("kurier.event.type", e.Type),
	}
}

// eventIDs makes IDs, and is the context's key to the event that a root span is for.
type eventIDs struct{}

func (eventIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	e := ctx.Value(eventIDs{}).(*event.Event)
	sum := sha256.Sum256([]byte(e.Org + "/" + e.ID))
	return trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])
}

func (eventIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	rand.Read(id[:])
	return id
}
