package intake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
)

func TestErasurePurgeAndRetentionReachTheIntake(t *testing.T) {
	t.Parallel()
	s, ctx := idle(t), t.Context()
	s.AddOrg(t, "gone")
	call(t, s.DB, `put_request('acme', 'req_1', 'approved', '"Jane"', '"Jane"')`)
	call(t, s.DB, `publish('acme', 'a', '"Jane"', request_id => 'req_1')`)
	call(t, s.DB, `publish('acme', 'a', '"Jane"', 'alone')`)
	call(t, s.DB, `publish('gone', 'a', '"Jane"')`)

	_, err := s.History.EraseRequest(ctx, account.CommandLine, "acme", "req_1")
	require.NoError(t, err)
	_, err = s.History.EraseEvent(ctx, account.CommandLine, "acme", "alone")
	require.NoError(t, err)
	require.NoError(t, s.Accounts.DeleteOrg(ctx, account.CommandLine, "gone"))
	require.NoError(t, s.History.PurgeOrgs(ctx))
	assert.Zero(t, count(t, s, `intake WHERE coalesce(data, decision, metadata) IS NOT NULL`))

	require.NoError(t, s.Intake.Drain(ctx))
	assert.Equal(t, []string{"1 kyc.request.approved"}, history(t, s, "req_1"))
	require.NoError(t, s.History.Tidy(ctx))
	kept := refusals(t, s)
	require.Len(t, kept, 2)
	assert.Contains(t, kept[0].Reason, "erased")

	call(t, s.DB, `publish('acme', 'a', '1', 'waits')`)
	s.DB.Advance(s.Retention + time.Minute)
	require.NoError(t, s.History.Tidy(ctx))
	assert.Empty(t, refusals(t, s))
	assert.Equal(t, 1, count(t, s, "intake"))
}
