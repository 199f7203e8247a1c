package receiver

import (
	"context"
	"fmt"
	"time"
)

const purgeBatch = 1000

// Failure is an event that the inbox gave up on. It stays until [Inbox.Retry] or [Inbox.Discard].
type Failure struct {
	Event
	Attempts int
	Error    string // of the last attempt
	At       time.Time
}

// GaveUp lists up to limit events that used up their attempts, oldest first. Kurier has had its
// 200 for these and will not tell you of them, so watch this list.
func (in *Inbox) GaveUp(ctx context.Context, limit int) ([]Failure, error) {
	rows, err := in.db.QueryContext(ctx, in.sql(`
		SELECT org_id, event_id, body, attempts, last_error, touched_at FROM {events}
		WHERE state = 'gave_up' ORDER BY touched_at LIMIT $1`), limit)
	if err != nil {
		return nil, fmt.Errorf("list failed events: %w", err)
	}
	defer rows.Close()
	var failures []Failure
	for rows.Next() {
		var failure Failure
		var stored storedEvent
		if err := rows.Scan(&stored.org, &stored.id, &stored.body, &failure.Attempts, &failure.Error, &failure.At); err != nil {
			return nil, fmt.Errorf("read a failed event: %w", err)
		}
		failure.Event = stored.event()
		failures = append(failures, failure)
	}
	return failures, rows.Err()
}

// Retry gives an event that the inbox gave up on all its attempts again. It reports whether there
// was such an event.
func (in *Inbox) Retry(ctx context.Context, orgID, eventID string) (bool, error) {
	changed, err := in.change(ctx, `
		UPDATE {events} SET state = 'pending', attempts = 0, due_at = now()
		WHERE org_id = $1 AND event_id = $2 AND state = 'gave_up'`, orgID, eventID)
	if err != nil {
		return false, fmt.Errorf("retry an event: %w", err)
	}
	in.wake()
	return changed > 0, nil
}

// Discard marks an event that the inbox gave up on as done, without handling it, and drops its
// body. It reports whether there was such an event.
func (in *Inbox) Discard(ctx context.Context, orgID, eventID string) (bool, error) {
	changed, err := in.change(ctx, `
		UPDATE {events} SET state = 'done', body = NULL, last_error = '', touched_at = now()
		WHERE org_id = $1 AND event_id = $2 AND state = 'gave_up'`, orgID, eventID)
	if err != nil {
		return false, fmt.Errorf("discard an event: %w", err)
	}
	return changed > 0, nil
}

// purge forgets a batch of events that are done, and reports whether there may be more.
func (in *Inbox) purge(ctx context.Context) (bool, error) {
	deleted, err := in.change(ctx, `
		DELETE FROM {events} WHERE (org_id, event_id) IN (
			SELECT org_id, event_id FROM {events}
			WHERE state = 'done' AND touched_at < now() - make_interval(secs => $1)
			LIMIT $2 FOR UPDATE SKIP LOCKED)`, in.config.Remember.Seconds(), purgeBatch)
	if err != nil {
		return false, fmt.Errorf("purge old events: %w", err)
	}
	return deleted == purgeBatch, nil
}

func (in *Inbox) change(ctx context.Context, statement string, args ...any) (rows int64, err error) {
	result, err := in.db.ExecContext(ctx, in.sql(statement), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// storedEvent holds the columns from which an event is rebuilt.
type storedEvent struct {
	org, id string
	body    []byte
}

func (s storedEvent) event() Event {
	event, _ := decode(s.body) // It was decoded before it was stored.
	event.OrgID, event.ID = s.org, s.id
	return event
}
