// Package alert decides what an organisation's owners are told by email, and when. The need for a
// mail is stored with its cause, and removed in the transaction that puts the mail in the outbox.
package alert

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
)

const pollInterval = time.Second

// The kinds of mail.
const (
	KindExhausted = "exhausted"
	KindDigest    = "digest"
	KindLastWait  = "last_wait"
	KindPaused    = "paused"
	KindSlow      = "slow"
	KindErrors    = "errors"
	KindRecovered = "recovered"
)

// Store turns alerts into mail, and keeps the owners' choices.
type Store struct {
	db        *postgres.DB
	endpoints *endpoint.Store
	publicURL string
	window    time.Duration
}

// NewStore returns a store. The window is how long exhaustions gather after an email; 0 mails each alone.
func NewStore(db *postgres.DB, endpoints *endpoint.Store, publicURL string, window time.Duration) *Store {
	return &Store{db: db, endpoints: endpoints, publicURL: publicURL, window: window}
}

// Run turns alerts into mail until ctx ends. Exhaustions have a loop of their own, so that nothing delays them.
func (s *Store) Run(ctx context.Context) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() {
		periodic.Run(ctx, "warn of failing endpoints", pollInterval, nil, func(ctx context.Context) error {
			return errors.Join(s.MailWarnings(ctx), s.PauseOverdue(ctx))
		})
	})
	periodic.Run(ctx, "mail exhausted deliveries", pollInterval, nil, s.MailExhaustions)
}

// audience is an organisation with the owners who get a mail.
type audience struct {
	org    account.Org
	owners []account.Recipient
}

// audienceOf returns no owners for a deleted organisation. Operators stand in for those of [account.Operations].
func audienceOf(ctx context.Context, tx *sqlx.Tx, id string) (audience, error) {
	org, err := account.GetOrg(ctx, tx, id)
	if errors.Is(err, account.ErrNoOrg) {
		return audience{}, nil
	}
	if err != nil {
		return audience{}, err
	}
	if id == account.Operations {
		operators, err := account.OperatorRecipients(ctx, tx)
		return audience{org: org, owners: operators}, err
	}
	owners, err := account.Owners(ctx, tx, id)
	return audience{org: org, owners: owners}, err
}

// send queues a mail for each owner, written once for each language.
func (s *Store) send(ctx context.Context, tx *sqlx.Tx, to audience, kind string, write func(writer) mail.Content) error {
	// All else yields to the mails that come at most once a window.
	bulk := s.window == 0 || (kind != KindExhausted && kind != KindDigest)
	contents := map[i18n.Language]mail.Content{}
	for _, owner := range to.owners {
		content, written := contents[owner.Language]
		if !written {
			content = write(writer{lang: owner.Language, org: to.org, publicURL: s.publicURL})
			contents[owner.Language] = content
		}
		err := mail.Enqueue(ctx, tx, s.db.Now(), mail.Message{
			Org: to.org.ID, Kind: kind, To: owner.Email, Language: owner.Language, Bulk: bulk, Content: content,
		})
		if err != nil {
			return err
		}
	}
	return nil
}
