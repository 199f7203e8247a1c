package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/secret"
)

const keyCheckOwner = "key check"

// ErrWrongKey says that the database's secrets are encrypted with another key.
var ErrWrongKey = errors.New("this is not the key that the database's secrets are encrypted with")

// CheckKey returns [ErrWrongKey] unless box has the database's key. A new database adopts it.
func CheckKey(ctx context.Context, db *postgres.DB, box *secret.Box) error {
	var sealed []byte
	err := db.Tx(ctx, func(tx *sqlx.Tx) error {
		return tx.GetContext(ctx, &sealed, `
			INSERT INTO kurier.key_check AS stored (sealed) VALUES ($1)
			ON CONFLICT (single) DO UPDATE SET sealed = stored.sealed RETURNING sealed`, box.Seal(nil, keyCheckOwner))
	})
	if err != nil {
		return fmt.Errorf("check the encryption key: %w", err)
	}
	if _, err := box.Open(sealed, keyCheckOwner); err != nil {
		return ErrWrongKey
	}
	return nil
}
