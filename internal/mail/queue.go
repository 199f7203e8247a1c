package mail

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/problem"
)

const pageSize = 50

var errNoMail = problem.New(problem.NotFound, "mail.not_found")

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
}

// List returns mail, newest first, and the next page's cursor, which is empty at the end.
func (s *Sender) List(ctx context.Context, scope Scope, filter Filter) (mails []Mail, next string, err error) {
	before, err := strconv.ParseInt(filter.Cursor, 10, 64)
	if filter.Cursor == "" {
		before = math.MaxInt64
	} else if err != nil {
		return nil, "", problem.ErrBadCursor
	}
	err = s.db.SelectContext(ctx, &mails, `SELECT `+mailColumns+inScope+`
		AND id < $3 AND (NOT $4::boolean OR sent_at IS NULL) ORDER BY id DESC LIMIT $5`, scope.all, scope.org, before, filter.Unsent, pageSize+1)
	if err != nil {
		return nil, "", fmt.Errorf("list mail: %w", err)
	}
	if len(mails) > pageSize {
		mails, next = mails[:pageSize], strconv.FormatInt(mails[pageSize-1].ID, 10)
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
