package api

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/timetext"
)

type parameterKind int

const (
	textParameter parameterKind = iota
	listParameter               // may repeat, and hold values with commas between
	timeParameter
	limitParameter
)

// parameter is one that a route takes in its query.
type parameter struct {
	name    string
	kind    parameterKind
	about   string
	choices []any
}

func choices[T ~string](values []T) []any {
	all := make([]any, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

// readQuery refuses what the route does not take, since a misspelt filter would match everything.
func (c *call) readQuery() (err error) {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return problem.New(problem.Malformed, "api.bad_query")
	}
	for name, values := range c.query {
		at := slices.IndexFunc(c.route.query, func(p parameter) bool { return p.name == name })
		if at < 0 {
			return problem.Field(clip(name), "api.unknown_parameter")
		}
		if len(values) > 1 && c.route.query[at].kind != listParameter {
			return problem.Field(name, "api.repeated_parameter")
		}
	}
	return nil
}

func (c *call) text(name string) string { return strings.TrimSpace(c.query.Get(name)) }

func (c *call) start(name string) (time.Time, error) {
	return timetext.Start(name, c.text(name), time.UTC)
}

// period reads the two parameters that bound a time.
func (c *call) period(startName, endName string) (start, end time.Time, err error) {
	if start, err = c.start(startName); err != nil {
		return start, end, err
	}
	end, err = timetext.End(endName, c.text(endName), time.UTC)
	if !end.IsZero() && end.Before(start) {
		err = problem.Field(endName, "delivery.ends_before_start")
	}
	return start, end, err
}
