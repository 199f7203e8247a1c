// Package problem describes the failures that Kurier expects, with a message that is safe to show.
package problem

import (
	"errors"
	"net/http"

	"github.com/kurier/kurier/internal/i18n"
)

// Kind sorts problems by what the caller can do about them. Its value is the HTTP status.
type Kind int

// The kinds of problem.
const (
	Malformed       Kind = http.StatusBadRequest
	Unauthenticated Kind = http.StatusUnauthorized
	Forbidden       Kind = http.StatusForbidden
	NotFound        Kind = http.StatusNotFound
	Conflict        Kind = http.StatusConflict
	TooLarge        Kind = http.StatusRequestEntityTooLarge
	Invalid         Kind = http.StatusUnprocessableEntity
	Throttled       Kind = http.StatusTooManyRequests
	Unavailable     Kind = http.StatusServiceUnavailable
)

// ErrBadCursor is the problem of a cursor that the list did not make.
var ErrBadCursor = Field("cursor", "problem.bad_cursor")

// Error is an expected failure.
type Error struct {
	Kind  Kind
	Field string // the input at fault, by its name in the API; may be empty
	Code  string // the message's ID in the i18n catalogue
	args  []any
}

// New returns a problem. The arguments fill the message, as in [i18n.Language.T].
func New(kind Kind, code string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, args: args}
}

// Field returns an Invalid problem with the named input.
func Field(field, code string, args ...any) *Error {
	return New(Invalid, code, args...).At(field)
}

// At returns a copy of the problem that blames the named input.
func (e Error) At(field string) *Error {
	e.Field = field
	return &e
}

// Message words the problem for a person.
func (e *Error) Message(language i18n.Language) string { return language.T(e.Code, e.args...) }

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message(i18n.English)
	}
	return e.Field + ": " + e.Message(i18n.English)
}

// From returns the problem in err's chain, or nil if there is none.
func From(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}

// Is reports whether err is a problem of the given kind.
func Is(err error, kind Kind) bool {
	found := From(err)
	return found != nil && found.Kind == kind
}
