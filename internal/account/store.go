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

const (
	maxNameLength   = 200
	defaultPageSize = 50
	maxPageSize     = 250
)

var errBadCursor = problem.Field("cursor", "problem.bad_cursor")

// Store keeps accounts. It enforces their own rules; who may call what is for its callers to check.
// A process has one, so that a revoked key leaves the one cache.
type Store struct {
	db              *postgres.DB
	box             *secret.Box
	publicURL       string
	platformKeyHash []byte
	keys            keyCache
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

// Page picks a part of a list. Each list returns the next page's cursor, which is empty at its end.
type Page struct {
	Cursor string
	Limit  int // 50 unless set, and at most 250
}

func (p Page) size() int {
	if p.Limit <= 0 {
		return defaultPageSize
	}
	return min(p.Limit, maxPageSize)
}

// cutPage takes rows that were read with a limit one above the page's size.
func cutPage[Row any](rows []Row, page Page, cursorOf func(Row) string) ([]Row, string) {
	if len(rows) <= page.size() {
		return rows, ""
	}
	rows = rows[:page.size()]
	return rows, cursorOf(rows[len(rows)-1])
}

func (s *Store) audit(ctx context.Context, tx *sqlx.Tx, org string, actor Actor, action, target, detail string) error {
	return Audit(ctx, tx, Entry{Org: org, Actor: actor, Action: action, Target: target, Detail: detail, At: s.db.Now()})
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
