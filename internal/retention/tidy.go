package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/mail"
)

// AuditLife is the least time that audit entries stay: long enough for a yearly review to see all of its year.
const AuditLife = 2 * 365 * 24 * time.Hour

// Each of these removes up to $1 rows from before $2.
const (
	oldAudit = `DELETE FROM kurier.audit_log WHERE id = ANY(ARRAY(SELECT id FROM kurier.audit_log ORDER BY id LIMIT $1)) AND at < $2`

	oldRefusals = `
		DELETE FROM kurier.intake WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM kurier.intake WHERE refused_at < $2 ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED))`

	oldBulks = `
		DELETE FROM kurier.bulk_retries WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM kurier.bulk_retries b WHERE worked_at < $2 AND state IN ('queued', 'cancelled')
				AND (SELECT true FROM kurier.queue WHERE (org_id, bulk_id) = (b.org_id, b.id) LIMIT 1) IS NULL
			LIMIT $1 FOR UPDATE SKIP LOCKED))`

	ofRemovedEndpoint = ` t USING removed r WHERE (t.org_id, t.endpoint_id) = (r.org_id, r.id)`
	// The collation and the statuses lead to the index deliveries_by_outcome.
	deletedEndpoints = `
		WITH removed AS (DELETE FROM kurier.endpoints WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM kurier.endpoints p WHERE deleted_at < $2
				AND (SELECT true FROM kurier.deliveries WHERE org_id = p.org_id COLLATE "POSIX" AND endpoint_id = p.id
					AND status IN ('pending', 'failed', 'delivered', 'exhausted', 'cancelled') LIMIT 1) IS NULL
				AND NOT EXISTS (SELECT FROM kurier.alert_exhaustions WHERE (org_id, endpoint_id) = (p.org_id, p.id))
			LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING org_id, id),
		states AS (DELETE FROM kurier.health_states` + ofRemovedEndpoint + `),
		rollups AS (DELETE FROM kurier.health_rollups` + ofRemovedEndpoint + `),
		warnings AS (DELETE FROM kurier.alert_warnings` + ofRemovedEndpoint + `),
		choices AS (DELETE FROM kurier.alert_choices` + ofRemovedEndpoint + `)
		SELECT FROM removed`
)

// Tidy removes the old records that belong to no event. One kind's failure does not stop the others.
func (s *Store) Tidy(ctx context.Context) error {
	now := s.db.Now()
	cutoff := now.Add(-s.keep)
	return errors.Join(
		mail.Purge(ctx, s.db, cutoff),
		account.Purge(ctx, s.db),
		delivery.PurgeLists(ctx, s.db),
		s.removeAll(ctx, "audit entries", oldAudit, now.Add(-max(s.keep, AuditLife))),
		s.removeAll(ctx, "refused SQL calls", oldRefusals, cutoff),
		s.removeAll(ctx, "bulk retries", oldBulks, cutoff),
		s.removeAll(ctx, "deleted endpoints", deletedEndpoints, cutoff),
	)
}

func (s *Store) removeAll(ctx context.Context, what, statement string, before time.Time) error {
	if err := s.db.DeleteInChunks(ctx, statement, before); err != nil {
		return fmt.Errorf("remove old %s: %w", what, err)
	}
	return nil
}
