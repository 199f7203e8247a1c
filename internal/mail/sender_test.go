package mail_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	db, server := pgtest.Open(t), mailtest.Start(t)
	const markup = `<b>Müller & Söhne</b>`
	csv := []byte("request_id\r\nreq_1\x00\xff\r\n")
	enqueue(t, db, mail.Message{Kind: "alert", To: owner, Language: i18n.German, Content: mail.Content{
		Subject:    "Grüße\r\nBcc: other@example.com\x00",
		Paragraphs: []string{markup, ".\r\n.\r\nQUIT"},
		Facts:      []mail.Fact{{Label: "Endpunkt", Value: markup}},
		Table:      &mail.Table{Columns: []string{"Anfrage", "Typ"}, Rows: [][]string{{"req_1", markup}}},
		Button:     &mail.Button{Label: "Öffnen", URL: "https://kurier.example/log?status=failed&status=exhausted"},
		Attachment: &mail.Attachment{Name: "list.csv", ContentType: "text/csv", Data: csv},
	}})

	require.Empty(t, pass(t, newSender(t, db, parse(t, server.URL()))))

	require.Len(t, server.Messages(), 1)
	got := server.Messages()[0]
	assert.Equal(t, "Grüße Bcc: other@example.com", got.Subject)
	assert.Empty(t, got.Header.Get("Bcc"))
	assert.Regexp(t, `^<\w{32}@platform\.example>$`, got.Header.Get("Message-Id"))
	assert.Contains(t, got.Text, "Anfrage: req_1\nTyp: "+markup)
	assert.Contains(t, got.Text, "Im Anhang: list.csv")
	assert.Contains(t, got.HTML, "&lt;b&gt;Müller &amp; Söhne")
	assert.NotContains(t, got.HTML, "<b>")
	assert.Equal(t, "https://kurier.example/log?status=failed&status=exhausted", got.Link())
	assert.Equal(t, []inbox.Attachment{{Name: "list.csv", Data: csv}}, got.Attachments)
}

func TestMailOutlastsAnOutageAndGreylisting(t *testing.T) {
	t.Parallel()
	db, server := pgtest.Open(t), mailtest.Start(t)
	sender := newSender(t, db, parse(t, server.URL()))
	server.SetDown(true)
	server.Greylist()
	enqueue(t, db, note(owner))

	for range 12 {
		unsent := pass(t, sender)
		require.Len(t, unsent, 1)
		assert.Equal(t, mail.Unreachable, unsent[0].State)
		assert.Contains(t, unsent[0].LastError, "421")
		db.Advance(time.Minute)
	}
	server.SetDown(false)
	unsent := pass(t, sender)
	require.Len(t, unsent, 1)
	assert.Equal(t, mail.Deferred, unsent[0].State)
	assert.Equal(t, 13, unsent[0].Attempts)
	assert.Equal(t, unsent, pass(t, sender), "it waits before the next try")

	db.Advance(5 * time.Minute)
	assert.Empty(t, pass(t, sender))
	assert.Len(t, server.Messages(), 1)
}

func TestARefusedRecipientCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	db, server := pgtest.Open(t), mailtest.Start(t)
	sender := newSender(t, db, parse(t, server.URL()))
	server.SetRefused("gone@example.com", true)
	enqueue(t, db, note("gone@example.com"), note(owner), note("second@example.com"))

	unsent := pass(t, sender)
	assert.Len(t, server.Messages(), 2)
	require.Len(t, unsent, 1)
	assert.Equal(t, mail.Refused, unsent[0].State)
	assert.Contains(t, unsent[0].Reason(i18n.German), "550")
	assert.Contains(t, unsent[0].LastError, "No such mailbox")

	server.SetRefused("gone@example.com", false)
	require.NoError(t, db.Tx(t.Context(), func(tx *sqlx.Tx) error {
		_, err := mail.SendNow(t.Context(), tx, db.Now(), mail.Of("acme"), unsent[0].ID)
		return err
	}))
	assert.Empty(t, pass(t, sender))
	assert.Len(t, server.Messages(), 3)
}

func TestABurstSharesConnectionsAndIsSentOnce(t *testing.T) {
	t.Parallel()
	db, server := pgtest.Open(t), mailtest.Start(t)
	const count, senders = 30, 3
	for i := range count {
		enqueue(t, db, note(fmt.Sprintf("owner%d@example.com", i)))
	}
	var running sync.WaitGroup
	for range senders {
		sender := newSender(t, db, parse(t, server.URL()))
		running.Go(func() { assert.NoError(t, sender.SendDue(t.Context())) })
	}
	running.Wait()

	recipients := map[string]bool{}
	for _, message := range server.Messages() {
		recipients[message.To] = true
	}
	assert.Len(t, server.Messages(), count)
	assert.Len(t, recipients, count)
	assert.LessOrEqual(t, server.Greetings(), senders)
}

