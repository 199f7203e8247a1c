package event_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
)

func storedEvents(t *testing.T, s *apptest.Server) (count int) {
	t.Helper()
	require.NoError(t, s.DB.GetContext(t.Context(), &count, `SELECT count(*) FROM kurier.events`))
	return count
}

func TestTheBodyCarriesDataByteForByte(t *testing.T) {
	t.Parallel()
	const data = "{ \"z\":1e999,\n\t\"a\" : [12345678901234567890123, \"<\\u0000&ü>\"] }"
	s, receiver, to := apptest.Acme(t, http.StatusOK)
	_, err := s.Events.Publish(t.Context(), "acme", event.Draft{ID: "e:1", Type: "doc.seen", RequestID: "req_1", Data: []byte(data)})
	require.NoError(t, err)
	row := s.Await(t, "acme", "e:1", delivery.Delivered, 1)
	assert.Equal(t, `{"id":"e:1","type":"doc.seen","timestamp":"`+row.EventTime().Format("2006-01-02T15:04:05.000Z")+
		`","org_id":"acme","request_id":"req_1","data":`+data+`}`, string(receiver.Got()[0].Body))

	s.ChangeEndpoint(t, to, endpoint.Change{Thin: new(true)})
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1", "approved"), delivery.Delivered, 1)
	s.Await(t, "acme", s.Publish(t, "acme"), delivery.Delivered, 1)
	assert.Regexp(t, `"request_id":"req_1","sequence":1,"data":\{"status":"approved"\}\}$`, string(receiver.Got()[1].Body))
	assert.Regexp(t, `"org_id":"acme"\}$`, string(receiver.Got()[2].Body))
}

func TestFanOutFollowsSubscriptions(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.Publish(t, "acme")
	assert.Equal(t, 1, storedEvents(t, s), "stored although no endpoint listens")
	wanted := map[*apptest.Receiver]int{}
	for types, count := range map[string]int{"": 3, "kyc.request.*": 2, "KYC.request.approved, document.uploaded": 2, "kyc.request": 0} {
		receiver := apptest.NewReceiver(t, http.StatusOK)
		s.ChangeEndpoint(t, s.AddEndpoint(t, "acme", receiver.URL), endpoint.Change{EventTypes: new(strings.Fields(types))})
		wanted[receiver] = count
	}
	s.SetStatus(t, "acme", "req_1", "review")
	s.SetStatus(t, "acme", "req_1", "approved")
	s.Publish(t, "acme")
	s.AwaitCount(t, "acme", delivery.Delivered, 7)
	for receiver, count := range wanted {
		assert.Len(t, receiver.Got(), count)
	}
}

func TestConcurrentPublishesOfOneIDMakeOneEvent(t *testing.T) {
	t.Parallel()
	const ids = 20
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	processes := []*apptest.Server{s, s.Peer(t)}
	var publishers sync.WaitGroup
	var created, duplicates, conflicts atomic.Int32
	for i := range ids * 8 {
		publishers.Go(func() {
			draft := event.Draft{ID: fmt.Sprint("e", i/8), Type: "doc.seen", Data: fmt.Append(nil, i%8/4)}
			switch receipt, err := processes[i%2].Events.Publish(t.Context(), "acme", draft); {
			case problem.Is(err, problem.Conflict):
				conflicts.Add(1)
			case !assert.NoError(t, err):
			case receipt.Duplicate:
				duplicates.Add(1)
			default:
				created.Add(1)
			}
		})
	}
	publishers.Wait()
	assert.Equal(t, []int32{ids, 3 * ids, 4 * ids}, []int32{created.Load(), duplicates.Load(), conflicts.Load()})
	s.AwaitCount(t, "acme", delivery.Delivered, ids)
	assert.Len(t, receiver.Got(), ids)
}

func TestABatchIsStoredWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	draft := func(id, data string) event.Draft { return event.Draft{ID: id, Type: "doc.seen", Data: []byte(data)} }
	receipts, err := s.Events.PublishBatch(t.Context(), "acme", []event.Draft{draft("b", "1"), draft("a", "1"), draft("b", "1")})
	require.NoError(t, err)
	assert.Equal(t, []event.Receipt{{ID: "b"}, {ID: "a"}, {ID: "b", Duplicate: true}}, receipts)

	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, test := range []struct {
		bad   event.Draft
		field string
		kind  problem.Kind
	}{
		{draft("a", "2"), "id", problem.Conflict},
		{draft("new", "2"), "id", problem.Conflict},
		{draft("a b", "1"), "id", problem.Invalid},
		{draft("c", ""), "data", problem.Invalid},
		{draft("c", nested(event.MaxDepth+1)), "data", problem.Invalid},
		{draft("c", `"`+strings.Repeat("x", event.MaxDataBytes)+`"`), "data", problem.TooLarge},
		{event.Draft{Type: "KYC.request.approved", Data: []byte("1")}, "type", problem.Invalid},
		{event.Draft{Type: `a"b`, Data: []byte("1")}, "type", problem.Invalid},
		{event.Draft{Type: "a", RequestID: "\x00", Data: []byte("1")}, "request_id", problem.Invalid},
	} {
		_, err := s.Events.PublishBatch(t.Context(), "acme", []event.Draft{draft("new", "1"), test.bad})
		require.True(t, problem.Is(err, test.kind), "%v", err)
		assert.Equal(t, "events[1]."+test.field, problem.From(err).Field)
	}
	_, err = s.Events.Publish(t.Context(), "nobody", draft("a", "1"))
	require.ErrorIs(t, err, account.ErrNoOrg)
	assert.Equal(t, 2, storedEvents(t, s))

	assert.Nil(t, draft("c", nested(event.MaxDepth)).Check())
	assert.Nil(t, draft("c", `["\"`+strings.Repeat("[", 99)+`"]`).Check(), "brackets in a string are no nesting")
}

func TestALockedEventStallsNoNeighbour(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	locked := event.Draft{ID: "locked", Type: "doc.seen", Data: []byte("1")}
	_, err := s.Events.Publish(t.Context(), "acme", locked)
	require.NoError(t, err)
	tx, err := s.DB.BeginTxx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), `SELECT FROM kurier.events FOR UPDATE`)
	require.NoError(t, err)

	var waiting, neighbours sync.WaitGroup
	waiting.Go(func() {
		receipt, err := s.Events.Publish(t.Context(), "acme", locked)
		assert.NoError(t, err)
		assert.True(t, receipt.Duplicate)
	})
	for range 20 {
		neighbours.Go(func() {
			_, err := s.Events.Publish(t.Context(), "acme", event.Draft{Type: "doc.seen", Data: []byte("1")})
			assert.NoError(t, err)
		})
	}
	neighbours.Wait()
	require.NoError(t, tx.Rollback())
	waiting.Wait()
}

func TestACommitThatFailsAfterTheStatementIsNoReceipt(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	s.DB.MustExec(`
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''no commit''; END';
		CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON kurier.events INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.id = 'refused') EXECUTE FUNCTION refuse()`)
	_, err := s.Events.Publish(t.Context(), "acme", event.Draft{ID: "refused", Type: "doc.seen", Data: []byte(`1`)})
	require.ErrorContains(t, err, "no commit")

	s.Await(t, "acme", s.Publish(t, "acme"), delivery.Delivered, 1)
	assert.Len(t, receiver.Got(), 1)
}

func TestAnIDIsADuplicateOnlyInItsOwnOrganisation(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	s.AddOrg(t, "other")
	for _, step := range []struct {
		org       string
		duplicate bool
	}{{"acme", false}, {"other", false}, {"other", true}} {
		receipt, err := s.Events.Publish(t.Context(), step.org, event.Draft{ID: "e:1", Type: "doc.seen", Data: []byte(`"` + step.org + `"`)})
		require.NoError(t, err)
		assert.Equal(t, step.duplicate, receipt.Duplicate, step.org)
	}
}

// stalledHandOff holds up the writers of one organisation's events, and has no slot for any.
type stalledHandOff struct {
	event.HandOff
	org             string
	stalled, resume chan struct{}
}

func (h stalledHandOff) Reserve(to endpoint.Ref, _ int) (time.Time, bool) {
	if to.Org == h.org {
		select {
		case h.stalled <- struct{}{}:
			<-h.resume
		case <-h.resume:
		}
	}
	return time.Time{}, false
}

func TestAWideFanOutHoldsUpNoSingleEvent(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	s.AddOrg(t, "wide")
	for range 20 {
		s.AddEndpoint(t, "wide", receiver.URL)
	}
	s.Stop()
	s.Publish(t, "wide") // The endpoints are now cached, as they are after a call's authorisation.
	handOff := stalledHandOff{HandOff: s.Dispatcher, org: "wide", stalled: make(chan struct{}), resume: make(chan struct{})}
	store, draft := event.NewStore(s.DB, s.Endpoints, handOff), event.Draft{Type: "item", Data: []byte(`{}`)}
	var wide sync.WaitGroup
	wide.Go(func() {
		_, err := store.PublishBatch(t.Context(), "wide", []event.Draft{draft, draft, draft})
		assert.NoError(t, err)
	})
	<-handOff.stalled
	_, err := store.Publish(t.Context(), "acme", draft)
	close(handOff.resume)
	wide.Wait()
	require.NoError(t, err)
}
