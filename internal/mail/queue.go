package mail

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const (
	defaultPageSize = 50
	maxPageSize     = 250
	purgeBatch      = 1000
	mailColumns     = `id, org_id, kind, recipient, language, content, created_at, due_at, attempts, last_error, last_reply_code, sent_at`
)

var errNoMail = problem.New(problem.NotFound, "mail.not_found")

// State says where a mail stands.
type State string

// The states. Kurier keeps trying in all but Sent and NoServer.
const (
	Sent        State = "sent"
	Queued      State = "queued"
	NoServer    State = "no_server"
	Unreachable State = "unreachable"
	Deferred    State = "deferred" // by a 4xx
	Refused     State = "refused"  // by a 5xx
)

// Mail is a message in the outbox. It holds neither a one-time link's URL nor an attachment's data.
type Mail struct {
	ID            int64         `db:"id"`
	Org           string        `db:"org_id"`
	Kind          string        `db:"kind"`
	To            string        `db:"recipient"`
	Language      i18n.Language `db:"language"`
	Content       Content       `db:"content"`
	CreatedAt     time.Time     `db:"created_at"`
	NextTryAt     time.Time     `db:"due_at"` // while it is unsent
	Attempts      int           `db:"attempts"`
	LastError     string        `db:"last_error"`
	LastReplyCode int           `db:"last_reply_code"`
	SentAt        *time.Time    `db:"sent_at"`
	State         State         `db:"-"`
}

// Reason says in a sentence why the mail is unsent, or that it is sent.
func (m Mail) Reason(language i18n.Language) string {
	return language.T("mail.state_"+string(m.State), "Code", m.LastReplyCode)
}

// Scan reads the content as [Enqueue] stored it.
func (c *Content) Scan(stored any) error {
	var text sql.NullString
	if err := text.Scan(stored); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c)
}

// Scope is whose mail is read. Its zero value reaches none.
type Scope struct {
	org string
	all bool
}

// Everyone is the operators' scope.
var Everyone = Scope{all: true}

// Of returns the scope of one organisation.
func Of(org string) Scope { return Scope{org: org} }

// inScope takes a scope's all and org as the first two parameters.
const inScope = ` FROM kurier.mails WHERE ($1::boolean OR org_id = $2 AND org_id <> '') `

// Filter picks a page of mail.
type Filter struct {
	Unsent bool
	Cursor string
	Limit  int // 50 unless set, and at most 250
}

// List returns mail, newest first, and the next page's cursor, which is empty at the end.
func (s *Sender) List(ctx context.Context, scope Scope, filter Filter) (mails []Mail, next string, err error) {
	before, err := strconv.ParseInt(filter.Cursor, 10, 64)
	if filter.Cursor == "" {
		before = math.MaxInt64
	} else if err != nil {
		return nil, "", problem.Field("cursor", "problem.bad_cursor")
	}
	size := min(filter.Limit, maxPageSize)
	if size <= 0 {
		size = defaultPageSize
	}
	err = s.db.SelectContext(ctx, &mails, `SELECT `+mailColumns+inScope+`
		AND id < $3 AND (NOT $4::boolean OR sent_at IS NULL) ORDER BY id DESC LIMIT $5`, scope.all, scope.org, before, filter.Unsent, size+1)
	if err != nil {
		return nil, "", fmt.Errorf("list mail: %w", err)
	}
	if len(mails) > size {
		mails, next = mails[:size], strconv.FormatInt(mails[size-1].ID, 10)
	}
	for i := range mails {
		s.explain(&mails[i], scope)
	}
	return mails, next, nil
}

// Get returns one mail.
func (s *Sender) Get(ctx context.Context, scope Scope, id int64) (mail Mail, err error) {
	err = s.db.GetContext(ctx, &mail, `SELECT `+mailColumns+inScope+`AND id = $3`, scope.all, scope.org, id)
	if errors.Is(err, sql.ErrNoRows) {
		return Mail{}, errNoMail
	}
	if err != nil {
		return Mail{}, fmt.Errorf("read mail: %w", err)
	}
	s.explain(&mail, scope)
	return mail, nil
}

func (s *Sender) explain(mail *Mail, scope Scope) {
	switch {
	case mail.SentAt != nil:
		mail.State = Sent
	case !s.Configured():
		mail.State = NoServer
	case mail.LastReplyCode >= 500:
		mail.State = Refused
	case mail.LastReplyCode >= 400:
		mail.State = Deferred
	case mail.LastError != "":
		mail.State = Unreachable
	default:
		mail.State = Queued
	}
	if !scope.all && mail.LastReplyCode == 0 {
		mail.LastError = "" // It describes the platform's network.
	}
}

// Counts sums up the unsent mail.
type Counts struct {
	Unsent  int        `db:"unsent"`
	Failing int        `db:"failing"` // those of them that were tried in vain
	Oldest  *time.Time `db:"oldest"`
	// StuckAlerts counts those without a one-time link that were tried in vain or have no server.
	StuckAlerts int `db:"stuck_alerts"`
}

// Count sums up a scope's unsent mail.
func (s *Sender) Count(ctx context.Context, scope Scope) (counts Counts, err error) {
	err = s.db.GetContext(ctx, &counts, `
		SELECT count(*) AS unsent, count(*) FILTER (WHERE last_error <> '') AS failing, min(created_at) AS oldest,
		       count(*) FILTER (WHERE link_id IS NULL AND (last_error <> '' OR NOT $3::boolean)) AS stuck_alerts`+
		inScope+`AND sent_at IS NULL`, scope.all, scope.org, s.Configured())
	if err != nil {
		return Counts{}, fmt.Errorf("count mail: %w", err)
	}
	return counts, nil
}

// SendNow ends an unsent mail's wait, and returns the mail. One that is being sent is left to finish.
func SendNow(ctx context.Context, tx *sqlx.Tx, now time.Time, scope Scope, id int64) (mail Mail, err error) {
	err = tx.GetContext(ctx, &mail, `SELECT `+mailColumns+inScope+`AND id = $3 FOR UPDATE`, scope.all, scope.org, id)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return Mail{}, errNoMail
	case err == nil && mail.SentAt != nil:
		return Mail{}, problem.New(problem.Conflict, "mail.already_sent")
	case err == nil:
		_, err = tx.ExecContext(ctx, `UPDATE kurier.mails SET lane = $2, due_at = $3 WHERE id = $1 AND NOT leased`, id, promptLane, now)
	}
	if err != nil {
		return Mail{}, fmt.Errorf("send mail now: %w", err)
	}
	return mail, nil
}

// Purge removes the mail that was sent before the given time, in small transactions. Unsent mail stays.
func Purge(ctx context.Context, db *postgres.DB, sentBefore time.Time) error {
	for removed := int64(purgeBatch); removed == purgeBatch; {
		err := db.Tx(ctx, func(tx *sqlx.Tx) error {
			result, err := tx.ExecContext(ctx, `
				DELETE FROM kurier.mails WHERE id IN (SELECT id FROM kurier.mails WHERE sent_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED)`,
				sentBefore, purgeBatch)
			if err == nil {
				removed, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("purge mail: %w", err)
		}
	}
	return nil
}
