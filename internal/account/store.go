// Package account keeps organisations, their members, sign-ins, API keys and the audit log.
package account

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

const maxNameLength = 200

// Store keeps accounts. It enforces their own rules; who may call what is for its callers to check.
// A process has one, so that a revoked key leaves the one cache.
type Store struct {
	db              *postgres.DB
	box             *secret.Box
	publicURL       string
	platformKeyHash []byte
	keys            keyCache
	keyUses         keyUses
	hasher          hasher
}

// NewStore returns a store whose links start with publicURL. A platformKey that is not empty is
// valid beside the stored keys.
func NewStore(db *postgres.DB, box *secret.Box, publicURL, platformKey string) *Store {
	store := &Store{db: db, box: box, publicURL: strings.TrimRight(publicURL, "/"), hasher: make(hasher, concurrentHashes)}
	if platformKey != "" {
		store.platformKeyHash = secret.Hash(platformKey)
	}
	return store
}

func exec(ctx context.Context, tx *sqlx.Tx, operation, query string, args ...any) error {
	if _, err := tx.ExecContext(ctx, query, args...); err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	return nil
}

// getOr reads one row, and returns missing if there is none.
func getOr(ctx context.Context, q sqlx.QueryerContext, missing error, operation string, into any, query string, args ...any) error {
	err := sqlx.GetContext(ctx, q, into, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		return missing
	}
	if err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	return nil
}

func requiredName(text string) (string, error) {
	name, err := problem.CleanLine("name", text, maxNameLength)
	if err == nil && name == "" {
		return "", problem.Field("name", "problem.required")
	}
	return name, err
}

// cleanLanguage takes a tag such as "de" or "de-AT". No text means no choice.
func cleanLanguage(text string) (i18n.Language, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	language, spoken := i18n.Match(text)
	if !spoken {
		return "", problem.Field("language", "account.bad_language")
	}
	return language, nil
}
