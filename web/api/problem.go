package api

import (
	"log/slog"
	"net/http"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

type problemDetails struct {
	Title  string `json:"title" example:"Unprocessable Entity"`
	Status int    `json:"status" example:"422"`
	Detail string `json:"detail" doc:"For people, in the language of Accept-Language." example:"type: This field is required."`
	Code   string `json:"code" doc:"For programs." example:"problem.required"`
	Field  string `json:"field,omitzero" doc:"The field or parameter at fault, such as events[2].type." example:"type"`
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	cause := postgres.Problem(err)
	if cause == nil && r.Context().Err() != nil {
		cause = problem.New(problem.Unavailable, "problem.unavailable")
	}
	if cause == nil {
		slog.ErrorContext(r.Context(), "API call failed", "route", r.Pattern, "error", err)
		cause = problem.New(http.StatusInternalServerError, "problem.internal")
	}
	switch cause.Kind {
	case problem.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case problem.Unavailable:
		w.Header().Set("Retry-After", "1")
	default:
	}
	status := int(cause.Kind)
	details := problemDetails{Title: http.StatusText(status), Status: status, Detail: cause.Message(languageOf(r)), Code: cause.Code, Field: cause.Field}
	if cause.Field != "" {
		details.Detail = cause.Field + ": " + details.Detail
	}
	_ = answer(w, status, problemType, details) // Strings and a number always encode.
}

func languageOf(r *http.Request) i18n.Language {
	language, _ := i18n.Match(r.Header.Get("Accept-Language"))
	return language
}
