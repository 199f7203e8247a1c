package browsertest

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
)

// finder evaluates to an object of functions that find things by their words.
//
//go:embed find.js
var finder string

// Open loads a path of the server, or a whole URL.
func (b *Browser) Open(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	b.Do(chromedp.Navigate(address))
}

// SignIn fills and sends the sign-in form, which it opens unless it is on the screen.
func (b *Browser) SignIn(email, password string) {
	b.t.Helper()
	if !strings.HasPrefix(b.Location(), "/login") {
		b.Open("/login")
	}
	b.Fill("email", email)
	b.Fill("password", password)
	b.ClickIn("form", "")
	b.WaitFor(`location.pathname !== "/login"`)
}

// Location returns the current path and query.
func (b *Browser) Location() string {
	b.t.Helper()
	return Eval[string](b, "location.pathname + location.search")
}

// Text returns the visible text of the first element that the CSS selector matches, once there is one.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return await[[1]string](b, selector, call("text", selector))[0]
}

// Click clicks, with the mouse, the link, button, summary or checkbox that has the given words, and
// waits for the page that this leads to. It prefers an exact match, then one in the page's main part.
func (b *Browser) Click(words string) {
	b.t.Helper()
	b.ClickIn("body", words)
}

// ClickIn is [Browser.Click] within the elements that match a CSS selector. No words mean the first button.
func (b *Browser) ClickIn(selector, words string) {
	b.t.Helper()
	b.click(selector, "", words)
}

// ClickInRow is [Browser.Click] within the first table row that contains rowText.
func (b *Browser) ClickInRow(rowText, words string) {
	b.t.Helper()
	b.click("tr", rowText, words)
}

// click tries again after a miss, which the page never sees. The mouse can miss because a live
// update has moved or replaced the target, or because the page is not yet drawn as it was scrolled.
func (b *Browser) click(selector, containing, words string) {
	b.t.Helper()
	what := fmt.Sprintf("%q to click in %s %s", words, selector, containing)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		point := await[[2]float64](b, what, call("aim", selector, containing, words))
		b.Do(chromedp.MouseClickXY(point[0], point[1]))
		if await[bool](b, "the next page", call("landed")) {
			return
		}
	}
	b.t.Fatalf("kept missing %s on %s", what, b.Location())
}

// Fill replaces the value of the field with the given label or name. For a select, the value is an
// option's words or value.
func (b *Browser) Fill(label, value string) {
	b.t.Helper()
	await[bool](b, fmt.Sprintf("the field %q", label), call("fill", label, value))
}

// WaitText waits until the page shows the text.
func (b *Browser) WaitText(text string) {
	b.t.Helper()
	await[bool](b, fmt.Sprintf("the text %q", text), call("shows", text, true))
}

// WaitGone waits until the page does not show the text.
func (b *Browser) WaitGone(text string) {
	b.t.Helper()
	await[bool](b, fmt.Sprintf("the text %q to go", text), call("shows", text, false))
}

// WaitFor waits until a JavaScript expression is true.
func (b *Browser) WaitFor(expression string) {
	b.t.Helper()
	await[bool](b, expression, fmt.Sprintf("(%s) ? true : null", expression))
}

func call(function string, args ...any) string {
	encoded, _ := json.Marshal(append([]any{}, args...)) // They are strings and booleans.
	return fmt.Sprintf("(%s).%s(...%s)", finder, function, encoded)
}

// await evaluates the expression until it is not null. Errors count as "not yet", since a
// navigation ends whatever is being evaluated.
func await[T any](b *Browser, what, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for {
		result, err := chromedp.Run(ctx, chromedp.Evaluate[*T](expression, chromedp.EvalAwaitPromise))
		if err == nil && result != nil {
			return *result
		}
		select {
		case <-ctx.Done():
			b.t.Fatalf("waited in vain for %s (%v) on %s, which shows:\n%s", what, err, b.Location(), Eval[string](b, "document.body.innerText"))
		case <-time.After(40 * time.Millisecond):
		}
	}
}
