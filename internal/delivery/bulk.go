package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

const bulkPrefix = "blk_"

// ErrNoBulk is the problem of a bulk retry that the organisation does not have.
var ErrNoBulk = problem.New(problem.NotFound, "delivery.no_bulk")

// BulkID names a bulk retry.
type BulkID ident.ID

// ParseBulkID reads an ID such as "blk_…", or returns [ErrNoBulk].
func ParseBulkID(text string) (BulkID, error) {
	id, ok := ident.Parse(bulkPrefix, text)
	if !ok {
		return 0, ErrNoBulk
	}
	return BulkID(id), nil
}

func (id BulkID) String() string { return ident.ID(id).Text(bulkPrefix) }

// BulkState says what Kurier still has to do for a bulk retry, beside sending.
type BulkState string

// The states of a bulk retry.
const (
	BulkQueueing   BulkState = "queueing"
	BulkQueued     BulkState = "queued"
	BulkCancelling BulkState = "cancelling"
	BulkCancelled  BulkState = "cancelled"
)

// Bulk is a bulk retry and its progress, which counts the first attempt of each delivery.
type Bulk struct {
	Org string `db:"org_id"`
	ID  BulkID `db:"id"`
	account.Actor
	State      BulkState `db:"state"`
	Queued     int       `db:"queued"`     // so far
	Superseded int       `db:"superseded"` // left out so far, or included if the selection says so
	Delivered  int       `db:"delivered"`
	Failed     int       `db:"failed"`
	Remaining  int       `db:"remaining"` // queued, and not yet attempted
}

// StartedAt returns when the bulk retry was asked for.
func (b *Bulk) StartedAt() time.Time { return ident.ID(b.ID).Time() }

// Finished reports whether the progress is final.
func (b *Bulk) Finished() bool {
	return b.Remaining == 0 && (b.State == BulkQueued || b.State == BulkCancelled)
}

// StartBulk stores a bulk retry and queues its first chunk. [Store.RunBulks] in any process
// queues the rest. Asked again for the same selection as of the same time, as by a double click,
// it returns the first one.
func (s *Store) StartBulk(ctx context.Context, by account.Actor, org string, selection Selection) (*Bulk, error) {
	now := s.db.Now()
	if err := selection.prepare(now); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(selection)
	if err != nil {
		return nil, fmt.Errorf("encode selection: %w", err)
	}
	var id BulkID
	var due []Backlog
	err = s.db.LookupTx(ctx, func(tx *sqlx.Tx) (err error) {
		if id, err = sameBulk(ctx, tx, by, org, encoded); err != nil || id != 0 {
			return err
		}
		id = BulkID(s.db.NewID())
		_, err = tx.ExecContext(ctx, `
			INSERT INTO kurier.bulk_retries (org_id, id, actor_kind, actor_name, selection, state, worked_at)
			VALUES ($1, $2, $3, $4, $5, 'queueing', $6)`, org, id, by.Kind, by.Name, string(encoded), now)
		if err != nil {
			return fmt.Errorf("store bulk retry: %w", err)
		}
		if due, err = s.queueChunk(ctx, tx, bulkJob{Bulk: Bulk{Org: org, ID: id, Actor: by}, Selection: encoded}); err != nil {
			return err
		}
		return account.Audit(ctx, tx, account.Entry{Org: org, Actor: by, Action: "delivery.bulk_started", Target: id.String(), At: now})
	})
	if err != nil {
		return nil, err
	}
	s.wakeAll(due)
	s.bulkWork.Raise()
	return s.Bulk(ctx, org, id)
}

