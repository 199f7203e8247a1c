package browsertest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a-h/templ"
	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/static"
	"github.com/kurier/kurier/templates"
)

func TestMain(m *testing.M) {
	defer browsertest.Stop()
	m.Run()
}

// recorder keeps the failures that the harness reports.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures strings.Builder
}

func (r *recorder) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(&r.failures, format, args...)
}

func (r *recorder) await(text string) {
	assert.Eventually(r.TB, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return strings.Contains(r.failures.String(), text)
	}, 30*time.Second, 20*time.Millisecond, "a failure that names %q", text)
}

// serve answers with the markup: inside the layout, and alone to htmx. No markup means a proxy's 502.
func serve(t *testing.T, markup func() string) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle(static.Prefix, static.Handler())
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'")
		content := markup()
		if content == "" {
			http.Error(w, "Bad Gateway", http.StatusBadGateway)
			return
		}
		ctx := templates.WithFrame(r.Context(), &templates.Frame{Language: i18n.English, Now: time.Now(), URL: r.URL, Person: templates.Person{Name: "Test"}})
		page := templ.Raw(content)
		if r.Header.Get("HX-Request") == "" {
			ctx, page = templ.WithChildren(ctx, page), templates.Layout(templates.Page{Title: "Test"})
		}
		_ = page.Render(ctx, w)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFaultyPageFailsTheTest(t *testing.T) {
	t.Parallel()
	address := serve(t, func() string {
		return `<script>document.title = "ran"</script><input name="unlabelled"><svg width="500" height="1"></svg>`
	})
	failures := &recorder{TB: t}
	b := browsertest.New(failures, address)

	b.Open("/")
	b.Check("faulty")

	for _, fault := range []string{"Content Security Policy", "label: <input", "scrolls sideways"} {
		failures.await(fault)
	}
}

func TestAClickFindsATargetThatMovesUnderTheMouse(t *testing.T) {
	t.Parallel()
	b := browsertest.New(t, serve(t, func() string {
		return `<p><label><input type="checkbox" id="wanted">Wanted</label></p><p><label><input type="checkbox" id="other">Other</label></p>`
	}))
	b.Open("/")
	b.WaitFor(`addEventListener("pointerdown", () => wanted.closest("p").before(other.closest("p")), {once: true}), true`)

	b.Click("Wanted")

	assert.Equal(t, []bool{true, false}, browsertest.Eval[[]bool](b, "[wanted.checked, other.checked]"))
}

func TestALiveListKeepsTicksAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	var rows atomic.Int32
	rows.Store(2)
	address := serve(t, func() string {
		count, list := rows.Load(), ""
		if count == 0 {
			return ""
		}
		for row := count; row > 0; row-- {
			list += fmt.Sprintf(`<label id="row%[1]d"><input type="checkbox" name="id" value="%[1]d">Row %[1]d</label> `, row)
		}
		return `<form id="list" hx-get="/" hx-trigger="every 100ms" hx-swap="outerMorph">
			<label><input type="checkbox" data-tick-all="id">Every row</label>` + list + `
			<p><span data-ticked>0</span> ticked</p><button data-needs-ticks>Retry</button></form>`
	})
	failures := &recorder{TB: t}
	b := browsertest.New(failures, address)
	b.Open("/")
	b.WaitFor(`document.querySelector("[data-needs-ticks]").disabled`)
	b.Click("Every row")
	b.WaitText("2 ticked")
	b.Click("Row 1")

	rows.Store(0)
	b.WaitText("Kurier is not answering.")
	rows.Store(3)
	b.WaitText("Row 3")

	b.WaitGone("Kurier is not answering.")
	assert.Equal(t, "1", b.Text("[data-ticked]"))
	assert.Equal(t, []string{"2"}, browsertest.Eval[[]string](b, `new FormData(document.forms.list).getAll("id")`))
	assert.Equal(t, "1", browsertest.Eval[string](b, "document.activeElement.value"))
	assert.True(t, browsertest.Eval[bool](b, `document.querySelector("[data-tick-all]").indeterminate`))
	failures.await("status of 502")
}
