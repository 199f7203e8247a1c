package kyc_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/postgres"
)

// FuzzCursors gives one text to each list with a cursor of its own. None may fail in a way that would be a 500.
func FuzzCursors(f *testing.F) {
	s := apptest.Start(f)
	s.AddOrg(f, "acme")
	s.SetStatus(f, "acme", "req_1", "approved")
	for _, seed := range []string{"7vvvvvvvvvvvv", "7vvvvvvvvvvvv.req_1", "0 1 2", "1 req_1", "-9223372036854775808.a", "9223372036854775807 1 \x00", "1.\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		ctx, page, errs := t.Context(), account.Page{Cursor: cursor, Limit: 1}, map[string]error{}
		_, _, errs["events"] = s.Events.List(ctx, "acme", event.Filter{}, cursor, 1)
		_, _, _, errs["catch-up on events"] = s.Events.CatchUp(ctx, "acme", time.Time{}, cursor, 1)
		_, _, errs["requests"] = s.Requests.List(ctx, "acme", kyc.Filter{}, cursor, 1)
		_, _, _, errs["catch-up on requests"] = s.Requests.CatchUp(ctx, "acme", time.Time{}, cursor, 1)
		_, _, errs["organisations"] = s.Accounts.Orgs(ctx, "", page)
		_, _, errs["audit log"] = s.Accounts.AuditLog(ctx, "acme", page)
		for list, err := range errs {
			if err != nil {
				require.NotNil(t, postgres.Problem(err), "%s: %v", list, err)
			}
		}
	})
}
