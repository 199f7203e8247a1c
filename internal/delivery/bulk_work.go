package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/periodic"
)

// bulkJob is a locked bulk retry with work left.
type bulkJob struct {
	Bulk
	Selection []byte `db:"selection"`
	After     ID     `db:"after"`
}

func (job bulkJob) selection() (selection Selection, _ error) {
	if err := json.Unmarshal(job.Selection, &selection); err != nil {
		return selection, fmt.Errorf("decode the selection of %s: %w", job.ID, err)
	}
	return selection, nil
}

// RunBulks works on the bulk retries of all processes until ctx ends.
func (s *Store) RunBulks(ctx context.Context) {
	periodic.Run(ctx, "bulk retries", time.Second, s.bulkWork, func(ctx context.Context) error {
		for {
			if worked, err := s.WorkOnBulks(ctx); err != nil || !worked {
				return err
			}
		}
	})
}

// WorkOnBulks does one chunk for the bulk retry that has waited longest, if any has work left.
func (s *Store) WorkOnBulks(ctx context.Context) (worked bool, _ error) {
	const withWork = `kurier.bulk_retries WHERE state IN ('queueing', 'cancelling')`
	if err := s.db.GetContext(ctx, &worked, `SELECT EXISTS (SELECT FROM `+withWork+`)`); err != nil || !worked {
		return false, err
	}
	var due []Backlog
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		// The job's own row is locked last, as in Record, and so an advisory lock keeps it to one worker.
		var jobs []Bulk
		err := tx.SelectContext(ctx, &jobs, `
			SELECT org_id, id FROM (SELECT org_id, id FROM `+withWork+` ORDER BY worked_at OFFSET 0) waiting
			WHERE pg_try_advisory_xact_lock(id) LIMIT 1`)
		if worked = len(jobs) > 0; err != nil || !worked {
			return err
		}
		var job bulkJob
		err = tx.GetContext(ctx, &job, `
			SELECT org_id, id, actor_kind, actor_name, state, selection,
				after_seq AS "after.event_seq", after_endpoint AS "after.endpoint_id"
			FROM kurier.bulk_retries WHERE (org_id, id) = ($1, $2)`, jobs[0].Org, jobs[0].ID)
		switch {
		case err != nil:
		case job.State == BulkQueueing:
			due, err = s.queueChunk(ctx, tx, job)
		case job.State == BulkCancelling:
			due, err = s.undoChunk(ctx, tx, job)
		}
		return err
	})
	if err != nil {
		return false, fmt.Errorf("work on a bulk retry: %w", err)
	}
	s.wakeAll(due)
	return worked, nil
}

func (s *Store) queueChunk(ctx context.Context, tx *sqlx.Tx, job bulkJob) ([]Backlog, error) {
	selection, err := job.selection()
	if err != nil {
		return nil, err
	}
	next, err := s.nextChunk(ctx, tx, job.Org, selection, job.After, lockCandidates)
	if err != nil {
		return nil, err
	}
	now := s.db.Now()
	due, err := beginRounds(ctx, tx, next.chosen, ManualRetry{Actor: job.Actor, At: now, Bulk: job.ID})
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, `
		UPDATE kurier.bulk_retries SET after_seq = $3, after_endpoint = $4, worked_at = $5,
			queued = queued + $6, superseded = superseded + $7,
			state = CASE WHEN $8 AND state = 'queueing' THEN 'queued' ELSE state END
		WHERE (org_id, id) = ($1, $2)`,
		job.Org, job.ID, next.last.EventSeq, next.last.Endpoint, now, len(next.chosen), next.superseded, next.final)
	if err != nil {
		return nil, fmt.Errorf("store the progress of %s: %w", job.ID, err)
	}
	return due, nil
}

// undoChunk puts deliveries that a cancelled bulk retry has not begun to send back as they were.
// Those of a deleted endpoint are cancelled, which is final.
func (s *Store) undoChunk(ctx context.Context, tx *sqlx.Tx, job bulkJob) ([]Backlog, error) {
	sameDelivery := byKey("d", "u")
	var undone []endedTurn
	now := s.db.Now()
	err := tx.SelectContext(ctx, &undone, `
		WITH waiting AS MATERIALIZED (
			SELECT org_id, event_seq, endpoint_id, round, order_key FROM kurier.queue
			WHERE (org_id, bulk_id) = ($1, $2) AND (token IS NULL OR due <= $3)
				AND (SELECT deleted_at FROM kurier.endpoints p WHERE (p.org_id, p.id) = ($1, queue.endpoint_id)) IS NULL
			LIMIT $4 FOR UPDATE),
		undone AS (
			DELETE FROM kurier.retries d USING waiting u WHERE `+sameDelivery+` AND d.round = u.round RETURNING d.*),
		unqueued AS (
			DELETE FROM kurier.queue d USING undone u WHERE `+sameDelivery+` AND u.former_status IS DISTINCT FROM 'failed'),
		rescheduled AS (
			UPDATE kurier.queue d SET bulk_id = NULL, token = NULL, parked = false, attempts = u.former_attempt_count,
				due = u.former_next_attempt_at, not_before = u.former_not_before,
				order_key = (SELECT d.order_key FROM kurier.endpoints WHERE (org_id, id) = (d.org_id, d.endpoint_id) AND ordered)
			FROM undone u WHERE `+sameDelivery+` AND u.former_status = 'failed'),
		unmade AS (
			DELETE FROM kurier.deliveries d USING undone u WHERE `+sameDelivery+` AND u.former_status IS NULL),
		restored AS (
			UPDATE kurier.deliveries d SET status = u.former_status, attempt_count = u.former_attempt_count,
				next_attempt_at = u.former_next_attempt_at
			FROM undone u WHERE `+sameDelivery+` AND u.former_status IS NOT NULL)
		SELECT org_id, event_seq, endpoint_id, coalesce(order_key, '') AS order_key FROM waiting`, job.Org, job.ID, now, chunkSize)
	if err != nil {
		return nil, fmt.Errorf("undo %s: %w", job.ID, err)
	}
	_, err = tx.ExecContext(ctx, `
		UPDATE kurier.bulk_retries SET worked_at = $3, state = CASE WHEN $4 THEN 'cancelled' ELSE state END
		WHERE (org_id, id) = ($1, $2)`, job.Org, job.ID, now, len(undone) < chunkSize)
	if err != nil {
		return nil, fmt.Errorf("store the progress of %s: %w", job.ID, err)
	}
	return turnsOf(undone).wakeNext(ctx, tx, now)
}
