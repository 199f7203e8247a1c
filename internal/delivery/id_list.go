package delivery

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// ListLife is how long an address that refers to a stored list of IDs works.
	ListLife = 30 * 24 * time.Hour
	// maxInlineBytes keeps an address within what proxies and mail programs pass on.
	maxInlineBytes = 1000
)

var errListGone = problem.Field("q", "log.list_gone")

// ShortValues is [Filter.Values] for an address: it stores long lists of IDs, and names them in
// the field "list". [Store.ExpandList] reverses that.
func (s *Store) ShortValues(ctx context.Context, org string, filter Filter) (url.Values, error) {
	fields, lists := filter.Values(), url.Values{}
	for _, name := range []string{"q", "id", "event_id", "request_id"} {
		if fields.Has(name) {
			lists.Set(name, strings.Join(fields[name], " "))
		}
	}
	if len(fields.Encode()) <= maxInlineBytes || len(lists) == 0 {
		return fields, nil
	}
	encoded := lists.Encode()
	hash := sha256.Sum256([]byte(encoded))
	id := hex.EncodeToString(hash[:12])
	err := s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO kurier.id_lists (org_id, id, fields, saved_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (org_id, id) DO UPDATE SET saved_at = excluded.saved_at`, org, id, encoded, s.db.Now())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("store a list of IDs: %w", err)
	}
	maps.DeleteFunc(fields, func(name string, _ []string) bool { return lists.Has(name) })
	fields.Set("list", id)
	return fields, nil
}

// ExpandList returns the fields with the IDs that "list" names in its place, ready for
// [ParseFilter]. A list that is gone is a problem, and so never widens a filter.
func (s *Store) ExpandList(ctx context.Context, org string, fields url.Values) (url.Values, error) {
	expanded := maps.Clone(fields)
	delete(expanded, "list")
	for _, id := range Words(fields["list"]...) {
		var encoded string
		err := s.db.GetContext(ctx, &encoded, `SELECT fields FROM kurier.id_lists WHERE (org_id, id) = ($1, $2)`, org, id)
		if errors.Is(err, sql.ErrNoRows) {
			return expanded, errListGone
		}
		if err != nil {
			return expanded, fmt.Errorf("read a list of IDs: %w", err)
		}
		lists, err := url.ParseQuery(encoded)
		if err != nil {
			return expanded, fmt.Errorf("decode a list of IDs: %w", err)
		}
		for name, values := range lists {
			expanded[name] = slices.Concat(expanded[name], values)
		}
	}
	return expanded, nil
}

// PurgeLists removes the lists of IDs that were last saved more than [ListLife] ago.
func PurgeLists(ctx context.Context, db *postgres.DB) error {
	return db.Tx(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM kurier.id_lists WHERE saved_at < $1`, db.Now().Add(-ListLife)); err != nil {
			return fmt.Errorf("purge lists of IDs: %w", err)
		}
		return nil
	})
}

// Unmatched returns those of the searched words that name none of the organisation's deliveries,
// by its own ID or that of its event or request, in their order.
func (s *Store) Unmatched(ctx context.Context, org string, words []string) (unmatched []string, _ error) {
	if len(words) == 0 {
		return nil, nil
	}
	s.showHandOffs(ctx, org)
	wanted := postgres.NewArrays(3)
	for _, word := range words {
		id, _ := ParseID(word) // The zero ID matches nothing.
		wanted.Text(word).Int(int64(id.EventSeq)).Int(int64(id.Endpoint))
	}
	byEvent := func(column string) string {
		return `(SELECT true FROM (SELECT seq FROM kurier.events WHERE org_id = $4 AND ` + column + ` = w.word OFFSET 0) e,
			LATERAL (SELECT FROM kurier.deliveries WHERE (org_id, event_seq) = ($4, e.seq) OFFSET 0) d LIMIT 1)`
	}
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return tx.SelectContext(ctx, &unmatched, `
			SELECT word FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY w (word, seq, endpoint_id, place)
			WHERE coalesce(`+byEvent("request_id")+`, `+byEvent("id")+`,
				(SELECT true FROM kurier.deliveries WHERE (org_id, event_seq, endpoint_id) = ($4, w.seq, w.endpoint_id))) IS NULL
			ORDER BY place`, wanted.Args(org)...)
	})
	if err != nil {
		return nil, fmt.Errorf("find IDs without a delivery: %w", err)
	}
	return unmatched, nil
}
