// Package browsertest drives the dashboard in headless Chromium, as a person would: by the words on
// the screen. A test fails on any console error, which includes violations of the content security policy.
//
// Chromium is found on PATH, or at KURIER_TEST_CHROMIUM. Call [Stop] from TestMain.
package browsertest

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/i18n"
)

const (
	// Zone is the time zone of every browser.
	Zone = "Europe/Berlin"
	// patience is generous, since it is only ever used up by a test that fails.
	patience = 45 * time.Second
)

var stop = func() {}

// chromium is shared by all tests of a package.
var chromium = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if path := os.Getenv("KURIER_TEST_CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator) // It ends with the allocator.
	stop = func() {
		// Chromium removes the folder of its socket only if it is asked to close, and not killed.
		closing, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = chromedp.Cancel(closing) // If it does not close, it is killed.
		stopAllocator()
	}
	return ctx, chromedp.Do(ctx)
})

// Stop ends Chromium, if a test started it, and removes its files.
func Stop() { stop() }

// Browser is one person's window, with cookies of its own.
type Browser struct {
	t    testing.TB
	ctx  context.Context
	base string
}

// New opens a window, 1280 pixels wide, light and in English, for the server at baseURL.
func New(t testing.TB, baseURL string) *Browser {
	t.Helper()
	parent, err := chromium()
	require.NoError(t, err, "start Chromium: install it, or set KURIER_TEST_CHROMIUM")
	ctx, closeWindow := chromedp.NewContext(parent, chromedp.WithNewBrowserContext())
	require.NoError(t, chromedp.Do(ctx))
	b := &Browser{t: t, ctx: ctx, base: strings.TrimSuffix(baseURL, "/")}

	messages := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for message, err := range messages {
			if err == nil && isFault(message) {
				t.Errorf("browser console: %s (%s)", message, message.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeWindow()
		watcher.Wait()
	})

	_, err = chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: Zone})
	require.NoError(t, err)
	b.Speak(i18n.English)
	b.Resize(Desktop)
	b.useTheme("light")
	return b
}

// isFault lets pass Chromium's note on a refusal that a person can cause, such as a form's 422.
func isFault(message chromedp.ConsoleMessage) bool {
	refusal := message.Source == "network" && strings.Contains(message.Text, "status of 4") && !strings.Contains(message.URL, "/static/")
	return message.IsException() || message.Type == chromedp.ConsoleError && !refusal
}

// Speak sets the language that the browser asks for, from the next page on.
func (b *Browser) Speak(language i18n.Language) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetUserAgentOverride,
		emulation.SetUserAgentOverrideParams{UserAgent: "Mozilla/5.0 Chrome", AcceptLanguage: string(language)})
	require.NoError(b.t, err)
}

// Do runs chromedp actions, for what the other methods do not cover.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(actions...))
}

// Eval returns the value of a JavaScript expression, after waiting for it if it is a promise.
func Eval[T any](b *Browser, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}
