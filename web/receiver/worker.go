package receiver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"sync"
	"time"
)

const (
	pollInterval  = time.Second
	purgeInterval = time.Hour
	maxErrorBytes = 2000
)

var errInterrupted = errors.New("the worker stopped during the last attempt")

// Run handles events and purges old IDs until ctx ends, then lets running jobs finish. It logs
// the database's errors and keeps trying.
func (in *Inbox) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range in.config.Workers {
		running.Go(func() { in.repeat(ctx, pollInterval, in.stored, in.HandleNext) })
	}
	in.repeat(ctx, purgeInterval, nil, in.purge)
	running.Wait()
}

// repeat runs pass, and pauses whenever it has found nothing to do.
func (in *Inbox) repeat(ctx context.Context, pause time.Duration, wake <-chan struct{}, pass func(context.Context) (bool, error)) {
	for ctx.Err() == nil {
		busy, err := pass(ctx)
		if err != nil && ctx.Err() == nil {
			in.config.Logger.ErrorContext(ctx, "run webhook inbox", "error", err)
		}
		if !busy || err != nil {
			select {
			case <-ctx.Done():
			case <-wake:
			case <-time.After(pause):
			}
		}
	}
}

// HandleNext makes one attempt at the event that has been due longest, and reports whether there
// was one. Its error is the database's; that of your function is logged and stored with the event.
// Once begun, an attempt ends with its time-out and not with ctx.
func (in *Inbox) HandleNext(ctx context.Context) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	attempt, cancel := context.WithTimeout(ctx, in.config.Timeout)
	defer cancel()
	job, err := in.claim(attempt)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("claim an event: %w", err)
	}
	failure := errInterrupted
	if job.Attempt <= in.maxAttempts() {
		failure = in.transact(attempt, func(tx *sql.Tx) error { return in.handle(attempt, tx, job) })
	}
	if failure == nil {
		return true, nil
	}
	return true, in.recordFailure(ctx, job, failure)
}

func (in *Inbox) maxAttempts() int { return len(in.config.Retries) + 1 }

// claim counts the attempt before it begins, so that an event which kills its worker is given up too.
func (in *Inbox) claim(ctx context.Context) (Job, error) {
	var attempt int
	var stored storedEvent
	err := in.db.QueryRowContext(ctx, in.sql(`
		UPDATE {events} SET attempts = attempts + 1, due_at = now() + make_interval(secs => $1)
		WHERE (org_id, event_id) = (
			SELECT org_id, event_id FROM {events} WHERE state = 'pending' AND due_at <= now()
			ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING org_id, event_id, attempts, body`), in.config.Timeout.Seconds()).
		Scan(&stored.org, &stored.id, &attempt, &stored.body)
	if err != nil {
		return Job{}, err
	}
	return Job{Event: stored.event(), Attempt: attempt}, nil
}

// handle holds the event's row until the commit, so no other worker can take it meanwhile. It
// changes the row last: a copy's insert waits for a change, but not for a lock.
func (in *Inbox) handle(ctx context.Context, tx *sql.Tx, job Job) error {
	// If this process freezes or its machine vanishes, only the database can release the locks.
	_, err := tx.ExecContext(ctx, fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d`,
		min(in.config.Timeout.Milliseconds()+1, math.MaxInt32)))
	if err != nil {
		return err
	}
	var ours bool
	err = tx.QueryRowContext(ctx, in.sql(`
		SELECT state = 'pending' AND attempts = $3 FROM {events} WHERE org_id = $1 AND event_id = $2 FOR UPDATE`),
		job.OrgID, job.ID, job.Attempt).Scan(&ours)
	if err != nil || !ours {
		return err
	}
	if job.RequestID != "" && job.Sequence > 0 {
		// This row's lock also puts the request's events in single file.
		err := tx.QueryRowContext(ctx, in.sql(`
			INSERT INTO {events}_requests AS r (org_id, request_id, sequence) VALUES ($1, $2, $3)
			ON CONFLICT (org_id, request_id) DO UPDATE SET sequence = greatest(r.sequence, excluded.sequence)
			RETURNING sequence > $3`), job.OrgID, job.RequestID, job.Sequence).Scan(&job.Stale)
		if err != nil {
			return err
		}
	}
	if err := in.call(ctx, tx, job); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, in.sql(`
		UPDATE {events} SET state = 'done', body = NULL, last_error = '', touched_at = now()
		WHERE org_id = $1 AND event_id = $2`), job.OrgID, job.ID)
	return err
}

func (in *Inbox) call(ctx context.Context, tx *sql.Tx, job Job) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return in.config.Handle(ctx, tx, job)
}

// recordFailure changes nothing if the commit went through after all, or another worker took over.
func (in *Inbox) recordFailure(ctx context.Context, job Job, failure error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	state, wait := "gave_up", time.Duration(0)
	if job.Attempt < in.maxAttempts() {
		state, wait = "pending", in.config.Retries[job.Attempt-1]
	}
	in.config.Logger.WarnContext(ctx, "handle webhook",
		"org", job.OrgID, "event", job.ID, "attempt", job.Attempt, "state", state, "error", failure)
	text := failure.Error()
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxErrorBytes)], "\x00", ""), "")
	_, err := in.db.ExecContext(ctx, in.sql(`
		UPDATE {events} SET state = $4, last_error = $5, attempts = least(attempts, $6),
			due_at = now() + make_interval(secs => $7), touched_at = now()
		WHERE org_id = $1 AND event_id = $2 AND attempts = $3 AND state = 'pending'`),
		job.OrgID, job.ID, job.Attempt, state, text, in.maxAttempts(), wait.Seconds())
	if err != nil {
		return fmt.Errorf("record a failed attempt: %w", err)
	}
	return nil
}
