package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/signing"
)

// settings are the columns that [Store.save] writes, beside the key.
const settings = `address, description, event_types, ordered, dropping_order, thin, filter, rate_limit, concurrency_limit,
	catch_up, sealed, old_secret_until, paused_at, paused_until, paused_by_kurier, resumed_at, updated_at`

var eachColumn = regexp.MustCompile(`\w+`)

// row is an endpoint as it is stored.
type row struct {
	Endpoint
	Sealed []byte `db:"sealed"`
}

// read returns the endpoints, deleted ones aside, that meet a constant condition.
func (s *Store) read(ctx context.Context, q sqlx.QueryerContext, condition string, args ...any) ([]*Endpoint, error) {
	var rows []row
	err := sqlx.SelectContext(ctx, q, &rows, `
		SELECT org_id, id, `+settings+`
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
	e.prepareFilter()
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
	e.prepareFilter()
	plain, err := json.Marshal(e.confidential) //nolint:gosec // It is encrypted below.
	if err != nil {
		return fmt.Errorf("encode the secrets of %s: %w", e.ID, err)
	}
	box, err := s.box.Current(ctx, tx)
	if err != nil {
		return err
	}
	_, err = tx.NamedExecContext(ctx, `
		INSERT INTO kurier.endpoints (org_id, id, `+settings+`) VALUES (:org_id, :id, `+eachColumn.ReplaceAllString(settings, ":$0")+`)
		ON CONFLICT (org_id, id) DO UPDATE SET `+eachColumn.ReplaceAllString(settings, "$0 = excluded.$0"),
		row{Endpoint: *e, Sealed: box.Seal(plain, e.sealOwner())})
	if err != nil {
		return fmt.Errorf("save endpoint: %w", err)
	}
	return s.audit(ctx, tx, by, action, e)
}
