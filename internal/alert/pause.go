package alert

import (
	"context"
	"errors"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/operational"
)

// PauseOverdue pauses the endpoints that have only failed for [health.PauseAfter], and tells their
// owners and the platform in the same transaction.
func (s *Store) PauseOverdue(ctx context.Context) error {
	overdue, err := health.Overdue(ctx, s.db)
	for _, ref := range overdue {
		err = errors.Join(err, s.pause(ctx, ref))
	}
	return err
}

func (s *Store) pause(ctx context.Context, ref endpoint.Ref) error {
	var state health.State
	return s.endpoints.PauseFailing(ctx, ref, func(tx *sqlx.Tx, _ *endpoint.Endpoint) (due bool, err error) {
		state, due, err = health.StillOverdue(ctx, tx, ref)
		return due, err
	}, func(tx *sqlx.Tx, e *endpoint.Endpoint) error {
		if err := operational.Publish(ctx, tx, operational.Paused(ref, state, *e.PausedAt)); err != nil {
			return err
		}
		to, err := audienceOf(ctx, tx, ref.Org)
		if err != nil {
			return err
		}
		return s.send(ctx, tx, to, KindPaused, func(w writer) mail.Content { return w.paused(e, state) })
	})
}
