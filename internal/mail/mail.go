package mail

import (
	"database/sql"
	"encoding/json"
	"time"

	"github.com/kurier/kurier/internal/i18n"
)

const mailColumns = `id, org_id, kind, recipient, language, content, created_at, due_at, attempts, last_error, last_reply_code, sent_at`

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
