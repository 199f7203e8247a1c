package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// clickInSameTab clicks a button of the guide that would open the dashboard in a new tab.
func clickInSameTab(b *browsertest.Browser, guide, words string) {
	b.Open(guide)
	browsertest.Eval[bool](b, `addEventListener("submit", ({target}) => target.removeAttribute("target"), true), true`)
	b.Click(words)
}

// clickInEmail clicks the email's button, and returns the title of the tab that opens under the given URL.
func clickInEmail(t *testing.T, b *browsertest.Browser, urlPrefix string) (title string) {
	t.Helper()
	point := browsertest.Eval[[2]float64](b, `{
		const link = frames[0].document.links[0];
		link.scrollIntoView({block: "center"});
		const [frame, box] = [document.querySelector("iframe"), link].map((element) => element.getBoundingClientRect());
		[frame.x + box.x + box.width / 2, frame.y + box.y + box.height / 2];
	}`)
	b.Do(chromedp.MouseClickXY(point[0], point[1]), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		kuriertest.Eventually(t, func(c *assert.CollectT) {
			tabs, err := chromedp.Targets(ctx)
			require.NoError(c, err)
			for _, tab := range tabs {
				if strings.HasPrefix(tab.URL, urlPrefix) && strings.HasSuffix(tab.Title, "Kurier") {
					title = tab.Title
				}
			}
			assert.NotEmpty(c, title, "a new tab")
		})
		_, err := chromedp.Call(ctx, page.BringToFront, struct{}{}) // A hidden guide would not update itself.
		return err
	}))
	return title
}

func TestDemoKeepsItsPromiseAndTouchesNothingReal(t *testing.T) {
	t.Parallel()
	realDatabase, realMail, realData, temp := pgtest.URL(t), mailtest.Start(t), filepath.Join(t.TempDir(), "data"), t.TempDir()
	var proxied atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { proxied.Add(1) }))
	t.Cleanup(proxy.Close)
	demo := kuriertest.Start(t, kuriertest.OnDatabase(realDatabase).With(kuriertest.Settings{
		"KURIER_LISTEN": "127.0.0.1:0", "TMPDIR": temp, "KURIER_DATA_DIR": realData, "KURIER_SMTP_URL": realMail.URL(),
		"PGSSLMODE": "verify-full", "PGOPTIONS": "-c default_transaction_read_only=on",
		"KURIER_EGRESS_PROXY": proxy.URL, "KURIER_BRAND": "Other", "KURIER_RETENTION_FILE": filepath.Join(realData, "missing"),
	}), "", "demo")
	guide, dashboard := demo.AwaitOutput(`Start here +(\S+) `), demo.AwaitOutput(`Dashboard +(http://[^/]+)/`)
	api := kuriertest.NewClient(t, dashboard, demo.AwaitOutput(`API key +(\S+)\n`))
	api.Must(t, http.MethodPut, demo.AwaitOutput(`curl '\S+/api/v1(\S+)' `), kuriertest.Object{"status": "approved"}, nil)

	b := browsertest.New(t, dashboard)
	b.Open(demo.AwaitOutput(`Dashboard +(\S+)\n`))
	b.SignIn(demo.AwaitOutput(`Email +(\S+)\n`), demo.AwaitOutput(`Password +(\S+)\n`))
	b.WaitText("Delivery log")
	b.Tour("demo", guide)

	demo.AwaitOutput(`A delivery is exhausted`)
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		for _, status := range []string{"delivered", "failed", "exhausted"} {
			assert.NotEmpty(c, api.Deliveries(c, "acme", "status="+status), status)
		}
	})
	b.Click("Open the email")
	b.WaitFor(`frames[0].document.body.innerText.includes("req_")`)
	b.Check("demo-email")
	assert.Contains(t, clickInEmail(t, b, dashboard+"/orgs/acme/"), "Delivery log")
	b.Click("Back to the tour")
	b.Click("Mend the receiver")
	b.WaitGone("Down: answers 503")
	b.Open("about:blank")

	b = browsertest.New(t, dashboard) // The guide's button has to sign this one in.
	clickInSameTab(b, guide, "Open the exhausted deliveries")
	b.ClickInRow("req_", "Retry now")
	b.Open(guide)
	b.WaitText("Delivered, and the signature is verified")
	b.Check("demo-done")
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		assert.NotEmpty(c, api.Deliveries(c, "acme", "status=failed"), "rows to play with")
		assert.NotEmpty(c, api.Deliveries(c, "acme", "status=exhausted"), "rows to play with")
	})
	b.Open("about:blank") // An open guide would go on polling, and log errors once the demo has ended.

	assert.NotContains(t, demo.Output(), "level=")
	demo.Signal(os.Interrupt)
	assert.Zero(t, demo.Wait())
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left, "files left behind")
	assert.NoDirExists(t, realData)
	assert.Zero(t, realMail.Greetings())
	assert.Zero(t, proxied.Load())
	var migrated bool
	require.NoError(t, pgtest.Connect(t, realDatabase).Get(&migrated, `SELECT to_regnamespace('kurier') IS NOT NULL`))
	assert.False(t, migrated)
}

func TestDemoMovesFromATakenPort(t *testing.T) {
	t.Parallel()
	taken := httptest.NewServer(nil)
	defer taken.Close()
	assert.Equal(t, "127.0.0.1:0", orFreePort(t.Context(), taken.Listener.Addr().String()))
}
