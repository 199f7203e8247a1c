// Package alert decides what an organisation's owners are told by email, and when. The need for a
// mail is stored with its cause, and removed in the transaction that puts the mail in the outbox.
package alert

import (
	"time"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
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
