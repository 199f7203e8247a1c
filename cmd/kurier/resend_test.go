package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestResendBesideAServerAndWithoutOne(t *testing.T) {
	t.Parallel()
	database := pgtest.MigratedURL(t)
	settings := kuriertest.OnDatabase(database).With(kuriertest.Settings{"KURIER_RETRY_SCHEDULE": "1h", "TZ": "Asia/Tokyo"})
	server, receiver := kuriertest.Serve(t, settings), apptest.NewReceiver(t, http.StatusBadGateway)
	server.AddOrg(t, "acme")
	server.AddEndpoint(t, "acme", receiver.URL)
	const published = 1003 // more than one chunk of a bulk retry
	events := make([]kuriertest.Object, published)
	for i := range events {
		events[i] = kuriertest.Object{"type": "document.uploaded", "request_id": fmt.Sprint("req_", i), "data": kuriertest.Object{}}
	}
	for _, batch := range [][]kuriertest.Object{events[:500], events[500:]} {
		server.Must(t, http.MethodPost, "/orgs/acme/events/batch", kuriertest.Object{"events": batch}, nil)
	}
	settled := func(status string) {
		kuriertest.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, server.Deliveries(c, "acme", "status="+status)) })
	}
	settled("pending")
	receiver.Answer(http.StatusOK)
	resend := func(stdin string, args ...string) string {
		output, code := kuriertest.Run(t, settings, stdin, append([]string{"resend", "--org", "acme"}, args...)...)
		require.Zero(t, code, output)
		return output
	}

	output := resend("", "--request-id", "req_0,req_1", "req_typo", "--dry-run")
	assert.Regexp(t, `To send: +2\n`, output)
	assert.Contains(t, output, "Not found in this organisation (1):\n  req_typo\n")
	assert.Contains(t, output, "nothing was queued")

	output = resend("Report\r\nparent;Request ID\r\nreq_2;req_0\r\n", "--file", "-", "--endpoint", receiver.URL)
	assert.Contains(t, output, "Queued 1 delivery.")
	assert.Contains(t, string(receiver.Await(t, published+1)[published].Body), `"req_0"`)
	settled("pending")
	assert.Regexp(t, `already delivered \(1\):\n  req_0\n+Nothing to send`, resend("", "--request-id", "req_0"))

	server.Stop()
	output = resend("", "--from", "2020-01-01", "--to", time.Now().AddDate(0, 0, 2).Format(time.DateOnly))
	assert.Contains(t, output, "Asia/Tokyo was assumed")
	assert.Contains(t, output, "Queued 1,002 deliveries.")
	assert.Contains(t, output, "wait for `kurier serve`")
	server = kuriertest.Serve(t, settings)
	settled("pending&status=failed")
	assert.Len(t, receiver.Got(), 2*published)

	var actors []string
	require.NoError(t, pgtest.Connect(t, database).Select(&actors, `SELECT actor_kind FROM kurier.audit_log WHERE action = 'delivery.bulk_started'`))
	assert.Equal(t, []string{"command_line", "command_line"}, actors)
}

func TestResendNamesTheFlagAtFault(t *testing.T) {
	t.Parallel()
	settings := kuriertest.OnDatabase(pgtest.MigratedURL(t))
	workbook := filepath.Join(t.TempDir(), "ids.xlsx")
	require.NoError(t, os.WriteFile(workbook, []byte("PK\x03\x04\x14\x00"), 0o600))
	for message, args := range map[string][]string{
		"--org: There is no organisation":     {"--request-id", "req_1"},
		"--request-id: The list has no":       {"--request-id", ""},
		"--file: This is not a text file":     {"--file", workbook},
		"--column: Line 1 has several":        {"--file", "-"},
		"--endpoint: The organisation has no": {"--request-id", "req_1", "--endpoint", ""},
		"not more than one list":              {"--file", "-", "--request-id", "req_1"},
		"quote a time that has a space":       {"--from", "2027-01-01", "14:30"},
	} {
		output, code := kuriertest.Run(t, settings, "a,b\nreq_1,req_2\n", append([]string{"resend", "--org", "acme"}, args...)...)
		assert.NotZero(t, code, message)
		assert.Contains(t, output, message)
	}
}
