package account

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

var (
	// ErrNoOperator says that no operator has the address.
	ErrNoOperator   = problem.New(problem.NotFound, "operator.staff.not_found")
	errLastOperator = problem.New(problem.Conflict, "operator.staff.last")
)

// Staff is a user who is an operator.
type Staff struct {
	Email     string    `db:"email"`
	Name      string    `db:"name"`
	CreatedAt time.Time `db:"created_at"`
}

// Operators lists the operators by their address.
func (s *Store) Operators(ctx context.Context) (operators []Staff, _ error) {
	if err := s.db.SelectContext(ctx, &operators, `SELECT email, name, created_at FROM kurier.users WHERE operator ORDER BY email`); err != nil {
		return nil, fmt.Errorf("list operators: %w", err)
	}
	return operators, nil
}

// RemoveOperator takes the role away, which holds from the person's next request. Their
// memberships stay, and so does the last operator.
func (s *Store) RemoveOperator(ctx context.Context, actor Actor, email string) error {
	email, err := mail.CleanAddress("email", email)
	if err != nil {
		return ErrNoOperator
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		// With all of them locked, two operators cannot remove each other at the same moment.
		var operators []string
		if err := tx.SelectContext(ctx, &operators, `SELECT email FROM kurier.users WHERE operator ORDER BY email FOR NO KEY UPDATE`); err != nil {
			return fmt.Errorf("lock operators: %w", err)
		}
		switch {
		case !slices.Contains(operators, email):
			return ErrNoOperator
		case len(operators) == 1:
			return errLastOperator
		}
		if err := exec(ctx, tx, "remove operator", `UPDATE kurier.users SET operator = false WHERE email = $1`, email); err != nil {
			return err
		}
		// They could come back into an organisation through a link that they made.
		if err := revokeLinks(ctx, tx, `created_by = $1 AND kind = 'copied_invitation'`, email); err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, actor, "operator.removed", email, "")
	})
}
