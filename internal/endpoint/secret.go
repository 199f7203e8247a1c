package endpoint

import (
	"context"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/signing"
)

func importOrMakeSecret(imported string) (signing.Secret, error) {
	if strings.TrimSpace(imported) == "" {
		return signing.NewSecret(), nil
	}
	return signing.ParseSecret(imported)
}

// RotateSecret gives the endpoint a new secret: the imported one, which the receiver already has,
// or a generated one if that is blank. Unless it is revoked, the one before signs too for [RotationOverlap].
func (s *Store) RotateSecret(ctx context.Context, by account.Actor, ref Ref, imported string, revokeOld bool) (*Endpoint, error) {
	next, err := importOrMakeSecret(imported)
	if err != nil {
		return nil, err
	}
	return s.edit(ctx, by, ref, func(e *Endpoint, now time.Time) (string, error) {
		if next != e.confidential.Secret { // The same import twice must not push out the old secret.
			e.confidential.OldSecret, e.OldSecretUntil = e.confidential.Secret, new(now.Add(RotationOverlap))
			e.confidential.Secret = next
		}
		if revokeOld {
			e.confidential.OldSecret, e.OldSecretUntil = "", nil
		}
		return "endpoint.secret_rotated", nil
	})
}

// RevokeOldSecret ends a rotation's overlap at once.
func (s *Store) RevokeOldSecret(ctx context.Context, by account.Actor, ref Ref) (*Endpoint, error) {
	return s.edit(ctx, by, ref, func(e *Endpoint, _ time.Time) (string, error) {
		e.confidential.OldSecret, e.OldSecretUntil = "", nil
		return "endpoint.old_secret_revoked", nil
	})
}

// RevealSecret returns the endpoint's secret, and notes in the audit log who saw it.
func (s *Store) RevealSecret(ctx context.Context, by account.Actor, ref Ref) (signing.Secret, error) {
	e, err := s.Get(ctx, ref)
	if err != nil {
		return "", err
	}
	return e.Secret(), s.db.Tx(ctx, func(tx *sqlx.Tx) error { return s.audit(ctx, tx, by, "endpoint.secret_revealed", e) })
}
