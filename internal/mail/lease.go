package mail

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
)

// A lane has its own connections, so that its mail waits for no other lane's.
type lane int

const (
	promptLane lane = iota
	bulkLane
	retryLane
)

var laneConnections = map[lane]int{promptLane: 4, bulkLane: 2, retryLane: 2}

// Each try may take one step longer than the last. The first lease is thus short, for the sake of a
// process that dies, and yet a very slow server is waited for in the end.
const (
	patienceStep = 20 * time.Second
	maxPatience  = 5 * time.Minute
	leaseMargin  = 10 * time.Second
)

func patience(attempt int) time.Duration {
	return min(time.Duration(attempt)*patienceStep, maxPatience)
}

// backoff returns the wait after a failed try. Even a refusal is tried again, as its cause is
// often a setting that someone can mend.
func backoff(attempt, replyCode int) time.Duration {
	first, longest := 2*time.Second, time.Minute
	switch {
	case replyCode >= 500:
		first, longest = time.Minute, 6*time.Hour
	case replyCode >= 400:
		longest = 5 * time.Minute
	}
	return min(first<<min(attempt-1, 16), longest)
}

// leased is a mail that this process may send until its lease ends. Attempts is the lease's token.
type leased struct {
	Mail
	Attachment []byte `db:"attachment"`
	MessageID  string `db:"message_id"`
}

// dueLanes is the idle poll, and so reads without a transaction.
func (s *Sender) dueLanes(ctx context.Context) (lanes []lane, err error) {
	err = s.db.SelectContext(ctx, &lanes, `
		SELECT l FROM generate_series(0, $2::int) l
		WHERE (SELECT min(due_at) FROM kurier.mails WHERE lane = l AND sent_at IS NULL) <= $1`, s.db.Now(), retryLane)
	if err != nil {
		return nil, fmt.Errorf("look for due mail: %w", err)
	}
	return lanes, nil
}

// claim leases the lane's oldest due mail, if there is one.
func (s *Sender) claim(ctx context.Context, from lane, dueBy time.Time) (mail leased, found bool, err error) {
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		err := tx.GetContext(ctx, &mail, `
			SELECT `+mailColumns+`, attachment, message_id FROM kurier.mails
			WHERE lane = $1 AND sent_at IS NULL AND due_at <= $2 ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED`, from, dueBy)
		if err != nil {
			return err
		}
		mail.Attempts++
		_, err = tx.ExecContext(ctx, `UPDATE kurier.mails SET attempts = $2, due_at = $3, leased = true WHERE id = $1`,
			mail.ID, mail.Attempts, s.db.Now().Add(patience(mail.Attempts)+leaseMargin))
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return mail, false, nil
	}
	if err != nil {
		return mail, false, fmt.Errorf("claim mail: %w", err)
	}
	return mail, true, nil
}

// record stores a try's result. Success counts even after the lease is lost; failure does not.
func (s *Sender) record(ctx context.Context, mail leased, failure error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseMargin)
	defer cancel()
	err := s.db.Tx(ctx, func(tx *sqlx.Tx) (err error) {
		switch now := s.db.Now(); {
		case failure == nil:
			_, err = tx.ExecContext(ctx, `
				UPDATE kurier.mails SET sent_at = $2, leased = false, last_error = '', last_reply_code = 0 WHERE id = $1`, mail.ID, now)
		case errors.Is(failure, ErrLinkGone):
			err = Withdraw(ctx, tx, []int64{mail.Content.Button.Link})
		default:
			code := replyCode(failure)
			_, err = tx.ExecContext(ctx, `
				UPDATE kurier.mails SET lane = $3, due_at = $4, leased = false, last_error = $5, last_reply_code = $6
				WHERE id = $1 AND attempts = $2 AND sent_at IS NULL`,
				mail.ID, mail.Attempts, retryLane, now.Add(backoff(mail.Attempts, code)), failure.Error(), code)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("record mail %d: %w", mail.ID, err)
	}
	return nil
}
