package alert

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
)

// Choices are the further emails that one owner wants about one endpoint. All are off at first.
type Choices struct {
	Slow     bool `db:"slow"`     // the last hour's median response time passes 500 ms
	Errors   bool `db:"errors"`   // a 4xx or 5xx appears
	Recovery bool `db:"recovery"` // it succeeds again after an outage
}

// Choices returns an owner's choices for an endpoint.
func (s *Store) Choices(ctx context.Context, ref endpoint.Ref, email string) (Choices, error) {
	var choices Choices
	err := s.db.GetContext(ctx, &choices, `
		SELECT slow, errors, recovery FROM kurier.alert_choices WHERE (org_id, endpoint_id, email) = ($1, $2, $3)`,
		ref.Org, ref.Endpoint, email)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return Choices{}, fmt.Errorf("read alert choices: %w", err)
	}
	return choices, nil
}

// SetChoices replaces an owner's choices for an endpoint. It refuses anyone who is not an owner
// of its organisation, operators too.
func (s *Store) SetChoices(ctx context.Context, ref endpoint.Ref, email string, choices Choices) error {
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if _, err := s.endpoints.GetIn(ctx, tx, ref); err != nil {
			return err
		}
		result, err := tx.ExecContext(ctx, `
			INSERT INTO kurier.alert_choices AS c (org_id, endpoint_id, email, slow, errors, recovery)
			SELECT org_id, $2, email, $4, $5, $6 FROM kurier.members WHERE (org_id, email, role) = ($1, $3, 'owner')
			ON CONFLICT (org_id, endpoint_id, email) DO UPDATE SET slow = $4, errors = $5, recovery = $6,
				slow_seen_at = CASE WHEN $4 THEN c.slow_seen_at END, error_seen_at = CASE WHEN $5 THEN c.error_seen_at END`,
			ref.Org, ref.Endpoint, email, choices.Slow, choices.Errors, choices.Recovery)
		if err != nil {
			return fmt.Errorf("save alert choices: %w", err)
		}
		if saved, _ := result.RowsAffected(); saved == 0 { // lib/pq always knows the count.
			return problem.New(problem.Forbidden, "alert.owners_only")
		}
		return nil
	})
}
