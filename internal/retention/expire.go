package retention

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

// Each organisation's events are walked once, oldest first, from a stored mark. Those that must stay
// go on a list, which is looked through now and then. So no batch reads the kept events again, or
// the index entries of removed ones.

const (
	revisitEvery = 24 * time.Hour
	// commitMargin keeps a mark behind any event that has its time and is not yet committed.
	commitMargin = 5 * time.Minute
)

// walk is how far one pass has come through an organisation's events.
type walk struct {
	Org  string   `db:"id"`
	Next ident.ID `db:"next_seq"`
}

// Expire removes the events that are older than the retention time and finished, with their
// deliveries, attempts and manual retries.
func (s *Store) Expire(ctx context.Context) error {
	now := s.db.Now()
	var failures []error // One organisation's trouble holds up no other.
	if err := s.revisit(ctx, now); err != nil {
		failures = append(failures, fmt.Errorf("look at kept events again: %w", err))
	}
	cutoff := now.Add(-s.keep)
	var walks []walk
	err := s.db.SelectContext(ctx, &walks, `
		SELECT o.id, coalesce(m.next_seq, 0) AS next_seq FROM kurier.orgs o LEFT JOIN kurier.retention_marks m ON m.org_id = o.id
		WHERE o.created_at < $1 AND o.deleted_at IS NULL AND coalesce(m.next_seq, 0) < $2`, cutoff, ident.Floor(cutoff))
	if err != nil {
		return fmt.Errorf("find organisations with old events: %w", err)
	}
	for ; len(walks) > 0 && ctx.Err() == nil; walks = walks[1:] { // Organisations take turns.
		var next walk
		err := s.db.ChoreTx(ctx, func(tx *sqlx.Tx) (err error) {
			next, err = s.advance(ctx, tx, walks[0], now)
			return err
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("remove old events of %s: %w", walks[0].Org, err))
		} else if next.Next < ident.Floor(cutoff) {
			walks = append(walks, next)
		}
	}
	return errors.Join(failures...)
}

// advance deals with a walk's next batch. It ends the walk if another process is at it.
func (s *Store) advance(ctx context.Context, tx *sqlx.Tx, from walk, now time.Time) (walk, error) {
	to := walk{Org: from.Org, Next: math.MaxInt64}
	var seqs pq.Int64Array
	if mine, err := takeTurn(ctx, tx, from.Org); err != nil || !mine {
		return to, err
	}
	// The event after the last old one says when the organisation is next worth a look.
	err := tx.GetContext(ctx, &seqs, `
		WITH old AS (
			SELECT seq FROM kurier.events WHERE org_id = $1 AND seq < $3
				AND seq >= greatest($2, (SELECT next_seq FROM kurier.retention_marks WHERE org_id = $1)) ORDER BY seq LIMIT $4)
		SELECT ARRAY(SELECT seq FROM old ORDER BY seq) || coalesce((SELECT seq FROM kurier.events
			WHERE org_id = $1 AND seq >= coalesce((SELECT max(seq) + 1 FROM old), $3) ORDER BY seq LIMIT 1), $5)`,
		from.Org, from.Next, ident.Floor(now.Add(-s.keep)), postgres.ChunkRows, to.Next)
	if err != nil {
		return to, err
	}
	seqs, to.Next = seqs[:len(seqs)-1], ident.ID(seqs[len(seqs)-1])
	if err := s.removeOrKeep(ctx, tx, from.Org, seqs, now); err != nil {
		return to, err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO kurier.retention_marks (org_id, next_seq) VALUES ($1, $2) ON CONFLICT (org_id) DO UPDATE SET next_seq = $2`,
		from.Org, min(to.Next, ident.Floor(now.Add(-commitMargin))))
	return to, err
}

// takeTurn reports whether the organisation exists, and no other process is removing its events.
func takeTurn(ctx context.Context, tx *sqlx.Tx, org string) (mine bool, _ error) {
	// A removal that a crash of the database forgets is made again, so the commit need not wait.
	err := tx.GetContext(ctx, &mine, `
		SELECT EXISTS (SELECT FROM kurier.orgs WHERE id = $1 AND deleted_at IS NULL)
			AND pg_try_advisory_xact_lock(hashtext('kurier retention'), hashtext($1))
		FROM set_config('synchronous_commit', 'off', true)`, org)
	return mine, err
}

// revisit goes through the kept events that have not been looked at for a while.
func (s *Store) revisit(ctx context.Context, now time.Time) error {
	var after struct {
		At  time.Time
		Org string
		Seq int64
	}
	for {
		var batches []struct {
			At   time.Time     `db:"looked_at"`
			Org  string        `db:"org_id"`
			Seqs pq.Int64Array `db:"seqs"`
		}
		err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
			return tx.SelectContext(ctx, &batches, `
				SELECT looked_at, org_id, array_agg(event_seq ORDER BY event_seq) AS seqs FROM (
					SELECT * FROM kurier.retention_kept WHERE (looked_at, org_id, event_seq) > ($1, $2, $3)
						AND looked_at > 'epoch' AND looked_at < $4
					ORDER BY looked_at, org_id, event_seq LIMIT $5) due
				GROUP BY looked_at, org_id ORDER BY looked_at, org_id`,
				after.At, after.Org, after.Seq, now.Add(-min(s.keep, revisitEvery)), postgres.ChunkRows)
		})
		if err != nil || len(batches) == 0 {
			return err
		}
		for _, due := range batches {
			err := s.db.ChoreTx(ctx, func(tx *sqlx.Tx) error {
				if mine, err := takeTurn(ctx, tx, due.Org); err != nil || !mine {
					return err
				}
				return s.removeOrKeep(ctx, tx, due.Org, due.Seqs, now)
			})
			if err != nil {
				return err
			}
			after.At, after.Org, after.Seq = due.At, due.Org, due.Seqs[len(due.Seqs)-1]
		}
	}
}
