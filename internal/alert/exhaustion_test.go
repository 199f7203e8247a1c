package alert_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/mail/inbox"
)

func (f *fixture) publishMany(count int) (requests []string) {
	drafts := make([]event.Draft, count)
	for i := range drafts {
		requests = append(requests, fmt.Sprintf("req_%03d", i))
		drafts[i] = event.Draft{Type: "document.uploaded", RequestID: requests[i], Data: []byte(`{"pages":2}`)}
	}
	_, err := f.Events.PublishBatch(f.t.Context(), org, drafts)
	require.NoError(f.t, err)
	return requests
}

func TestEachOwnerIsToldInTheirLanguage(t *testing.T) {
	f := newFixture(t)
	f.AddUser(t, "inhaber@acme.example", account.Owner, org)
	f.AddUser(t, "admin@acme.example", account.Admin, org)
	_, err := f.DB.ExecContext(t.Context(), `UPDATE kurier.users SET language = 'de'`)
	require.NoError(t, err)
	id := f.SetStatus(t, org, "-req_1", "approved")

	english := f.mailTo(f.owner, "exhausted for request -req_1")
	for _, part := range []string{english.Text, english.HTML} {
		for _, want := range []string{id, "kyc.request.approved", f.receiver.URL, "503 Service Unavailable", "down or overloaded"} {
			assert.Contains(t, part, want)
		}
	}
	assert.Equal(t, f.URL+"/orgs/acme/kyc/settings/webhooks/deliveries?status=failed&status=exhausted", english.Link())
	assert.Equal(t, "'-req_1", attached(t, english)[0][0])
	assert.Contains(t, f.mailTo("inhaber@acme.example", "Anfrage -req_1 ausgeschöpft").Text, "ausgefallen oder überlastet")
	assert.Equal(t, 2, f.queued(alert.KindExhausted), "the admin gets none")
}

func TestFiveHundredGiveOnePromptMailAndOneDigest(t *testing.T) {
	f := newFixture(t)
	answers := f.receiver.Hold()
	requests := f.publishMany(500)
	answers <- http.StatusServiceUnavailable
	prompt := f.mail("exhausted")
	f.receiver.Answer(http.StatusServiceUnavailable)
	apptest.Eventually(t, func(c *assert.CollectT) {
		for released := true; released; {
			select {
			case answers <- http.StatusServiceUnavailable:
			default:
				released = false
			}
		}
		counts, err := f.Deliveries.Counts(t.Context(), org, delivery.Filter{}, delivery.Exhausted)
		require.NoError(c, err)
		assert.Equal(c, 500, counts[delivery.Exhausted])
	})
	assert.Zero(t, f.queued(alert.KindDigest), "the window is open")

	f.DB.Advance(10 * time.Minute)
	digest := f.mail("more webhook deliveries are exhausted")
	var named []string
	for _, row := range append(attached(t, prompt), attached(t, digest)...) {
		named = append(named, row[0])
	}
	assert.ElementsMatch(t, requests, named)
	assert.Equal(t, 50, strings.Count(digest.Text, "Request ID: req_"))
	assert.Equal(t, [2]int{1, 1}, [2]int{f.queued(alert.KindExhausted), f.queued(alert.KindDigest)})
}

func TestADigestExplainsEachDifferentResultOnce(t *testing.T) {
	f := newFixture(t)
	f.mail(f.exhaust())
	f.exhaust()
	f.exhaust()
	last := f.attempt(http.StatusNotFound, delivery.Exhausted)
	f.DB.Advance(10 * time.Minute)

	text := f.mail(last).Text
	assert.Equal(t, 2, strings.Count(text, f.receiver.URL+" → 503 Service Unavailable"))
	assert.Equal(t, 1, strings.Count(text, f.receiver.URL+" → 404 Not Found"))
	assert.Equal(t, 1, strings.Count(text, "down or overloaded"))
}