func TestAnAlertPassesSlowMail(t *testing.T) {
	t.Parallel()
	db, release, stuck := pgtest.Open(t), make(chan struct{}), make(chan struct{}, 11)
	defer close(release)
	server := mailtest.StartWith(t, inbox.Options{Received: func(m inbox.Message) error {
		if m.To != owner {
			stuck <- struct{}{}
			<-release
		}
		return nil
	}})
	invitation := note("invited@example.com")
	invitation.Bulk = true
	for range 10 {
		enqueue(t, db, invitation)
	}
	enqueue(t, db, note("slow@example.com"))
	sender := newSender(t, db, parse(t, server.URL()))
	run(t, sender)
	for range 3 {
		<-stuck
	}

	enqueue(t, db, note(owner))

	server.Wait(t, owner, "A note")
	counts, err := sender.Count(t.Context(), mail.Everyone)
	require.NoError(t, err)
	assert.Zero(t, counts.Failing, "it did not wait for the others to time out")
}

func TestAnotherProcessTakesOverALapsedLease(t *testing.T) {
	t.Parallel()
	db, release, offered := pgtest.Open(t), make(chan struct{}), make(chan string, 1)
	var tries atomic.Int32
	server := mailtest.StartWith(t, inbox.Options{Received: func(m inbox.Message) error {
		if tries.Add(1) > 1 {
			return nil
		}
		offered <- m.Header.Get("Message-Id")
		<-release
		return &smtp.SMTPError{Code: 451, Message: "Too late"}
	}})
	first, second := newSender(t, db, parse(t, server.URL())), newSender(t, db, parse(t, server.URL()))
	enqueue(t, db, note(owner))
	var stalled sync.WaitGroup
	stalled.Go(func() { assert.NoError(t, first.SendDue(t.Context())) })
	messageID := <-offered

	assert.Len(t, pass(t, second), 1, "the lease holds")
	db.Advance(31 * time.Second)
	assert.Empty(t, pass(t, second))
	close(release)
	stalled.Wait()

	assert.Empty(t, pass(t, second), "the late failure changes nothing")
	require.Len(t, server.Messages(), 1)
	assert.Equal(t, messageID, server.Messages()[0].Header.Get("Message-Id"))
}

func TestARefusalDoesNotQuoteThePassword(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t)
	server := mailtest.StartWith(t, inbox.Options{Username: "user", Password: "hunter2", Received: func(inbox.Message) error {
		return &smtp.SMTPError{Code: 554, Message: "Got hunter2, aHVudGVyMg== and AHVzZXIAaHVudGVyMg=="}
	}})
	enqueue(t, db, note(owner))

	unsent := pass(t, newSender(t, db, parse(t, server.URL())))

	require.Len(t, unsent, 1)
	assert.Contains(t, unsent[0].LastError, "Got ***, *** and ***")
}

func TestALinkIsSeenOnlyByItsRecipient(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t)
	var tries atomic.Int32
	server := mailtest.StartWith(t, inbox.Options{Received: func(m inbox.Message) error {
		if tries.Add(1) == 1 {
			return &smtp.SMTPError{Code: 554, Message: "Listed URL " + m.Link()}
		}
		return nil
	}})
	sender := newSender(t, db, parse(t, server.URL()))
	live, revoked := note(owner), note(owner)
	live.Button, revoked.Button = &mail.Button{Label: "Sign in", Link: 1}, &mail.Button{Label: "Sign in", Link: goneLink}
	enqueue(t, db, live, revoked)

	unsent := pass(t, sender)
	require.Len(t, unsent, 1, "the revoked link's mail is dropped")
	assert.Contains(t, unsent[0].LastError, "Listed URL")
	assert.Contains(t, unsent[0].Content.Text(i18n.English), "only its recipient")
	var row string
	require.NoError(t, db.GetContext(t.Context(), &row, `SELECT m::text FROM kurier.mails m`))
	assert.NotContains(t, row, linkToken)

	db.Advance(time.Minute)
	assert.Empty(t, pass(t, sender))
	assert.Contains(t, server.Wait(t, owner, "").Link(), linkToken)
}
