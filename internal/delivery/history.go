package delivery

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/signing"
)

// Attempt is one request to an endpoint, and its answer.
type Attempt struct {
	Round      int           `db:"round"`
	Number     int           `db:"number"` // within the round, from 1
	StartedAt  time.Time     `db:"started_at"`
	Duration   time.Duration `db:"duration_ns"`
	RetryAfter time.Duration `db:"retry_after_ns"` // what the answer asked for, if it failed
	Thin       bool          `db:"thin"`           // the body had no data but the status
	Early      bool          `db:"early"`          // an extra one ahead of the schedule, to catch up
	Outcome

	// Viewers may not see the URL's query, the heads' values or the body.
	URL string `db:"url"`
	signing.Stamp
	// MaskedHeaders are the names, with spaces between, of the custom headers and credentials that were sent.
	MaskedHeaders string `db:"masked_headers"`
	ResponseHead  []byte `db:"response_head"`
	ResponseBody  []byte `db:"response_body"` // its start; any bytes
}

// RequestHead returns the headers that were sent with the event, as "Name: value" lines.
func (a *Attempt) RequestHead(eventID, eventType string) []byte {
	header := a.Header(signing.Message{EventID: eventID, Type: eventType, Attempt: a.Number})
	for name := range strings.FieldsSeq(a.MaskedHeaders) {
		header[name] = []string{endpoint.Mask}
	}
	var head bytes.Buffer
	_ = header.Write(&head) // A buffer takes all.
	return head.Bytes()
}

// ManualRetry is a person's request to send a delivery again. It begins a round.
type ManualRetry struct {
	Round int `db:"round"`
	account.Actor
	At   time.Time `db:"asked_at"`
	Bulk BulkID    `db:"bulk_id"` // 0 for Retry now
}

// Attempts returns a delivery's attempts of all rounds, oldest first.
func (s *Store) Attempts(ctx context.Context, key Key) ([]Attempt, error) {
	var attempts []Attempt
	err := s.db.SelectContext(ctx, &attempts, `
		SELECT round, number, thin, early, started_at, duration_ns, retry_after_ns, status_code, fault, error, location,
			url, brand, signed_at, macs, masked_headers, response_head, response_body
		FROM kurier.attempts WHERE (org_id, event_seq, endpoint_id) = ($1, $2, $3) ORDER BY started_at`,
		key.Org, key.EventSeq, key.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("read attempts: %w", err)
	}
	return attempts, nil
}

// ManualRetries returns who asked for each of a delivery's manual rounds, oldest first.
func (s *Store) ManualRetries(ctx context.Context, key Key) ([]ManualRetry, error) {
	var retries []ManualRetry
	err := s.db.SelectContext(ctx, &retries, `
		SELECT round, actor_kind, actor_name, asked_at, coalesce(bulk_id, 0) AS bulk_id
		FROM kurier.retries WHERE (org_id, event_seq, endpoint_id) = ($1, $2, $3) ORDER BY round`,
		key.Org, key.EventSeq, key.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("read manual retries: %w", err)
	}
	return retries, nil
}