func TestTheWindowDoublesAndFallsBack(t *testing.T) {
	f := newFixture(t, window(time.Hour))
	f.exhaust()
	require.Equal(t, 1, f.queued(alert.KindExhausted))
	for digests, hours := range []int{1, 2, 4, 6, 6} {
		f.exhaust()
		f.DB.Advance(time.Duration(hours)*time.Hour - 5*time.Minute)
		require.Equal(t, digests, f.queued(alert.KindDigest), "before %d h are over", hours)
		f.DB.Advance(5 * time.Minute)
		require.Equal(t, digests+1, f.queued(alert.KindDigest), "after %d h", hours)
	}
	f.DB.Advance(6 * time.Hour)
	assert.Contains(t, f.mail(f.exhaust()).Text, "within 1 hour,")
	assert.Equal(t, 2, f.queued(alert.KindExhausted))
}

func TestNoWindowAndTwoProcessesSendOneMailEach(t *testing.T) {
	f := newFixture(t, window(0))
	peer := f.Peer(t)
	requests := f.publishMany(30)
	f.AwaitCount(t, org, delivery.Exhausted, 30)
	done := make(chan error)
	go func() { done <- peer.Alerts.MailExhaustions(t.Context()) }()
	assert.Equal(t, 30, f.queued(alert.KindExhausted))
	require.NoError(t, <-done)

	var named []string
	for _, message := range f.Inbox.WaitFor(t, 30, func(m inbox.Message) bool { return len(m.Attachments) > 0 }) {
		named = append(named, attached(t, message)[0][0])
	}
	assert.ElementsMatch(t, requests, named)
}

func TestAWindowOutlivesItsProcessAndItsEndpoint(t *testing.T) {
	f := newFixture(t)
	f.mail(f.exhaust())
	second := f.exhaust()
	require.NoError(t, f.Endpoints.Delete(t.Context(), account.CommandLine, f.endpoint.Ref()))
	f.Stop()
	peers := []*apptest.Server{f.Peer(t), f.Peer(t)}
	for _, peer := range peers {
		peer.DB.Advance(10 * time.Minute)
	}
	assert.Contains(t, f.mailTo(f.owner, second).Text, f.receiver.URL)
	assert.Equal(t, 1, f.queued(alert.KindDigest))
}

func TestMoreThanTenThousandAreLinked(t *testing.T) {
	f := newFixture(t)
	_, err := f.DB.ExecContext(t.Context(), `
		INSERT INTO kurier.alert_exhaustions (org_id, due_at, event_seq, endpoint_id, event_id, type, request_id, ended_at, status_code, fault, error, location)
		SELECT $1, 'epoch', n, $2, 'evt_' || n, 'a.b', 'req_' || n, $3, 500, '', '', '' FROM generate_series(1, 20001) n`,
		org, f.endpoint.ID, f.DB.Now())
	require.NoError(t, err)
	message := f.mail("20,001 webhook deliveries are exhausted")
	assert.Empty(t, message.Attachments)
	assert.Contains(t, message.Text, "/deliveries.csv?status=exhausted")
	assert.Equal(t, 50, strings.Count(message.Text, "Request ID: req_"))
	assert.Equal(t, 1, f.queued(alert.KindExhausted))
}

func TestMailWaitsForAnSMTPServer(t *testing.T) {
	var working app.Config
	f := newFixture(t, func(c *app.Config) { working, c.SMTP = *c, nil })
	id := f.exhaust()
	require.Equal(t, 1, f.queued(alert.KindExhausted))
	assert.Zero(t, f.Inbox.Greetings())
	f.Peer(t, func(c *app.Config) { c.SMTP = working.SMTP })
	assert.Contains(t, f.mail(id).Subject, "exhausted")
}

func TestADeletedOrganisationGetsNothing(t *testing.T) {
	f := newFixture(t)
	f.mail(f.exhaust())
	f.exhaust()
	require.NoError(t, f.Accounts.DeleteOrg(t.Context(), account.CommandLine, org))
	f.DB.Advance(time.Hour)
	assert.Zero(t, f.queued(alert.KindDigest))
}
