package account

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
)

// SendTestMail queues an email that shows whether the SMTP settings work.
func (s *Store) SendTestMail(ctx context.Context, actor Actor, to string, language i18n.Language) error {
	to, err := mail.CleanAddress("email", to)
	if err != nil {
		return err
	}
	content := mail.Content{Subject: language.T("mail.test_subject"), Paragraphs: []string{language.T("mail.test_body")}}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := mail.Enqueue(ctx, tx, s.db.Now(), mail.Message{Kind: "test", To: to, Language: language, Content: content}); err != nil {
			return err
		}
		return s.audit(ctx, tx, Platform, actor, "mail.test_sent", to, "")
	})
}

// SendMailNow is [mail.SendNow] with its audit entry.
func (s *Store) SendMailNow(ctx context.Context, actor Actor, scope mail.Scope, id int64) error {
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		waiting, err := mail.SendNow(ctx, tx, s.db.Now(), scope, id)
		if err != nil {
			return err
		}
		return s.audit(ctx, tx, waiting.Org, actor, "mail.sent_now", waiting.To, waiting.Content.Subject)
	})
}
