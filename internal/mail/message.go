// Package mail keeps a durable outbox, lays its messages out as text and HTML, and sends them by SMTP.
package mail

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/secret"
)

// Message is one email to one recipient.
type Message struct {
	Org      string // empty if it concerns no organisation
	Kind     string // such as "invitation"
	To       string
	Language i18n.Language
	Bulk     bool // it may come by the thousand, and must not delay other mail
	Content
}

// Content is what a message says, in this order. All of it is plain text, already translated.
type Content struct {
	Subject    string      `json:"subject"`
	Paragraphs []string    `json:"paragraphs,omitempty"`
	Facts      []Fact      `json:"facts,omitempty"`
	Button     *Button     `json:"button,omitempty"`
	Table      *Table      `json:"table,omitempty"`
	Notes      []string    `json:"notes,omitempty"` // small print
	Attachment *Attachment `json:"attachment,omitempty"`
}

// Fact is a labelled value.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// Table has rows of as many cells as it has columns.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Button is the message's one call to action. It has either a URL or a Link.
type Button struct {
	Label string `json:"label"`
	URL   string `json:"url,omitempty"`
	// Link identifies a one-time link. Its URL is made only when the mail is sent, so the outbox never holds it.
	Link int64 `json:"link,omitempty"`
}

// Attachment is a file that goes with a message.
type Attachment struct {
	Name        string `json:"name"`
	ContentType string `json:"content_type"`
	Data        []byte `json:"-"`
}

// Enqueue stores the message in the transaction that causes it. It is sent after the commit.
func Enqueue(ctx context.Context, tx *sqlx.Tx, now time.Time, message Message) error {
	message.Subject = oneLine(message.Subject)
	content, err := json.Marshal(message.Content)
	if err != nil {
		return fmt.Errorf("encode %s mail: %w", message.Kind, err)
	}
	lane := promptLane
	if message.Bulk {
		lane = bulkLane
	}
	var attachment, link any
	if message.Attachment != nil {
		attachment = message.Attachment.Data
	}
	if message.Button != nil && message.Button.Link != 0 {
		link = message.Button.Link
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO kurier.mails (org_id, kind, recipient, language, content, attachment, link_id, message_id, lane, created_at, due_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10)`,
		message.Org, message.Kind, message.To, message.Language.Or(i18n.English), string(content),
		attachment, link, secret.NewToken()[:32], lane, now)
	if err != nil {
		return fmt.Errorf("enqueue %s mail: %w", message.Kind, err)
	}
	return nil
}

// oneLine makes any text fit for a header, a table's cell or a text column.
func oneLine(text string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), isGap), " ")
}
