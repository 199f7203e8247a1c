package dashboard

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// fail answers with an error: as a page, or under htmx as a notice on the page that is open.
func (v *visit) fail(err error) {
	if errors.Is(err, account.ErrSignedOut) {
		err = v.redirect(paths.With(paths.Login, "next", v.wantedPage()))
	} else if errors.Is(err, errOwesTwoStep) {
		err = v.leadToTwoStep()
	}
	if err == nil || v.ctx.Err() != nil {
		return
	}
	failure := postgres.Problem(err)
	if failure == nil {
		failure = problem.New(http.StatusInternalServerError, "problem.internal")
	}
	status, message := int(failure.Kind), failure.Message(v.language)
	if status >= http.StatusInternalServerError {
		// The pattern is logged and not the path, which may hold a link's token.
		slog.ErrorContext(v.ctx, "dashboard request failed", "route", v.r.Pattern, "error", err)
	}
	if status == http.StatusServiceUnavailable {
		v.w.Header().Set("Retry-After", "5")
	}
	v.w.Header().Del("Content-Disposition")
	answer := templates.ErrorPage(v.t(failureTitle(status)), message)
	if v.isHTMX() {
		v.retarget("#notices")
		answer = templates.Notices([]templates.Notice{{Tone: templates.Danger, Text: message}})
	}
	if v.send(status, v.frame(), answer) != nil {
		http.Error(v.w, message, status)
	}
}

func failureTitle(status int) string {
	switch {
	case status == http.StatusForbidden:
		return "shell.error.forbidden"
	case status == http.StatusNotFound:
		return "shell.error.not_found"
	case status >= http.StatusInternalServerError:
		return "shell.error.unavailable"
	default:
		return "shell.error.refused"
	}
}

// wantedPage is where to go after signing in: the page that was asked for, or the one whose form or
// fragment this request is.
func (v *visit) wantedPage() string {
	page := v.r.URL
	if v.r.Method == http.MethodPost || v.isHTMX() {
		var err error
		if page, err = url.Parse(v.r.Referer()); err != nil {
			return ""
		}
	}
	if page.RequestURI() == paths.Home {
		return ""
	}
	return account.LocalPath(page.RequestURI())
}
