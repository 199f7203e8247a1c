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

// Chore is an endpoint with background work that is due.
type Chore struct {
	Ref
	PauseOver     bool `db:"pause_over"`
	DroppingOrder bool `db:"dropping_order"`
	CatchingUp    bool `db:"catching_up"`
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

// Chores returns the background work of all endpoints. Catching up goes on after a resume, and
// otherwise only for those that have accepted a webhook since the given time.
func (s *Store) Chores(ctx context.Context, answeredSince time.Time) (chores []Chore, _ error) {
	err := s.db.SelectContext(ctx, &chores, `
		SELECT * FROM (
			SELECT org_id, id AS endpoint_id, coalesce(paused_until <= $1, false) AS pause_over, dropping_order,
				coalesce(paused_at IS NULL AND (answered_at = resumed_at OR (catch_up AND answered_at > $2)), false) AS catching_up
			FROM kurier.endpoints WHERE deleted_at IS NULL AND (paused_until IS NOT NULL OR dropping_order OR answered_at IS NOT NULL)
		) chore WHERE pause_over OR dropping_order OR catching_up`, s.db.Now(), answeredSince)
	if err != nil {
		return nil, fmt.Errorf("look for the endpoints' chores: %w", err)
	}
	return chores, nil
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
