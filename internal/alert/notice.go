package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/operational"
	"github.com/kurier/kurier/internal/postgres"
)

// noticeQuiet is how long a condition must have been away before it is told again.
const noticeQuiet = time.Hour

// watcher is an owner who chose further emails about an endpoint that has new results.
type watcher struct {
	Choices
	Index       int        `db:"index"` // of the endpoint's update
	Email       string     `db:"email"`
	Address     string     `db:"address"`
	SlowSeenAt  *time.Time `db:"slow_seen_at"`
	ErrorSeenAt *time.Time `db:"error_seen_at"`
}

// Notice reports outages to the platform, and sends the emails that owners opted into. It is
// [health.Store.Watch], so each is stored with the results that cause it, under the endpoint's lock.
func (s *Store) Notice(ctx context.Context, tx *sqlx.Tx, updates []*health.Update) error {
	if err := reportTurns(ctx, tx, updates); err != nil {
		return err
	}
	watchers, err := findWatchers(ctx, tx, updates)
	if err != nil {
		return err
	}
	seen := postgres.NewArrays(5)
	for _, w := range watchers {
		u, before := updates[w.Index], *w
		for _, notice := range []func(context.Context, *sqlx.Tx, *watcher, *health.Update) error{s.noticeErrors, s.noticeSlow, s.noticeRecovery} {
			if err := notice(ctx, tx, w, u); err != nil {
				return err
			}
		}
		if *w != before {
			seen.Text(u.Org).Int(int64(u.Endpoint)).Text(w.Email).Time(orZero(w.SlowSeenAt)).Time(orZero(w.ErrorSeenAt))
		}
	}
	if seen.Rows() == 0 {
		return nil
	}
	_, err = tx.ExecContext(ctx, `
		UPDATE kurier.alert_choices c SET slow_seen_at = s.slow, error_seen_at = s.error
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::timestamptz[], $5::timestamptz[]) s (org_id, id, email, slow, error)
		WHERE (c.org_id, c.endpoint_id, c.email) = (s.org_id, s.id, s.email)`, seen.Args()...)
	if err != nil {
		return fmt.Errorf("save what owners were told: %w", err)
	}
	return nil
}

func reportTurns(ctx context.Context, tx *sqlx.Tx, updates []*health.Update) error {
	var reports []operational.Report
	for _, u := range updates {
		if u.Turn != nil {
			reports = append(reports, operational.Turned(u.Ref, u.State, *u.Turn))
		}
	}
	return operational.Publish(ctx, tx, reports...)
}

func findWatchers(ctx context.Context, tx *sqlx.Tx, updates []*health.Update) (watchers []*watcher, _ error) {
	refs := make([]endpoint.Ref, len(updates))
	for i, u := range updates {
		refs[i] = u.Ref
	}
	err := tx.SelectContext(ctx, &watchers, `
		SELECT k.n - 1 AS index, c.email, c.slow, c.errors, c.recovery, c.slow_seen_at, c.error_seen_at, p.address
		FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY k (org_id, id, n),
		LATERAL (SELECT * FROM kurier.alert_choices
			WHERE (org_id, endpoint_id) = (k.org_id, k.id) AND (slow OR errors OR recovery) OFFSET 0) c,
		LATERAL (SELECT address FROM kurier.endpoints WHERE (org_id, id) = (c.org_id, c.endpoint_id) AND deleted_at IS NULL OFFSET 0) p`,
		endpoint.RefArrays(refs).Args()...)
	if err != nil {
		return nil, fmt.Errorf("read alert choices: %w", err)
	}
	return watchers, nil
}

// noticeErrors takes errors to have ended only once a success followed them. Silence alone may be
// a wait between retries.
func (s *Store) noticeErrors(ctx context.Context, tx *sqlx.Tx, w *watcher, u *health.Update) error {
	last := orZero(w.ErrorSeenAt)
	if !w.Errors || !u.HTTPError.At.After(last) {
		return nil
	}
	w.ErrorSeenAt = &u.HTTPError.At
	if !last.IsZero() && (u.HTTPError.At.Sub(last) < noticeQuiet || u.LastSuccessAt.Before(last)) {
		return nil
	}
	return s.sendTo(ctx, tx, w, u, KindErrors, func(wr writer) mail.Content { return wr.httpErrors(w.Address, u) })
}

// noticeSlow looks at the median when a slow answer may have raised it. Once it has told, it looks
// only every noticeQuiet, so that a median which hovers at the limit is told once.
func (s *Store) noticeSlow(ctx context.Context, tx *sqlx.Tx, w *watcher, u *health.Update) error {
	now, told := s.db.Now(), w.SlowSeenAt != nil
	if !w.Slow || !told && !u.SawSlow || told && now.Sub(*w.SlowSeenAt) < noticeQuiet {
		return nil
	}
	totals, err := health.Totals(ctx, tx, []endpoint.Ref{u.Ref}, health.Hour, now)
	if err != nil {
		return err
	}
	hour := totals[0]
	switch {
	case hour.Median() == 0: // Without answers, nothing is known of their speed.
	case !hour.Slow():
		w.SlowSeenAt = nil
	case told:
		w.SlowSeenAt = &now
	default:
		w.SlowSeenAt = &now
		return s.sendTo(ctx, tx, w, u, KindSlow, func(wr writer) mail.Content { return wr.slow(w.Address, u, hour) })
	}
	return nil
}

func (s *Store) noticeRecovery(ctx context.Context, tx *sqlx.Tx, w *watcher, u *health.Update) error {
	if !w.Recovery || u.OutageSince.IsZero() {
		return nil
	}
	return s.sendTo(ctx, tx, w, u, KindRecovered, func(wr writer) mail.Content { return wr.recovered(w.Address, u) })
}

// sendTo mails a watcher who is still an owner.
func (s *Store) sendTo(ctx context.Context, tx *sqlx.Tx, w *watcher, u *health.Update, kind string, write func(writer) mail.Content) error {
	to, err := audienceOf(ctx, tx, u.Org)
	if err != nil {
		return err
	}
	to.owners = slices.DeleteFunc(to.owners, func(owner account.Recipient) bool { return owner.Email != w.Email })
	return s.send(ctx, tx, to, kind, write)
}

func orZero(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}
