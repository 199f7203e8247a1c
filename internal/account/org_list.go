package account

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

// searchOrgs takes the text to search for as its first parameter.
const searchOrgs = selectOrgs + `AND id <> '` + Operations + `'
	AND (strpos(lower(id), lower($1)) > 0 OR strpos(lower(name), lower($1)) > 0) `

// Orgs lists the organisations whose ID or name contains search, newest first.
func (s *Store) Orgs(ctx context.Context, search string, page Page) (orgs []Org, next string, err error) {
	if search, err = problem.CleanLine("q", search, maxNameLength); err != nil {
		return nil, "", err
	}
	var before *time.Time
	created, beforeID, _ := strings.Cut(page.Cursor, ".")
	if page.Cursor != "" {
		micros, err := strconv.ParseUint(created, 36, 53)
		if err != nil || !ident.Valid(beforeID) {
			return nil, "", problem.ErrBadCursor
		}
		before = new(time.UnixMicro(int64(micros)))
	}
	err = s.db.SelectContext(ctx, &orgs, searchOrgs+`
		AND ($2::timestamptz IS NULL OR (created_at, id) < ($2, $3))
		ORDER BY created_at DESC, id DESC LIMIT $4`, search, before, beforeID, page.size()+1)
	if err != nil {
		return nil, "", fmt.Errorf("list organisations: %w", err)
	}
	orgs, next = cutPage(orgs, page, func(o Org) string { return strconv.FormatInt(o.CreatedAt.UnixMicro(), 36) + "." + o.ID })
	return orgs, next, nil
}

// OrgsByName returns all organisations whose ID or name contains search, for a view that sorts
// them by what other features know.
func (s *Store) OrgsByName(ctx context.Context, search string) (orgs []Org, err error) {
	if search, err = problem.CleanLine("q", search, maxNameLength); err != nil {
		return nil, err
	}
	err = s.db.SelectContext(ctx, &orgs, searchOrgs+`ORDER BY lower(name) COLLATE "C", id`, search)
	if err != nil {
		return nil, fmt.Errorf("list organisations: %w", err)
	}
	return orgs, nil
}
