package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/signing"
)

// row is an endpoint as it is stored.
type row struct {
	Endpoint
	Sealed []byte `db:"sealed"`
}

// read returns the endpoints, deleted ones aside, that meet a constant condition.
func (s *Store) read(ctx context.Context, q sqlx.QueryerContext, condition string, args ...any) ([]*Endpoint, error) {
	var rows []row
	err := sqlx.SelectContext(ctx, q, &rows, `
		SELECT org_id, id, address, description, event_types, ordered, thin, sealed, old_secret_until,
			paused_at, paused_by_kurier, resumed_at, updated_at
		FROM kurier.endpoints WHERE deleted_at IS NULL AND `+condition+` ORDER BY org_id, id DESC`, args...)
	if err != nil {
		return nil, fmt.Errorf("read endpoints: %w", err)
	}
	endpoints := make([]*Endpoint, len(rows))
	for i := range rows {
		endpoints[i] = &rows[i].Endpoint
		if err := s.unseal(endpoints[i], rows[i].Sealed); err != nil {
			return nil, err
		}
	}
	return endpoints, nil
}

func (s *Store) unseal(e *Endpoint, sealed []byte) error {
	plain, err := s.box.Open(sealed, e.sealOwner())
	if err != nil {
		return err
	}
	// The causes are left out, since they would quote the secrets.
	if json.Unmarshal(plain, &e.confidential) != nil {
		return fmt.Errorf("the secrets of %s are not JSON", e.ID)
	}
	if e.url, err = url.Parse(e.confidential.URL); err != nil {
		return fmt.Errorf("the stored URL of %s is malformed", e.ID)
	}
	e.prepareKeys()
	return nil
}

func (e *Endpoint) prepareKeys() {
	e.keys = []signing.Key{e.confidential.Secret.Key()}
	if e.confidential.OldSecret != "" {
		e.keys = append(e.keys, e.confidential.OldSecret.Key())
	}
}

func (e *Endpoint) sealOwner() string { return e.Org + "/" + e.ID.String() }

// save writes the endpoint and the audit entry of the action that changed it.
func (s *Store) save(ctx context.Context, tx *sqlx.Tx, by account.Actor, action string, e *Endpoint) error {
	e.UpdatedAt = s.db.Now()
	e.prepareKeys()
	plain, err := json.Marshal(e.confidential) //nolint:gosec // It is encrypted below.
	if err != nil {
		return fmt.Errorf("encode the secrets of %s: %w", e.ID, err)
	}
	box, err := s.box.Current(ctx, tx)
	if err != nil {
		return err
	}
	_, err = tx.NamedExecContext(ctx, `
		INSERT INTO kurier.endpoints (org_id, id, address, description, event_types, ordered, thin, sealed,
			old_secret_until, paused_at, paused_by_kurier, resumed_at, updated_at)
		VALUES (:org_id, :id, :address, :description, :event_types, :ordered, :thin, :sealed,
			:old_secret_until, :paused_at, :paused_by_kurier, :resumed_at, :updated_at)
		ON CONFLICT (org_id, id) DO UPDATE SET address = excluded.address, description = excluded.description,
			event_types = excluded.event_types, ordered = excluded.ordered, thin = excluded.thin,
			sealed = excluded.sealed, old_secret_until = excluded.old_secret_until, paused_at = excluded.paused_at,
			paused_by_kurier = excluded.paused_by_kurier, resumed_at = excluded.resumed_at, updated_at = excluded.updated_at`,
		row{Endpoint: *e, Sealed: box.Seal(plain, e.sealOwner())})
	if err != nil {
		return fmt.Errorf("save endpoint: %w", err)
	}
	return s.audit(ctx, tx, by, action, e)
}
