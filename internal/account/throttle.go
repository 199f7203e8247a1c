package account

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

// What may be tried within one window. Trying on does not prolong the window.
const (
	throttleWindow       = 15 * time.Minute
	guessesPerClient     = 100
	guessesPerPair       = 10 // of one client at one account
	guessesPerAccount    = 50 // past this, each client has one guess, so that the owner still gets in
	linkMailsPerClient   = 30
	linkMailsPerAccount  = 5
	ipv6SubscriberPrefix = 64
)

var errThrottled = problem.New(problem.Throttled, "account.throttled", "Minutes", int(throttleWindow.Minutes()))

// subject names a counter. It is a hash because people type passwords into the address field.
func subject(parts ...string) []byte { return secret.Hash(strings.Join(parts, "\n")) }

// network returns the addresses that one client can be assumed to hold.
func network(client netip.Addr) string {
	if client = client.Unmap(); client.Is6() {
		return netip.PrefixFrom(client, ipv6SubscriberPrefix).Masked().String()
	}
	return client.String()
}

// count adds a try to the subject's window and returns how many it holds.
func (s *Store) count(ctx context.Context, tx *sqlx.Tx, subject []byte) (tries int, err error) {
	now := s.db.Now()
	err = tx.GetContext(ctx, &tries, `
		INSERT INTO kurier.throttles AS t (subject, tries, resets_at) VALUES ($1, 1, $3)
		ON CONFLICT (subject) DO UPDATE SET
			tries = CASE WHEN t.resets_at <= $2 THEN 1 ELSE t.tries + 1 END,
			resets_at = CASE WHEN t.resets_at <= $2 THEN $3 ELSE t.resets_at END
		RETURNING tries`, subject, now, now.Add(throttleWindow))
	if err != nil {
		return 0, fmt.Errorf("count try: %w", err)
	}
	return tries, nil
}

// guess is a password tried for an account, whether or not that exists.
type guess struct{ client, pair, account []byte }

// countGuess counts before the password is checked, so that parallel guesses cannot pass the limit.
// A refused guess is rolled back and costs no other counter anything.
func (s *Store) countGuess(ctx context.Context, email string, client netip.Addr) (guess, error) {
	g := guess{subject("guess from", network(client)), subject("guess", network(client), email), subject("guess at", email)}
	return g, s.db.Tx(ctx, func(tx *sqlx.Tx) (err error) {
		var tries [3]int
		for i, subject := range [][]byte{g.client, g.pair, g.account} {
			if tries[i], err = s.count(ctx, tx, subject); err != nil {
				return err
			}
		}
		byClient, byPair, byAccount := tries[0], tries[1], tries[2]
		if byClient > guessesPerClient || byPair > guessesPerPair || (byAccount > guessesPerAccount && byPair > 1) {
			return errThrottled
		}
		return nil
	})
}

// refund takes back a right guess, and no more: knowing one password must not buy guesses at another.
func refund(ctx context.Context, tx *sqlx.Tx, subjects ...[]byte) error {
	for _, subject := range subjects {
		if err := exec(ctx, tx, "refund try", `UPDATE kurier.throttles SET tries = tries - 1 WHERE subject = $1 AND tries > 0`, subject); err != nil {
			return err
		}
	}
	return nil
}

// countLinkMail limits mailed links. Whoever uses up an account's share fills its inbox with links
// that outlive the window, so its owner still gets in.
func (s *Store) countLinkMail(ctx context.Context, tx *sqlx.Tx, email string, client netip.Addr) error {
	byClient, err := s.count(ctx, tx, subject("link from", network(client)))
	if err != nil {
		return err
	}
	byAccount, err := s.count(ctx, tx, subject("link to", email))
	if err == nil && (byClient > linkMailsPerClient || byAccount > linkMailsPerAccount) {
		return errThrottled
	}
	return err
}
