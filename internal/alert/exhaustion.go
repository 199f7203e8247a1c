package alert

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
)

const (
	longestWindow = 6 * time.Hour
	maxInBody     = 50
	maxAttached   = 10_000
	// With no window, an organisation gets singlesChunk mails before the others have their turn.
	singlesChunk = 100
	orgsPerRound = 200
	dropChunk    = 10_000
)

// window is the time after an exhaustion mail in which further exhaustions gather.
type window struct {
	EndsAt time.Time     `db:"ends_at"`
	Length time.Duration `db:"length_ns"`
}

// exhaustions is what one mail reports.
type exhaustions struct {
	first []failure // at most maxAttached, oldest first
	count int
}

// MailExhaustions mails the exhausted deliveries of every organisation that has no window open.
// One organisation's trouble does not stop the others.
func (s *Store) MailExhaustions(ctx context.Context) error {
	for {
		orgs, err := s.dueOrgs(ctx)
		mailed := false
		for _, org := range orgs {
			err = errors.Join(err, s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
				count, err := s.mailExhaustionsOf(ctx, tx, org)
				mailed = mailed || count > 0
				return err
			}))
		}
		if err != nil || !mailed {
			return err
		}
	}
}

// dueOrgs steps from one due time and organisation to the next, so a million rows cost what one does.
func (s *Store) dueOrgs(ctx context.Context) (orgs []string, _ error) {
	until := s.db.Now()
	if s.window == 0 {
		until = until.AddDate(1, 0, 0) // A window that an earlier setting opened no longer holds.
	}
	err := s.db.SelectContext(ctx, &orgs, `
		WITH RECURSIVE due AS (
			(SELECT due_at, org_id FROM kurier.alert_exhaustions WHERE due_at <= $1 ORDER BY due_at, org_id LIMIT 1)
			UNION ALL
			SELECT next.* FROM due, LATERAL (SELECT due_at, org_id FROM kurier.alert_exhaustions
				WHERE (due_at, org_id) > (due.due_at, due.org_id) AND due_at <= $1 ORDER BY due_at, org_id LIMIT 1) next)
		SELECT org_id FROM due LIMIT $2`, until, orgsPerRound)
	if err != nil {
		return nil, fmt.Errorf("look for exhausted deliveries: %w", err)
	}
	return orgs, nil
}

func (s *Store) mailExhaustionsOf(ctx context.Context, tx *sqlx.Tx, org string) (count int, _ error) {
	last, err := lockWindow(ctx, tx, org)
	if errors.Is(err, sql.ErrNoRows) { // Another process is at it.
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("lock mail window: %w", err)
	}
	to, err := audienceOf(ctx, tx, org)
	if err != nil {
		return 0, err
	}
	switch {
	case s.window == 0:
		return s.mailEach(ctx, tx, org, to)
	case s.db.Now().Before(last.EndsAt): // The rows were written while the window was being opened.
		_, err := tx.ExecContext(ctx, `UPDATE kurier.alert_exhaustions SET due_at = $2 WHERE org_id = $1 AND due_at < $2`, org, last.EndsAt)
		return 0, err
	default:
		return s.mailTogether(ctx, tx, org, to, last)
	}
}

func lockWindow(ctx context.Context, tx *sqlx.Tx, org string) (last window, _ error) {
	_, err := tx.ExecContext(ctx, `INSERT INTO kurier.alert_windows (org_id) VALUES ($1) ON CONFLICT DO NOTHING`, org)
	if err == nil {
		err = tx.GetContext(ctx, &last, `SELECT ends_at, length_ns FROM kurier.alert_windows WHERE org_id = $1 FOR UPDATE SKIP LOCKED`, org)
	}
	return last, err
}

func (s *Store) mailEach(ctx context.Context, tx *sqlx.Tx, org string, to audience) (int, error) {
	taken, err := takeExhaustions(ctx, tx, org, singlesChunk)
	for i := 0; err == nil && i < len(taken); i++ {
		one := exhaustions{first: taken[i : i+1], count: 1}
		err = s.send(ctx, tx, to, KindExhausted, func(w writer) mail.Content { return w.exhausted(KindExhausted, one, 0) })
	}
	return len(taken), err
}

// mailTogether names all that has gathered in one mail, and opens the next window: twice as long
// if exhaustions went on in the last one, and as long as the setting if it passed quietly.
func (s *Store) mailTogether(ctx context.Context, tx *sqlx.Tx, org string, to audience, last window) (int, error) {
	first, err := takeExhaustions(ctx, tx, org, maxAttached)
	if err != nil || len(first) == 0 {
		return 0, err
	}
	all := exhaustions{first: first, count: len(first)}
	if len(first) == maxAttached {
		rest, err := dropExhaustions(ctx, tx, org)
		if err != nil {
			return 0, err
		}
		all.count += rest
	}
	kind, length := KindExhausted, s.window
	if first[0].EndedAt.Before(last.EndsAt) {
		kind, length = KindDigest, max(s.window, min(2*last.Length, longestWindow))
	}
	_, err = tx.ExecContext(ctx, `UPDATE kurier.alert_windows SET ends_at = $2, length_ns = $3 WHERE org_id = $1`,
		org, s.db.Now().Add(length), length)
	if err != nil {
		return 0, fmt.Errorf("open mail window: %w", err)
	}
	return all.count, s.send(ctx, tx, to, kind, func(w writer) mail.Content { return w.exhausted(kind, all, length) })
}

// takeExhaustions removes and returns the organisation's oldest rows.
func takeExhaustions(ctx context.Context, tx *sqlx.Tx, org string, limit int) (taken []failure, _ error) {
	err := tx.SelectContext(ctx, &taken, `
		WITH taken AS (DELETE FROM kurier.alert_exhaustions WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM kurier.alert_exhaustions WHERE org_id = $1 ORDER BY id LIMIT $2)) RETURNING *)
		SELECT `+failureColumns+`,
			coalesce((SELECT address FROM kurier.endpoints p WHERE (p.org_id, p.id) = (f.org_id, f.endpoint_id)), '') AS address
		FROM taken f ORDER BY f.id`, org, limit)
	if err != nil {
		return nil, fmt.Errorf("take exhausted deliveries: %w", err)
	}
	return taken, nil
}

// dropExhaustions removes and counts the organisation's other rows, in statements short enough
// that the connection is not taken for dead.
func dropExhaustions(ctx context.Context, tx *sqlx.Tx, org string) (total int, _ error) {
	for after, count := int64(0), dropChunk; count == dropChunk; total += count {
		err := tx.QueryRowContext(ctx, `
			WITH dropped AS (DELETE FROM kurier.alert_exhaustions WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM kurier.alert_exhaustions WHERE org_id = $1 AND id > $2 ORDER BY id LIMIT $3)) RETURNING id)
			SELECT count(*), coalesce(max(id), 0) FROM dropped`, org, after, dropChunk).Scan(&count, &after)
		if err != nil {
			return 0, fmt.Errorf("count exhausted deliveries: %w", err)
		}
	}
	return total, nil
}
