package mail_test

import (
	"context"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	owner     = "owner@example.com"
	linkToken = "one-time-token"
	goneLink  = 404
)

func init() { i18n.OnFault = func(err error) { panic(err) } }

func mint(_ context.Context, link int64) (string, error) {
	if link == goneLink {
		return "", mail.ErrLinkGone
	}
	return "https://kurier.example/links/" + linkToken, nil
}

func parse(t *testing.T, url string) *mail.Server {
	t.Helper()
	server, err := mail.ParseSMTPURL(url)
	require.NoError(t, err)
	return server
}

func newSender(t *testing.T, db *postgres.DB, server *mail.Server) *mail.Sender {
	t.Helper()
	sender, err := mail.NewSender(db, server, "Webhooks <hooks@platform.example>", mint)
	require.NoError(t, err)
	return sender
}

func run(t *testing.T, sender *mail.Sender) {
	var running sync.WaitGroup
	running.Go(func() { sender.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func note(to string) mail.Message {
	return mail.Message{Org: "acme", Kind: "alert", To: to, Content: mail.Content{Subject: "A note"}}
}

func enqueue(t *testing.T, db *postgres.DB, messages ...mail.Message) {
	t.Helper()
	require.NoError(t, db.Tx(t.Context(), func(tx *sqlx.Tx) error {
		for _, message := range messages {
			if err := mail.Enqueue(t.Context(), tx, db.Now(), message); err != nil {
				return err
			}
		}
		return nil
	}))
}

// pass sends what is due, and returns what is left unsent.
func pass(t *testing.T, sender *mail.Sender) []mail.Mail {
	t.Helper()
	require.NoError(t, sender.SendDue(t.Context()))
	unsent, _, err := sender.List(t.Context(), mail.Everyone, mail.Filter{Unsent: true})
	require.NoError(t, err)
	return unsent
}
