package kyc

import (
	"context"
	"fmt"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
)

// MaxHistory is how many of a request's changes [Store.History] returns.
const MaxHistory = 200

// History returns the status events of a request that retention has left, newest first and
// without their data.
func (s *Store) History(ctx context.Context, org, id string) ([]event.Event, error) {
	if !ident.Valid(id) {
		return nil, ErrNotFound
	}
	events, _, err := event.ReadPage(ctx, s.db, MaxHistory, func(*event.Event) int { return 0 }, `
		SELECT org_id, seq, id, type, request_id, version, status FROM kurier.events
		WHERE org_id = $1 AND request_id = $2 AND version IS NOT NULL ORDER BY seq DESC`, org, id)
	if err != nil {
		return nil, fmt.Errorf("read a request's history: %w", err)
	}
	return events, nil
}
