package intake_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/ident"
)

func TestOnlyACommitSends(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	undone, slow := begin(t, s), begin(t, s)
	call(t, undone, `publish('acme', 'a', '1')`)
	call(t, undone, `put_request('acme', 'req_1', 'approved')`)
	require.NoError(t, undone.Rollback())
	late := call(t, slow, `put_request('acme', 'req_2', ' Approved ', '{"risk": "low"}')`)
	slow.MustExec(`SAVEPOINT s; SELECT kurier.publish('acme', 'a', '2'); ROLLBACK TO s`)

	first := call(t, s.DB, `publish('acme', 'a', '3')`)
	assert.Equal(t, first, receiver.Await(t, 1)[0].EventID())
	require.NoError(t, slow.Commit())

	got := receiver.Await(t, 2)[1]
	assert.Equal(t, late, got.EventID())
	assert.Contains(t, string(got.Body), `"sequence":1,"data":{"id":"req_2","status":"approved","decision":{"risk": "low"},"metadata":null`)
	assert.Equal(t, 2, count(t, s, "events"))
	assert.Zero(t, count(t, s, "intake"))
	require.Len(t, first, len(event.NewID(0)))
	seq, _ := ident.Parse("evt_", first[:len("evt_")+ident.TextLength])
	assert.WithinDuration(t, s.DB.Now(), seq.Time(), time.Minute)
}

func TestDataArrivesByteForByte(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	const odd = `{"z":  1.50, "a":"Jürgen \u0000 \ud800 \\", "z":123456789012345678901234567890}`
	deep := strings.Repeat("[", 64) + `"[{\"[\\"` + strings.Repeat("]", 64)
	largest := `"` + strings.Repeat("x", event.MaxDataBytes-2) + `"`
	want := map[string]string{
		call(t, s.DB, `publish('acme', 'a', '`+odd+`')`):                        odd,
		call(t, s.DB, `publish('acme', 'a', $1)`, odd):                          odd,
		call(t, s.DB, `publish('acme', 'a', $1::text)`, odd+"\n"):               odd,
		call(t, s.DB, `publish('acme', 'a', $1::json)`, odd):                    odd,
		call(t, s.DB, `publish('acme', 'a', $1::varchar)`, deep):                deep,
		call(t, s.DB, `publish('acme' COLLATE "POSIX", 'a', $1, 'x')`, largest): largest,
		call(t, s.DB, `publish('acme', 'a', jsonb_build_object('pages', 2))`):   `{"pages": 2}`,
	}
	for _, got := range receiver.Await(t, len(want)) {
		assert.True(t, strings.HasSuffix(string(got.Body), bodyEnd(want[got.EventID()])), "%.200s", got.Body)
	}
}

func TestTheSameIDAgainSendsNothing(t *testing.T) {
	t.Parallel()
	s := idle(t)
	const again = `publish('acme', 'a', '{}', 'once', 'req_1')`
	one, other := begin(t, s), begin(t, s)
	assert.Equal(t, []string{"once", "once", "once"}, []string{call(t, one, again), call(t, one, again), call(t, other, again)})
	require.NoError(t, one.Commit())
	require.NoError(t, other.Commit())
	require.NoError(t, s.Intake.Drain(t.Context()))
	call(t, s.DB, again)

	assert.Equal(t, 1, count(t, s, "deliveries"))
	assert.Zero(t, count(t, s, "intake"))
}

func TestARequestsChangesApplyInTheOrderOfCommits(t *testing.T) {
	t.Parallel()
	s := idle(t)
	calledFirst, committedFirst := begin(t, s), begin(t, s)
	call(t, calledFirst, `put_request('acme', 'req_1', 'approved')`)
	call(t, calledFirst, `publish('acme', 'note', '1', request_id => 'req_1')`)
	call(t, calledFirst, `put_request('acme', 'req_1', 'rejected', metadata => '{}'::jsonb)`)
	call(t, committedFirst, `put_request('acme', 'req_1', 'review')`)
	require.NoError(t, committedFirst.Commit())
	require.NoError(t, calledFirst.Commit())
	call(t, s.DB, `put_request('acme', 'req_1', 'rejected', NULL, '{ }')`)
	// The time that the others wait does not make this one out of date.
	call(t, s.DB, `put_request('acme', 'req_1', 'expired', occurred_at => clock_timestamp())`)
	s.DB.Advance(time.Hour)

	require.NoError(t, s.Intake.Drain(t.Context()))

	assert.Equal(t, []string{"1 kyc.request.review", "2 kyc.request.approved", "note", "3 kyc.request.rejected", "4 kyc.request.expired"}, history(t, s, "req_1"))
	assert.Empty(t, refusals(t, s))
}

func TestManyProcessesPublishEachRowOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	peers := []*apptest.Server{s, s.Peer(t), s.Peer(t)}
	var drains sync.WaitGroup
	for round := range 3 {
		s.DB.MustExec(`SELECT kurier.put_request('acme', 'req_' || n % 4, 'review', n::text) FROM generate_series($1::int, $1 + 199) n`, round*200)
		for _, peer := range peers {
			drains.Go(func() { _ = peer.Intake.Drain(t.Context()) }) // One that loses a race leaves its rows waiting.
		}
	}
	drains.Wait()
	awaitDrained(t, s)

	assert.Equal(t, 600, count(t, s, `events WHERE (convert_from(data, 'UTF8')::json ->> 'decision')::int / 4 + 1 = version`))
	assert.Equal(t, 600, count(t, s, "events"))
	s.AwaitCount(t, "acme", delivery.Delivered, 600)
}

func TestADrainThatIsCutOffLosesNothing(t *testing.T) {
	t.Parallel()
	s := idle(t)
	call(t, s.DB, `put_request('acme', 'req_1', 'approved')`)
	obstacle := begin(t, s)
	obstacle.MustExec(`LOCK kurier.events`)
	require.Error(t, s.Intake.Drain(t.Context()))
	require.NoError(t, obstacle.Rollback())
	assert.Zero(t, count(t, s, "requests"))

	require.NoError(t, s.Intake.Drain(t.Context()))
	assert.Equal(t, []string{"1 kyc.request.approved"}, history(t, s, "req_1"))
}

func TestLateRefusalsAreKeptAndBlockNothing(t *testing.T) {
	t.Parallel()
	s := idle(t)
	s.AddOrg(t, "gone")
	loser := begin(t, s)
	call(t, loser, `publish('acme', 'a', '"lost"', 'taken')`)
	call(t, loser, `put_request('acme', 'req_1', 'review', occurred_at => '2020-01-01Z')`)
	call(t, loser, `publish('gone', 'a', '1')`)
	call(t, loser, `put_request('acme', 'req_2', 'approved')`)
	call(t, loser, `publish('acme', 'a', '1', 'behind')`)
	call(t, s.DB, `publish('acme', 'a', '"won"', 'taken')`)
	call(t, s.DB, `put_request('acme', 'req_1', 'approved', occurred_at => '2020-01-02Z')`)
	require.NoError(t, loser.Commit())
	s.DB.Advance(time.Second)
	s.SetStatus(t, "acme", "req_2", "rejected")
	require.NoError(t, s.Accounts.DeleteOrg(t.Context(), account.CommandLine, "gone"))

	require.NoError(t, s.Intake.Drain(t.Context()))

	kept := refusals(t, s)
	require.Len(t, kept, 4)
	for i, reason := range []string{"older than the stored one", "no such organisation", "occurred at 2020-01-02T00:00:00Z", "with other content"} {
		assert.Contains(t, kept[i].Reason, reason)
	}
	assert.Equal(t, `"lost"`, string(kept[3].Data))
	assert.Equal(t, []string{"1 kyc.request.rejected"}, history(t, s, "req_2"))
	assert.Equal(t, 1, count(t, s, `events WHERE id = 'behind'`))

	_, next, err := s.Intake.Refusals(t.Context(), i18n.German, "", 3)
	require.NoError(t, err)
	rest, next, err := s.Intake.Refusals(t.Context(), i18n.German, next, 3)
	require.NoError(t, err)
	require.Len(t, rest, 1)
	assert.Empty(t, next)
	assert.Equal(t, i18n.German.T("event.changed", "ID", "taken"), rest[0].Reason)
}
