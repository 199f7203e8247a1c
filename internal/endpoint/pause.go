package endpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

// longestPauseDays catches a slip in the month or the year.
const longestPauseDays = 30

var errNotDue = errors.New("the pause is not at its end")

func (e *Endpoint) applyPause(change Change, now time.Time) error {
	until := change.PausedUntil
	switch {
	case until == nil && change.Paused == nil:
		return nil
	case until == nil:
		e.setPaused(*change.Paused, now)
	case change.Paused != nil && !*change.Paused:
		return problem.Field("paused_until", "endpoint.pause_and_resume")
	case !until.After(now) || until.After(now.AddDate(0, 0, longestPauseDays)):
		return problem.Field("paused_until", "endpoint.bad_pause_end", "Days", longestPauseDays)
	default:
		e.setPaused(true, now)
		e.PausedUntil, e.PausedByKurier = new(until.UTC()), false
	}
	return nil
}

// setPaused pauses with no end, or resumes.
func (e *Endpoint) setPaused(paused bool, now time.Time) {
	e.PausedUntil = nil
	switch {
	case paused && !e.Paused():
		e.PausedAt = &now
	case !paused && e.Paused():
		e.PausedAt, e.PausedByKurier, e.ResumedAt = nil, false, &now
	}
}

// catchUpAfterResume lets held deliveries that had failed go out too, and not wait for their planned time.
func catchUpAfterResume(ctx context.Context, tx *sqlx.Tx, ref Ref) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE kurier.endpoints SET answered_at = resumed_at, caught_up_to = NULL WHERE (org_id, id) = ($1, $2)`, ref.Org, ref.Endpoint)
	if err != nil {
		return fmt.Errorf("note the resume of %s: %w", ref.Endpoint, err)
	}
	return nil
}

// PauseFailing pauses an endpoint on Kurier's own account, if due says so. It asks, and then calls
// tell, inside the transaction, so that an endpoint is never paused without its owners being told.
func (s *Store) PauseFailing(ctx context.Context, ref Ref,
	due func(*sqlx.Tx, *Endpoint) (bool, error), tell func(*sqlx.Tx, *Endpoint) error,
) error {
	return s.revise(ctx, ref.Org, func(tx *sqlx.Tx) error {
		e, err := s.GetIn(ctx, tx, ref)
		if err != nil || e.Paused() {
			return err
		}
		if pause, err := due(tx, e); err != nil || !pause {
			return err
		}
		e.PausedAt, e.PausedByKurier = new(s.db.Now()), true
		if err := s.save(ctx, tx, account.System, "endpoint.paused", e); err != nil {
			return err
		}
		return tell(tx, e)
	})
}

// EndPause resumes an endpoint whose pause has run out, unless another process has just done so.
func (s *Store) EndPause(ctx context.Context, ref Ref) error {
	_, err := s.edit(ctx, account.System, ref, func(e *Endpoint, now time.Time) (string, error) {
		if e.PausedUntil == nil || e.PausedUntil.After(now) {
			return "", errNotDue
		}
		e.setPaused(false, now)
		return "endpoint.resumed", nil
	})
	if errors.Is(err, errNotDue) || problem.Is(err, problem.NotFound) {
		return nil
	}
	return err
}
