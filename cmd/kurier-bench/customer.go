package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/web/receiver"
)

// customer times what a customer waits for, at a usual size and at ten times that.
func (b *bench) customer(ctx context.Context) error {
	for _, events := range []int{max(b.Events/4000, 1) * 100, max(b.Events/4000, 1) * 1000} {
		if err := errors.Join(b.digest(ctx, events), b.receiverInbox(ctx, events)); err != nil {
			return err
		}
	}
	return nil
}

// digest exhausts one organisation's events, and waits until emails have named them all.
func (b *bench) digest(ctx context.Context, events int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	mailbox, err := inbox.Listen(ctx, inbox.Options{})
	if err != nil {
		return err
	}
	go mailbox.Run(ctx) //nolint:errcheck // If it fails, no mail comes in time.
	w := workload{orgs: 1, batch: 100}
	return b.withKurier(ctx, w, func(k *kurier) error {
		t := b.sink.expect(events, 1)
		t.refuse = func(_ int, w http.ResponseWriter) bool { w.WriteHeader(http.StatusBadGateway); return true }
		if err := publishing(k.url, w).flood(ctx, t, events, b.Publishers); err != nil {
			return err
		}
		for {
			mails, more := mailbox.Watch()
			named := 0
			for _, mail := range mails {
				for _, csv := range mail.Attachments {
					named += bytes.Count(csv.Data, []byte("\n")) - 1
				}
			}
			if named == events {
				note("Publish, fail twice, name in an email", fmt.Sprintf("%d events: %.2f s, peak %d MiB", events, time.Since(t.began).Seconds(), k.memory("VmHWM")))
				return nil
			}
			select {
			case <-more:
			case <-ctx.Done():
				return fmt.Errorf("emails name %d of %d exhausted deliveries", named, events)
			}
		}
	}, "KURIER_SMTP_URL="+mailbox.URL(), "KURIER_RETRY_SCHEDULE=1ms", "KURIER_MAIL_WINDOW=100ms")
}

// receiverInbox has Kurier deliver to web/receiver's inbox, which shares its database server.
func (b *bench) receiverInbox(ctx context.Context, events int) error {
	return b.withKurier(ctx, workload{orgs: 1}, func(k *kurier) error {
		return k.withDatabase(ctx, func(db *postgres.DB) error {
			server := httptest.NewUnstartedServer(nil)
			var endpoint struct{ Secret string }
			if err := errors.Join(
				k.api(ctx, http.MethodPost, "/orgs", `{"id":"inboxorg0","name":"Inbox","owner_email":"owner@inbox.example"}`, nil),
				k.api(ctx, http.MethodPost, "/orgs/inboxorg0/endpoints", `{"url":"http://`+server.Listener.Addr().String()+`"}`, &endpoint),
			); err != nil {
				return err
			}
			t := b.sink.expect(events, 1)
			handler, err := receiver.NewInbox(db.DB.DB, receiver.InboxConfig{
				Verifier: receiver.Verifier{Secrets: []string{endpoint.Secret}},
				Handle: func(_ context.Context, _ *sql.Tx, job receiver.Job) error {
					number, _ := numberIn(job.Data)
					t.receive(number-t.first, 0, nil)
					return nil
				},
			})
			if err != nil {
				return err
			}
			if err := handler.CreateTables(ctx); err != nil {
				return err
			}
			handling, stop := context.WithCancel(ctx)
			defer stop()
			go handler.Run(handling)
			server.Config.Handler = handler
			server.Start()
			defer server.Close()
			if err := publishing(k.url, workload{prefix: "inbox", orgs: 1, batch: 100}).flood(ctx, t, events, b.Publishers); err != nil {
				return err
			}
			if err := t.wait(ctx); err != nil {
				return err
			}
			note("Publish to the receiver's inbox, handled", fmt.Sprintf("%d events: %.0f/s", events, float64(events)/time.Since(t.began).Seconds()))
			return nil
		})
	})
}
