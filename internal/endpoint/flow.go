package endpoint

import (
	"sync"

	"github.com/kurier/kurier/internal/match"
	"github.com/kurier/kurier/internal/problem"
)

// The highest limits that an endpoint can be given.
const (
	MaxRateLimit        = 10_000
	MaxConcurrencyLimit = 1000
)

// Limited reports whether the endpoint has a rate or concurrency limit.
func (e *Endpoint) Limited() bool { return e.RateLimit > 0 || e.ConcurrencyLimit > 0 }

// Passes reports whether the filter of an endpoint that has one lets an event through.
func (e *Endpoint) Passes(subject *match.Subject) bool {
	filter, err := e.compiled()
	return err != nil || filter.Judge(subject).Sends()
}

// prepareFilter leaves the compiling to the first event, since most reads are for pages.
func (e *Endpoint) prepareFilter() {
	if e.Filter != "" {
		e.compiled = sync.OnceValues(func() (*match.Filter, error) { return match.Compile(e.Filter) })
	}
}

// applyFlow changes which events go out, in what order and how fast.
func (e *Endpoint) applyFlow(change Change) (err error) {
	if change.Ordered != nil && *change.Ordered != e.Ordered {
		e.Ordered, e.DroppingOrder = *change.Ordered, e.Ordered
	}
	if change.Thin != nil {
		e.Thin = *change.Thin
	}
	if change.CatchUp != nil {
		e.CatchUp = *change.CatchUp
	}
	if err = setLimit(&e.RateLimit, change.RateLimit, "rate_limit", MaxRateLimit); err != nil {
		return err
	}
	if err = setLimit(&e.ConcurrencyLimit, change.ConcurrencyLimit, "concurrency_limit", MaxConcurrencyLimit); err != nil {
		return err
	}
	if change.Filter != nil {
		e.Filter, err = match.Clean(*change.Filter)
	}
	return err
}

func setLimit(limit, given *int, field string, highest int) error {
	if given == nil {
		return nil
	}
	if *given < 0 || *given > highest {
		return problem.Field(field, "endpoint.bad_limit", "Max", highest)
	}
	*limit = *given
	return nil
}
