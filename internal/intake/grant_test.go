package intake_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
)

func TestTheManualsGrantAllowsPublishingAndNothingElse(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	role := s.DB.NewID().Text("platform_") // Roles outlive a test's database.
	as := func(statement string) error {
		tx := begin(t, s)
		defer tx.Rollback() //nolint:errcheck // It has nothing to undo after a commit.
		tx.MustExec(`SET LOCAL SESSION AUTHORIZATION ` + role)
		if _, err := tx.Exec(statement); err != nil {
			return err
		}
		return tx.Commit()
	}
	forbidden := func(statement string) {
		assert.NotNil(t, pq.As(as(statement), pqerror.InsufficientPrivilege), statement)
	}
	manual, err := os.ReadFile("../../docs/sql.md")
	require.NoError(t, err)
	grants := regexp.MustCompile(`(?m)^GRANT .*;$`).FindAllString(strings.ReplaceAll(string(manual), "platform_app", role), -1)
	require.Len(t, grants, 2)

	s.DB.MustExec(`CREATE ROLE ` + role + `; ` + grants[0])
	forbidden(`SELECT kurier.publish('acme', 'a', '1')`)
	forbidden(`SELECT kurier.put_request('acme', 'req_1', 'approved')`)

	s.DB.MustExec(grants[1])
	require.NoError(t, as(`SET LOCAL search_path = ''; SELECT kurier.publish('acme', 'a', '1'), kurier.put_request('acme', 'req_1', 'approved')`))
	assert.Len(t, receiver.Await(t, 2), 2)
	forbidden(`SELECT kurier.check_org('acme')`)
	forbidden(`SELECT kurier.write_position()`)
	var open []string
	require.NoError(t, s.DB.Select(&open, `
		SELECT relname FROM pg_class WHERE relnamespace = 'kurier'::regnamespace AND relkind = 'r'
			AND has_table_privilege($1, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
		UNION ALL
		SELECT proname FROM pg_proc WHERE pronamespace = 'kurier'::regnamespace AND prosecdef
			AND (has_function_privilege($1, oid, 'EXECUTE') OR 'search_path=pg_catalog, pg_temp' <> ALL (coalesce(proconfig, '{}')))`, role))
	assert.ElementsMatch(t, []string{"publish", "put_request"}, open)
}
