package kyc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

// Saved is the outcome of a [Store.Put].
type Saved struct {
	Request
	Created bool
	EventID string // empty if nothing changed
}

type putCall struct {
	update  Update
	seq     ident.ID // this and eventID: of the announcement, if they were chosen beforehand
	eventID string
	saved   Saved
	refusal error
}

type requestKey struct{ org, id string }

// Put replaces a request and publishes the change, in one transaction.
func (s *Store) Put(ctx context.Context, update Update) (Saved, error) {
	if !ident.Valid(update.Org) {
		return Saved{}, account.ErrNoOrg
	}
	update, err := update.clean()
	if err != nil {
		return Saved{}, err
	}
	call := &putCall{update: update}
	// The content is stored twice: in the request and in its event.
	if err := s.group.Do(ctx, call, 2*(len(update.Decision)+len(update.Metadata))+512); err != nil {
		return Saved{}, err
	}
	return call.saved, call.refusal
}

func (s *Store) writeCalls(ctx context.Context, calls []*putCall, lockWait time.Duration) error {
	orgs := make([]string, len(calls))
	for i, call := range calls {
		orgs[i] = call.update.Org
	}
	return s.events.PublishIn(ctx, orgs, lockWait, func(tx *sqlx.Tx) ([]*event.Pending, error) {
		return s.applyAll(ctx, tx, calls, lockWait)
	})
}

// applyAll stores the updates in the order given, and returns their events.
func (s *Store) applyAll(ctx context.Context, tx *sqlx.Tx, calls []*putCall, lockWait time.Duration) (events []*event.Pending, _ error) {
	requests := make(map[requestKey]*lockedRequest, len(calls))
	for _, call := range calls {
		u := call.update
		requests[requestKey{u.Org, u.ID}] = &lockedRequest{Request: Request{Org: u.Org, ID: u.ID}}
	}
	// Locks taken in one order cannot deadlock.
	sorted := slices.SortedFunc(maps.Values(requests), func(a, b *lockedRequest) int {
		return cmp.Or(cmp.Compare(a.Org, b.Org), cmp.Compare(a.ID, b.ID))
	})
	if err := lockRequests(ctx, tx, sorted, lockWait); err != nil {
		return nil, err
	}
	for _, call := range calls {
		r := requests[requestKey{call.update.Org, call.update.ID}]
		announcement, refusal := r.apply(call.update, cmp.Or(call.seq, s.db.NewID()))
		call.saved, call.refusal = Saved{Request: r.Request}, refusal
		if announcement != nil {
			announcement.ID = cmp.Or(call.eventID, announcement.ID)
			events, r.changed = append(events, announcement), true
			call.saved.Created, call.saved.EventID = r.Version == 1, announcement.ID
		}
	}
	return events, saveRequests(ctx, tx, sorted)
}

type lockedRequest struct {
	Request
	existed, changed bool
}

func lockRequests(ctx context.Context, tx *sqlx.Tx, requests []*lockedRequest, lockWait time.Duration) error {
	keys := postgres.NewArrays(2)
	for _, r := range requests {
		keys.Text(r.Org).Text(r.ID)
	}
	var found []struct {
		Request
		N int `db:"n"`
	}
	err := tx.SelectContext(ctx, &found, `
		SELECT k.n, r.* FROM unnest($1::text[], $2::text[]) WITH ORDINALITY k (org_id, id, n),
		LATERAL (SELECT `+columns+` FROM kurier.requests WHERE (org_id, id) = (k.org_id, k.id) FOR UPDATE) r
		WHERE (SELECT set_config('lock_timeout', $3, true)) IS NOT NULL`, keys.Args(lockWait.Milliseconds())...)
	if err != nil {
		return fmt.Errorf("lock requests: %w", err)
	}
	for _, row := range found {
		*requests[row.N-1] = lockedRequest{Request: row.Request, existed: true}
	}
	return nil
}

// saveRequests fails with a unique violation if another process has just made one of the new
// requests, and the batch is then run again. It writes unchanged requests too, since an answer of
// "no change" must also wait for a synchronous replica.
func saveRequests(ctx context.Context, tx *sqlx.Tx, requests []*lockedRequest) error {
	rows := postgres.NewArrays(12)
	for _, r := range requests {
		rows.Text(r.Org).Text(r.ID).Text(string(r.Status)).Int(r.Version).Bytes(r.Decision).Bytes(r.Metadata).
			Time(r.OccurredAt).Time(r.CreatedAt).Time(r.UpdatedAt).Int(int64(r.EventSeq)).Bool(r.existed).Bool(r.changed)
	}
	_, err := tx.ExecContext(ctx, `
		WITH saved AS MATERIALIZED (
			SELECT *, (SELECT kurier.write_position()) AS position
			FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::bytea[], $6::bytea[],
				$7::timestamptz[], $8::timestamptz[], $9::timestamptz[], $10::bigint[], $11::boolean[], $12::boolean[])
				s (`+columns+`, existed, changed)),
		created AS (
			INSERT INTO kurier.requests (`+columns+`, position) SELECT `+columns+`, position FROM saved WHERE NOT existed)
		UPDATE kurier.requests r SET status = s.status, version = s.version, decision = s.decision, metadata = s.metadata,
			occurred_at = s.occurred_at, updated_at = s.updated_at, event_seq = s.event_seq,
			position = CASE WHEN s.changed THEN s.position ELSE r.position END
		FROM saved s WHERE `+postgres.JoinByKey("r", "s", "id")+` AND s.existed`, rows.Args()...)
	if err != nil {
		return fmt.Errorf("save requests: %w", err)
	}
	return nil
}
