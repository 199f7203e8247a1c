package endpoint

import (
	"context"
	"fmt"
	"time"
)

// Chore is an endpoint with background work that is due.
type Chore struct {
	Ref
	PauseOver     bool `db:"pause_over"`
	DroppingOrder bool `db:"dropping_order"`
	CatchingUp    bool `db:"catching_up"`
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
