package intake_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/problem"
)

// agree checks that SQL refuses with the status, field and words of Go, or that both accept.
func agree(t *testing.T, name string, inGo, inSQL error) {
	t.Helper()
	if inGo == nil {
		assert.NoError(t, inSQL, name)
		return
	}
	want, got := problem.From(inGo), pq.As(inSQL)
	require.NotNil(t, want, "%s: %v", name, inGo)
	require.NotNil(t, got, "%s: only Go says %v", name, inGo)
	words := strings.Replace(want.Error(), "PUT /api/v1/orgs/{org}/kyc/requests/{id}", "kurier.put_request", 1)
	assert.Equal(t, []string{fmt.Sprint("KU", want.Kind), want.Field, words}, []string{string(got.Code), got.Column, got.Message}, name)
}

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

func sized(bytes int) string { return `"ü` + strings.Repeat("x", bytes-4) + `"` }

var (
	oddNames = []string{"", " ", "a b", "a.b", "a:B-1_", "a\n", "ä", "a'--", strings.Repeat("x", 128), strings.Repeat("x", 129)}
	oddJSON  = []string{
		"", "null", "0", `""`, nested(event.MaxDepth), nested(event.MaxDepth + 1), nested(20_000), `["` + strings.Repeat(`\"[`, 99) + `"]`,
		`["\\",` + nested(event.MaxDepth) + `]`, "[" + strings.Repeat("{},", 99) + "[]]", sized(event.MaxDataBytes), sized(event.MaxDataBytes + 1),
	}
)

func TestPublishAgreesWithGo(t *testing.T) {
	t.Parallel()
	s := idle(t)
	s.AddOrg(t, "gone")
	require.NoError(t, s.Accounts.DeleteOrg(t.Context(), account.CommandLine, "gone"))
	try := func(org, eventType, data, id, request string) {
		_, inSQL := s.DB.Exec(`SELECT kurier.publish($1, $2, $3, $4, $5)`, org, eventType, data, id, request)
		_, inGo := s.Events.Publish(t.Context(), org, event.Draft{ID: id, Type: eventType, RequestID: request, Data: []byte(data)})
		agree(t, fmt.Sprintf("%.40q", []string{org, eventType, data, id, request}), inGo, inSQL)
	}
	for _, name := range append([]string{"gone", "ACME", "KYC.Request.approved", "kyc.request.", "kyc.request", "Webhook.Test"}, oddNames...) {
		try(name, "a", "1", "", "")
		try("acme", name, "1", "", "")
		try("acme", "a", "1", name, "")
		try("acme", "a", "1", "", name)
	}
	for _, data := range oddJSON {
		try("acme", "a", data, "", "")
	}
	for range 2 {
		try("acme", "a", "1", "taken", "")
		try("acme", "b", "1", "taken", "")
		try("acme", "a", "2", "taken", "")
		try("acme", "a", "1", "taken", "req_1")
		require.NoError(t, s.Intake.Drain(t.Context()))
	}
	assert.Empty(t, refusals(t, s))
}

func TestPutRequestAgreesWithGo(t *testing.T) {
	t.Parallel()
	s := idle(t)
	try := func(org, id, status, decision, metadata string, at time.Time) {
		tx := begin(t, s)
		_, inSQL := tx.Exec(`SELECT kurier.put_request($1, $2, $3, $4, $5, $6)`, org, id, status, decision, metadata, sql.NullTime{Time: at, Valid: !at.IsZero()})
		require.NoError(t, tx.Rollback())
		_, inGo := s.Requests.Put(t.Context(), kyc.Update{Org: org, ID: id, Status: status, Decision: []byte(decision), Metadata: []byte(metadata), OccurredAt: at})
		agree(t, fmt.Sprintf("%.40q", []string{org, id, status, decision, metadata}), inGo, inSQL)
	}
	var never time.Time
	for _, name := range oddNames {
		try(name, "req_1", "review", "", "", never)
		try("acme", name, "review", "", "", never)
		try("acme", "req_1", name, "", "", never)
	}
	for _, status := range kyc.Statuses {
		try("acme", "req_1", "\t"+strings.ToUpper(string(status))+"\u00a0", "", "", never)
	}
	for _, data := range oddJSON {
		try("acme", "req_1", "review", data, "", never)
		try("acme", "req_1", "review", "1", data, never)
	}
	noon := time.Date(2020, time.May, 10, 12, 0, 10, 0, time.UTC)
	for _, after := range []time.Duration{0, 0, -time.Microsecond, 120 * time.Millisecond, 0} {
		try("acme", "req_timed", "review", "", "", noon.Add(after))
	}
}

func TestWhatOnlySQLCanGetWrongFailsTheTransactionWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	s := idle(t)
	call(t, s.DB, `publish('acme', 'a', '1', 'waiting')`)
	call(t, s.DB, `put_request('acme', 'req_1', 'review', occurred_at => '2020-01-02Z')`)
	for function, want := range map[string]string{
		`publish('acme', 'a', '{"name":Jane}')`:                                "data: This is not valid JSON.",
		`publish('acme', 'a', 42)`:                                             "data: This must be of the type text, json or jsonb.",
		`publish('acme', 'a', NULL)`:                                           "data: This field is required.",
		`publish('acme', 'a', ' null ')`:                                       "data: This field is required.",
		`publish('acme', NULL, '1')`:                                           "type: This field is required.",
		`publish(NULL, 'a', '1')`:                                              "no such organisation",
		`publish('acme', 'a', '2', 'waiting')`:                                 "with other content",
		`put_request('acme', NULL, 'review')`:                                  "id: An ID has",
		`put_request('acme', 'req_1', NULL)`:                                   "status: This must be one of",
		`put_request('acme', 'req_1', 'review', metadata => 'Jane')`:           "metadata: This is not valid JSON.",
		`put_request('acme', 'req_1', 'review', occurred_at => 'infinity')`:    "occurred_at: This is not a time",
		`put_request('acme', 'req_1', 'review', occurred_at => '2020-01-01Z')`: "occurred at 2020-01-02T00:00:00Z",
	} {
		tx := begin(t, s)
		_, err := tx.Exec("SELECT kurier." + function)
		require.ErrorContains(t, err, want, function)
		assert.NotContains(t, pq.As(err).Message+pq.As(err).Detail+pq.As(err).Where, "Jane")
		assert.Error(t, tx.Commit())
	}
}
