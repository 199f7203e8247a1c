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
	"github.com/kurier/kurier/internal/batch"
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
	update    Update
	seq       ident.ID // this and eventID: of the announcement, if they were chosen beforehand
	eventID   string
	givenUpAt time.Time // when its caller is told that it failed; zero if nobody waits
	saved     Saved
	refusal   error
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
	call := &putCall{update: update, givenUpAt: time.Now().Add(batch.Patience)}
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
		r := &lockedRequest{Request: Request{Org: u.Org, ID: u.ID}}
		if requests[requestKey{u.Org, u.ID}] == nil {
			r.onlyNewStatus = u.Status
		}
		requests[requestKey{u.Org, u.ID}] = r
	}
	// Locks taken in one order cannot deadlock.
	sorted := slices.SortedFunc(maps.Values(requests), func(a, b *lockedRequest) int {
		return cmp.Or(cmp.Compare(a.Org, b.Org), cmp.Compare(a.ID, b.ID))
	})
	if err := lockRequests(ctx, tx, sorted, lockWait); err != nil {
		return nil, err
	}
	for _, call := range calls {
		// Its caller may have gone on to a newer status by now, which this one must not undo.
		if !call.givenUpAt.IsZero() && time.Now().After(call.givenUpAt) {
			return nil, batch.ErrTooSlow
		}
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
	// onlyNewStatus is set if the batch has one update of the request. Unless the status stays, the
	// stored decision and metadata are not compared, and so are not read.
	onlyNewStatus string
}

func lockRequests(ctx context.Context, tx *sqlx.Tx, requests []*lockedRequest, lockWait time.Duration) error {
	keys := postgres.NewArrays(3)
	for _, r := range requests {
		keys.Text(r.Org).Text(r.ID).Text(r.onlyNewStatus)
	}
	var found []struct {
		Request
		N int `db:"n"`
	}
	err := tx.SelectContext(ctx, &found, `
		SELECT k.n, r.org_id, r.id, status, version, occurred_at, created_at, updated_at, event_seq,
			CASE WHEN k.new_status IN ('', status) THEN decision END AS decision,
			CASE WHEN k.new_status IN ('', status) THEN metadata END AS metadata
		FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY k (org_id, id, new_status, n),
		LATERAL (SELECT `+columns+` FROM kurier.requests WHERE (org_id, id) = (k.org_id, k.id) FOR UPDATE) r
		WHERE (SELECT set_config('lock_timeout', $4, true)) IS NOT NULL`, keys.Args(lockWait.Milliseconds())...)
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
	created, changed, unchanged := postgres.NewArrays(10), postgres.NewArrays(10), postgres.NewArrays(10)
	for _, r := range requests {
		rows := unchanged
		if !r.existed {
			rows = created
		} else if r.changed {
			rows = changed
		}
		rows.Text(r.Org).Text(r.ID).Text(string(r.Status)).Int(r.Version).Bytes(r.Decision).Bytes(r.Metadata).
			Time(r.OccurredAt).Time(r.CreatedAt).Time(r.UpdatedAt).Int(int64(r.EventSeq))
	}
	const position = `(SELECT kurier.write_position())`
	const given = ` FROM (SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::bigint[]),
		unnest($5::bytea[]), unnest($6::bytea[]), unnest($7::timestamptz[]), unnest($8::timestamptz[]),
		unnest($9::timestamptz[]), unnest($10::bigint[])) s (` + columns + `)`
	byKey := ` WHERE ` + postgres.JoinByKey("r", "s", "id")
	err := postgres.ExecEach(ctx, tx,
		created.For(`INSERT INTO kurier.requests (`+columns+`, position) SELECT *, `+position+given),
		changed.For(`UPDATE kurier.requests r SET status = s.status, version = s.version, decision = s.decision, metadata = s.metadata,
			occurred_at = s.occurred_at, updated_at = s.updated_at, event_seq = s.event_seq, position = `+position+given+byKey),
		unchanged.For(`UPDATE kurier.requests r SET occurred_at = s.occurred_at`+given+byKey))
	if err != nil {
		return fmt.Errorf("save requests: %w", err)
	}
	return nil
}