// sameBulk returns the recent bulk retry, not cancelled, that the actor started with this selection,
// or 0. Until tx ends, it keeps anyone else who asks the same waiting.
func sameBulk(ctx context.Context, tx *sqlx.Tx, by account.Actor, org string, selection []byte) (id BulkID, _ error) {
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('kurier bulk'), hashtext($1))`, org+string(selection)); err != nil {
		return 0, fmt.Errorf("lock the selection: %w", err)
	}
	err := tx.GetContext(ctx, &id, `
		SELECT coalesce(max(id), 0) FROM (SELECT * FROM kurier.bulk_retries WHERE org_id = $1 ORDER BY id DESC LIMIT 10) recent
		WHERE (actor_kind, actor_name) = ($2, $3) AND state IN ('queueing', 'queued') AND selection = $4::jsonb`,
		org, by.Kind, by.Name, string(selection))
	if err != nil {
		return 0, fmt.Errorf("look for the same bulk retry: %w", err)
	}
	return id, nil
}

// CancelBulk stops a bulk retry. What it has queued and not yet attempted goes back to how it was.
func (s *Store) CancelBulk(ctx context.Context, by account.Actor, org string, id BulkID) error {
	bulk, err := s.Bulk(ctx, org, id)
	if err != nil || bulk.Finished() {
		return err
	}
	defer s.bulkWork.Raise()
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE kurier.bulk_retries SET state = 'cancelling' WHERE (org_id, id) = ($1, $2)`, org, id)
		if err != nil {
			return fmt.Errorf("cancel bulk retry: %w", err)
		}
		return account.Audit(ctx, tx, account.Entry{
			Org: org, Actor: by, Action: "delivery.bulk_cancelled", Target: id.String(), At: s.db.Now(),
		})
	})
}

// Bulk returns one bulk retry.
func (s *Store) Bulk(ctx context.Context, org string, id BulkID) (*Bulk, error) {
	found, err := s.readBulks(ctx, `id = $2`, org, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNoBulk
	}
	return &found[0], nil
}

// RecentBulks returns the organisation's latest bulk retries, newest first.
func (s *Store) RecentBulks(ctx context.Context, org string, limit int) ([]Bulk, error) {
	return s.readBulks(ctx, `true ORDER BY id DESC LIMIT $2`, org, limit)
}

// BulkSelection returns what a bulk retry was asked to send.
func (s *Store) BulkSelection(ctx context.Context, bulk *Bulk) (Selection, error) {
	job := bulkJob{Bulk: *bulk}
	err := s.db.GetContext(ctx, &job.Selection, `SELECT selection FROM kurier.bulk_retries WHERE (org_id, id) = ($1, $2)`, bulk.Org, bulk.ID)
	if err != nil {
		return Selection{}, fmt.Errorf("read the selection of %s: %w", bulk.ID, err)
	}
	return job.selection()
}

func (s *Store) readBulks(ctx context.Context, condition string, args ...any) (found []Bulk, _ error) {
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return tx.SelectContext(ctx, &found, `
			SELECT org_id, id, actor_kind, actor_name, state, queued, superseded, delivered, failed,
				CASE WHEN queued = delivered + failed THEN 0
					ELSE (SELECT count(*) FROM kurier.queue WHERE (org_id, bulk_id) = (b.org_id, b.id)) END AS remaining
			FROM kurier.bulk_retries b WHERE org_id = $1 AND `+condition, args...)
	})
	if err != nil {
		return nil, fmt.Errorf("read bulk retries: %w", err)
	}
	return found, nil
}

// bulkTally counts a batch's first attempts for each bulk retry.
type bulkTally map[Bulk]struct{ delivered, failed int }

func (t bulkTally) add(org string, id BulkID, delivered bool) {
	if id == 0 {
		return
	}
	bulk := Bulk{Org: org, ID: id}
	counts := t[bulk]
	if delivered {
		counts.delivered++
	} else {
		counts.failed++
	}
	t[bulk] = counts
}

func (t bulkTally) store(ctx context.Context, tx *sqlx.Tx) error {
	// All processes lock the rows in one order, so that they cannot deadlock.
	for _, bulk := range slices.SortedFunc(maps.Keys(t), func(a, b Bulk) int { return cmp.Compare(a.ID, b.ID) }) {
		_, err := tx.ExecContext(ctx, `
			UPDATE kurier.bulk_retries SET delivered = delivered + $3, failed = failed + $4 WHERE (org_id, id) = ($1, $2)`,
			bulk.Org, bulk.ID, t[bulk].delivered, t[bulk].failed)
		if err != nil {
			return fmt.Errorf("count the progress of %s: %w", bulk.ID, err)
		}
	}
	return nil
}
