package dashboard

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
)

// notify tells the person an outcome: with this page, or after a redirect with the next page.
func (v *visit) notify(tone templates.Tone, id string, args ...any) {
	v.notices = append(v.notices, templates.Notice{Tone: tone, Text: v.t(id, args...)})
}

// redirect leads on to another whole page, also under htmx.
func (v *visit) redirect(path string) error {
	if err := v.keepNotices(); err != nil {
		return err
	}
	if v.isHTMX() {
		v.w.Header().Set("HX-Redirect", path)
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// http.Redirect would tidy the path, and could so turn a local one into another site's.
	v.w.Header().Set("Location", path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// done is a redirect with a notice of success.
func (v *visit) done(path, id string, args ...any) error {
	v.notify(templates.Success, id, args...)
	return v.redirect(path)
}

// render answers with a page, or with its fragment that htmx asked for.
func (v *visit) render(page templ.Component) error { return v.respond(http.StatusOK, page) }

// refuse shows a form again with what was typed and why it was refused. If err is nothing that the
// person could put right, refuse returns it.
func (v *visit) refuse(err error, page func(templates.Form) templ.Component) error {
	refusal := postgres.Problem(err)
	if refusal == nil || refusal.Field == "" && refusal.Kind == problem.NotFound {
		return err
	}
	return v.respond(int(refusal.Kind), page(templates.Form{Values: v.r.Form, Problem: refusal}))
}

func (v *visit) isHTMX() bool { return v.r.Header.Get("HX-Request") == "true" }

// fragment returns the id of the element that htmx will replace, or "" if a whole page is wanted.
func (v *visit) fragment() string {
	if v.r.Header.Get("HX-Request-Type") != "partial" || v.r.Header.Get("HX-History-Restore-Request") != "" {
		return ""
	}
	_, encoded, _ := strings.Cut(v.r.Header.Get("HX-Target"), "#")
	id, _ := url.PathUnescape(encoded) // Nonsense names no fragment.
	return id
}

func (v *visit) respond(status int, page templ.Component) error {
	var body bytes.Buffer
	if id := v.fragment(); id != "" {
		ctx := templates.WithFrame(v.ctx, v.frame())
		if err := templ.RenderFragments(ctx, &body, page, id); err != nil {
			return fmt.Errorf("render fragment: %w", err)
		}
		if body.Len() > 0 {
			v.write(status, &body)
			return nil
		}
		// The answer is another page, such as a question, and takes the place of this one.
		v.retarget("body")
	}
	frame, err := v.pageFrame()
	if err != nil {
		return err
	}
	return v.send(status, frame, page)
}

func (v *visit) retarget(selector string) {
	v.w.Header().Set("HX-Retarget", selector)
	v.w.Header().Set("HX-Reswap", "innerHTML")
	v.w.Header().Set("HX-Push-Url", "false")
}

// send renders to memory first, so that a failure leaves no half page.
func (v *visit) send(status int, frame *templates.Frame, component templ.Component) error {
	var body bytes.Buffer
	if err := component.Render(templates.WithFrame(v.ctx, frame), &body); err != nil {
		return fmt.Errorf("render page: %w", err)
	}
	v.write(status, &body)
	return nil
}

func (v *visit) write(status int, body *bytes.Buffer) {
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Language", string(v.language))
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // If the browser has gone, there is no one to tell.
}
