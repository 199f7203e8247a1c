package main

import (
	"crypto/sha256"
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// collector takes traces over OTLP/HTTP.
type collector struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []byte // Joined protocol buffers read as one.
}

func newCollector(t *testing.T) *collector {
	c := &collector{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.bodies = append(c.bodies, body...)
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) received() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.bodies)
}

func (c *collector) spans(t *testing.T) (spans []*otlp.Span) {
	var data otlp.TracesData
	require.NoError(t, proto.Unmarshal(c.received(), &data))
	for _, process := range data.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			spans = append(spans, scope.GetSpans()...)
		}
	}
	return spans
}

func scrape(t require.TestingT, server *kuriertest.Server) string {
	response, err := http.Get(server.AwaitOutput(`msg=metrics url=(\S+)\n`))
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestMetricsFollowAnOutage(t *testing.T) {
	t.Parallel()
	network := pgtest.NewProxy(t, pgtest.MigratedURL(t))
	server := kuriertest.Serve(t, kuriertest.OnDatabase(network.URL()).With(kuriertest.Settings{
		"KURIER_METRICS_LISTEN": "127.0.0.1:0", "KURIER_RETRY_SCHEDULE": "1h",
	}))
	server.AddOrg(t, "acme")
	server.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL)
	server.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusBadGateway).URL)
	for _, id := range []string{"evt_1", "evt_2", "evt_1"} {
		require.NoError(t, server.Publish("acme", id))
	}
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		assert.Subset(c, strings.Split(scrape(c, server), "\n"), []string{
			"kurier_events_published_total 2", `kurier_attempts_total{outcome="2xx"} 2`, `kurier_attempts_total{outcome="5xx"} 2`,
			"kurier_first_attempt_delay_seconds_count 4", "kurier_deliveries_waiting 2", "kurier_deliveries_due 0",
			"kurier_database_up 1", "kurier_ready 1",
			"kurier_mail_unsent 2", // the invitation, and the warning of the last wait
		})
	})
	metrics := scrape(t, server)
	assert.NotContains(t, metrics, "acme")
	for _, file := range []string{"examples/deploy/alerts.yml", "operations.md"} {
		text, err := os.ReadFile("../../docs/" + file)
		require.NoError(t, err)
		names := regexp.MustCompile(`\bkurier_\w+`).FindAllString(string(text), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			assert.Regexp(t, `(?m)^(# TYPE )?`+name+`[ {]`, metrics, file)
		}
	}
	status, err := server.Status("/debug/pprof/")
	require.NoError(t, err)
	assert.NotEqual(t, http.StatusOK, status, "profiles on the public listener")

	ready := kuriertest.Settings{"KURIER_LISTEN": strings.TrimPrefix(server.URL, "http://")}
	output, code := kuriertest.Run(t, ready, "", "ready")
	assert.Zero(t, code, output)
	network.Cut()
	assert.Subset(t, strings.Split(scrape(t, server), "\n"), []string{"kurier_database_up 0", "kurier_ready 0", "kurier_events_published_total 2"})
	output, code = kuriertest.Run(t, ready, "", "ready")
	assert.Equal(t, 1, code, output)
	assert.Contains(t, output, "the database does not answer")
	network.Restore()
}

func TestARetryByAnotherProcessJoinsTheTrace(t *testing.T) {
	t.Parallel()
	traces, hook := newCollector(t), apptest.NewReceiver(t, http.StatusBadGateway)
	settings := kuriertest.OnDatabase(pgtest.MigratedURL(t)).With(kuriertest.Settings{
		"OTEL_EXPORTER_OTLP_ENDPOINT": traces.URL, "KURIER_RETRY_SCHEDULE": "1h",
	})
	first := kuriertest.Serve(t, settings)
	first.AddOrg(t, "acme")
	first.AddEndpoint(t, "acme", hook.URL)
	require.NoError(t, first.Publish("acme", "evt_1"))
	hook.Await(t, 1)
	first.Stop()

	hook.Answer(http.StatusOK)
	db, err := sql.Open("postgres", settings["KURIER_DATABASE_URL"])
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`UPDATE kurier.queue SET due = now()`)
	require.NoError(t, err)
	second := kuriertest.Serve(t, settings)
	hook.Await(t, 2)
	second.Stop()

	spans := traces.spans(t)
	require.Len(t, spans, 3)
	sum := sha256.Sum256([]byte("acme/evt_1"))
	assert.Equal(t, "publish", spans[0].GetName())
	assert.Equal(t, sum[:16], spans[0].GetTraceId())
	for i, want := range []otlp.Status_StatusCode{otlp.Status_STATUS_CODE_ERROR, otlp.Status_STATUS_CODE_UNSET} {
		attempt := spans[i+1]
		assert.Equal(t, sum[:16], attempt.GetTraceId())
		assert.Equal(t, spans[0].GetSpanId(), attempt.GetParentSpanId())
		assert.Equal(t, want, attempt.GetStatus().GetCode())
	}

	for name, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_EXPORTER_OTLP_ENDPOINT": "127.0.0.1:4318", "KURIER_METRICS_LISTEN": "9464",
	} {
		refusedStart(t, settings.With(kuriertest.Settings{name: value}), name)
	}
}
