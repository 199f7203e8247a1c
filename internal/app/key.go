package app

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/secret"
)

// KeyFunc returns a box with the encryption key, and where that is from, for errors. isNew says
// that the database has no key yet, and adopts this one. Processes that start together call it in turn.
type KeyFunc func(isNew bool) (box *secret.Box, source string, err error)

// OpenBox returns the box, unless the database's secrets are encrypted with a key that it lacks.
func OpenBox(ctx context.Context, db *postgres.DB, findKey KeyFunc) (box *secret.Box, _ error) {
	err := db.Tx(ctx, func(tx *sqlx.Tx) error {
		check, err := lockKeyCheck(ctx, tx)
		if err != nil {
			return err
		}
		var source string
		if box, source, err = findKey(check == nil); err != nil {
			return err
		}
		if check == nil {
			return storeKeyCheck(ctx, tx, box)
		}
		switch current := box.Matching(check); {
		case current == nil:
			return fmt.Errorf("%s: this is not the key that the database's secrets are encrypted with", source)
		case current != box:
			slog.WarnContext(ctx, "the database's secrets are still encrypted with a previous key, until `kurier rotate-key` has run")
		}
		return nil
	})
	return box, err
}

// RotateKey encrypts all stored secrets with the key of the box that newKey returns, in one
// transaction, and returns the number of endpoints. Rotations call newKey in turn.
func (a *App) RotateKey(ctx context.Context, by account.Actor, newKey func() (*secret.Box, error)) (endpoints int, _ error) {
	err := a.DB.LookupTx(ctx, func(tx *sqlx.Tx) error {
		check, err := lockKeyCheck(ctx, tx)
		if err != nil {
			return err
		}
		if check != nil && a.Box.Matching(check) == nil {
			return secret.ErrRotated
		}
		next, err := newKey()
		if err != nil {
			return err
		}
		if endpoints, err = endpoint.Reseal(ctx, tx, a.Box, next); err != nil {
			return err
		}
		if err := account.Reseal(ctx, tx, a.Box, next); err != nil {
			return err
		}
		if err := storeKeyCheck(ctx, tx, next); err != nil {
			return err
		}
		return account.Audit(ctx, tx, account.Entry{Org: account.Platform, Actor: by, Action: "encryption_key.rotated", At: a.DB.Now()})
	})
	return endpoints, err
}

func lockKeyCheck(ctx context.Context, tx *sqlx.Tx) (check []byte, _ error) {
	if err := tx.GetContext(ctx, &check, `SELECT sealed FROM kurier.key_check FOR UPDATE`); err != nil {
		return nil, fmt.Errorf("check the encryption key: %w", err)
	}
	return check, nil
}

func storeKeyCheck(ctx context.Context, tx *sqlx.Tx, box *secret.Box) error {
	if _, err := tx.ExecContext(ctx, `UPDATE kurier.key_check SET sealed = $1`, box.Check()); err != nil {
		return fmt.Errorf("note the encryption key: %w", err)
	}
	return nil
}
