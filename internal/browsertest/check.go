package browsertest

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/i18n"
)

// Width is a window's width in CSS pixels.
type Width int64

// The widths at which pages are checked.
const (
	Phone   Width = 390
	Desktop Width = 1280
)

// axe is axe-core 4.14.1, whose licences lie beside it.
//
//go:embed testdata/axe.min.js
var axe string

const seriousFindings = `axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations
	.filter(({impact}) => impact === "serious" || impact === "critical")
	.flatMap(({id, nodes}) => nodes.map((node) => id + ": " + node.html + " " + node.failureSummary)))`

// Resize changes the window's width.
func (b *Browser) Resize(width Width) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(int64(width), 800))
}

func (b *Browser) useTheme(theme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	require.NoError(b.t, err)
}

// Check fails the test if the page on the screen scrolls sideways or has a serious accessibility
// fault, light on a desktop or dark on a phone. If KURIER_TEST_SCREENSHOTS names a folder, it saves
// the page there in both widths and themes, as NAME-LANGUAGE-WIDTH-THEME.png.
func (b *Browser) Check(name string) {
	b.t.Helper()
	defer b.Resize(Eval[Width](b, "innerWidth"))
	defer b.useTheme("light")
	if !Eval[bool](b, `"axe" in window`) {
		Eval[bool](b, axe+";true")
	}
	for width, theme := range map[Width]string{Desktop: "light", Phone: "dark"} {
		b.Resize(width)
		b.useTheme(theme)
		assert.Empty(b.t, Eval[[]string](b, seriousFindings), "accessibility of %s at %d px, %s", name, width, theme)
		assert.LessOrEqual(b.t, Eval[Width](b, "document.documentElement.scrollWidth"), width, "%s scrolls sideways", name)
	}
	if folder := os.Getenv("KURIER_TEST_SCREENSHOTS"); folder != "" {
		b.saveScreenshots(folder, name)
	}
}

// Tour opens a path and runs [Browser.Check]. When screenshots are wanted, it does so in every
// language; the person who is signed in must not have chosen one.
func (b *Browser) Tour(name, path string) {
	b.t.Helper()
	if os.Getenv("KURIER_TEST_SCREENSHOTS") != "" {
		for _, language := range i18n.Languages[1:] {
			b.Speak(language)
			b.Open(path)
			b.Check(name)
		}
		b.Speak(i18n.English)
	}
	b.Open(path)
	b.Check(name)
}

func (b *Browser) saveScreenshots(folder, name string) {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(folder, 0o750))
	language := Eval[string](b, "scrollTo(0, 0), document.documentElement.lang")
	for _, width := range []Width{Desktop, Phone} {
		b.Resize(width)
		// The window takes the page's height, so that the sidebar reaches its end.
		b.Do(chromedp.EmulateViewport(int64(width), Eval[int64](b, "document.documentElement.scrollHeight")))
		for _, theme := range []string{"light", "dark"} {
			b.useTheme(theme)
			file := filepath.Join(folder, fmt.Sprintf("%s-%s-%d-%s.png", name, language, width, theme))
			require.NoError(b.t, os.WriteFile(file, run(b, chromedp.CaptureScreenshot()), 0o600))
		}
	}
}
