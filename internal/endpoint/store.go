package endpoint

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
)

// Store reads and changes endpoints.
type Store struct {
	db     *postgres.DB
	box    *secret.Box
	guard  *sender.Guard
	signer *signing.Signer
	cache  cache
}

// NewStore returns a store. The guard judges URLs, and the signer says which headers are taken.
func NewStore(db *postgres.DB, box *secret.Box, guard *sender.Guard, signer *signing.Signer) *Store {
	return &Store{db: db, box: box, guard: guard, signer: signer, cache: cache{sets: map[string]*Set{}}}
}

// List returns the organisation's endpoints as they are stored now, newest first.
func (s *Store) List(ctx context.Context, org string) ([]*Endpoint, error) {
	return s.read(ctx, s.db, `org_id = $1`, org)
}

// Get returns one endpoint as it is stored now.
func (s *Store) Get(ctx context.Context, ref Ref) (*Endpoint, error) { return s.GetIn(ctx, s.db, ref) }

// GetIn is [Store.Get] inside a transaction.
func (s *Store) GetIn(ctx context.Context, q sqlx.QueryerContext, ref Ref) (*Endpoint, error) {
	found, err := s.read(ctx, q, `org_id = $1 AND id = $2`, ref.Org, ref.Endpoint)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	return found[0], nil
}

// Create adds an endpoint with a new secret, or the one that the change brings. The change must have a URL.
func (s *Store) Create(ctx context.Context, by account.Actor, org string, change Change) (*Endpoint, error) {
	if change.URL == nil {
		return nil, problem.Field("url", "problem.required")
	}
	first, err := importOrMakeSecret(change.Secret)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{Org: org, ID: ID(s.db.NewID()), EventTypes: []string{}, confidential: confidential{Secret: first}}
	if err := s.apply(e, change, s.db.Now()); err != nil {
		return nil, err
	}
	return e, s.revise(ctx, org, func(tx *sqlx.Tx) error {
		var count int
		err := tx.GetContext(ctx, &count, `SELECT count(*) FROM kurier.endpoints WHERE org_id = $1 AND deleted_at IS NULL`, org)
		if err != nil {
			return fmt.Errorf("count endpoints: %w", err)
		}
		if count >= MaxPerOrg {
			return problem.New(problem.Invalid, "endpoint.too_many", "Max", MaxPerOrg)
		}
		return s.save(ctx, tx, by, "endpoint.created", e)
	})
}

// Update changes an endpoint's settings, pauses it or resumes it.
func (s *Store) Update(ctx context.Context, by account.Actor, ref Ref, change Change) (*Endpoint, error) {
	return s.edit(ctx, by, ref, func(e *Endpoint, now time.Time) (string, error) {
		wasPaused := e.Paused()
		err := s.apply(e, change, now)
		switch {
		case e.Paused() == wasPaused && change.PausedUntil == nil:
			return "endpoint.updated", err
		case !e.Paused():
			return "endpoint.resumed", err
		default:
			return "endpoint.paused", err
		}
	})
}

// Delete removes the endpoint and its secrets. Its address stays for the log, where its
// unfinished deliveries are cancelled from now on.
func (s *Store) Delete(ctx context.Context, by account.Actor, ref Ref) error {
	return s.revise(ctx, ref.Org, func(tx *sqlx.Tx) error {
		e, err := s.GetIn(ctx, tx, ref)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE kurier.endpoints SET sealed = NULL, deleted_at = $3 WHERE org_id = $1 AND id = $2`,
			ref.Org, ref.Endpoint, s.db.Now())
		if err != nil {
			return fmt.Errorf("delete endpoint: %w", err)
		}
		return s.audit(ctx, tx, by, "endpoint.deleted", e)
	})
}

// edit loads an endpoint, lets mutate change it and name the action, and saves it.
func (s *Store) edit(ctx context.Context, by account.Actor, ref Ref,
	mutate func(e *Endpoint, now time.Time) (action string, err error),
) (edited *Endpoint, err error) {
	err = s.revise(ctx, ref.Org, func(tx *sqlx.Tx) error {
		if edited, err = s.GetIn(ctx, tx, ref); err != nil {
			return err
		}
		wasPaused := edited.Paused()
		action, err := mutate(edited, s.db.Now())
		if err != nil {
			return err
		}
		if err := s.save(ctx, tx, by, action, edited); err != nil || !wasPaused || edited.Paused() {
			return err
		}
		return catchUpAfterResume(ctx, tx, ref)
	})
	return edited, err
}

// revise runs a change under a new version of the organisation, whose lock orders all such changes.
func (s *Store) revise(ctx context.Context, org string, change func(tx *sqlx.Tx) error) error {
	defer s.Forget(org) // Even after an error: the commit may have been made.
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := account.Revise(ctx, tx, org); err != nil {
			return err
		}
		return change(tx)
	})
}

func (s *Store) audit(ctx context.Context, tx *sqlx.Tx, by account.Actor, action string, e *Endpoint) error {
	detail := e.Address
	if action == "endpoint.paused" && e.PausedUntil != nil {
		detail += " → " + e.PausedUntil.UTC().Format(time.RFC3339)
	}
	return account.Audit(ctx, tx, account.Entry{
		Org: e.Org, Actor: by, Action: action, Target: e.ID.String(), Detail: detail, At: s.db.Now(),
	})
}
