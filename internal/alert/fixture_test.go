package alert_test

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/mail/inbox"
)

const org = "acme"

// fixture is an organisation with one endpoint, which answers 503. Unless an option sets a
// schedule, the first failure exhausts a delivery.
type fixture struct {
	*apptest.Server
	t        *testing.T
	owner    string
	receiver *apptest.Receiver
	endpoint *endpoint.Endpoint
}

func newFixture(t *testing.T, options ...apptest.Option) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{t: t, Server: apptest.Start(t, append([]apptest.Option{apptest.Schedule()}, options...)...)}
	f.owner, f.receiver = f.AddOrg(t, org), apptest.NewReceiver(t, 503)
	f.endpoint = f.AddEndpoint(t, org, strings.Replace(f.receiver.URL, "://", "://user-name:pass-word@", 1)+"?token=query-secret")
	return f
}

func window(length time.Duration) apptest.Option {
	return func(c *app.Config) { c.MailWindow = length }
}

// attempt publishes an event, has its first attempt answered, and waits until that is recorded.
func (f *fixture) attempt(answer int, want delivery.Status) string {
	f.t.Helper()
	f.receiver.Answer(answer)
	id := f.Publish(f.t, org)
	f.Await(f.t, org, id, want, 1)
	return id
}

func (f *fixture) exhaust() string { return f.attempt(503, delivery.Exhausted) }

// queued does all the work that is due, and counts the mails of a kind that were ever queued.
func (f *fixture) queued(kind string) (count int) {
	f.t.Helper()
	ctx := f.t.Context()
	// A pass skips what the background work holds, so the tables say when both are done.
	apptest.Eventually(f.t, func(c *assert.CollectT) {
		_, err := f.Health.Fold(ctx)
		require.NoError(c, err)
		require.NoError(c, f.Alerts.MailExhaustions(ctx))
		require.NoError(c, f.Alerts.MailWarnings(ctx))
		var waiting bool
		require.NoError(c, f.DB.GetContext(ctx, &waiting, `SELECT EXISTS (SELECT FROM kurier.health_intake)
			OR EXISTS (SELECT FROM kurier.alert_last_waits) OR EXISTS (SELECT FROM kurier.alert_exhaustions WHERE due_at <= $1)`, f.DB.Now()))
		require.False(c, waiting)
		require.NoError(c, f.Alerts.PauseOverdue(ctx))
	})
	require.NoError(f.t, f.DB.GetContext(ctx, &count, `SELECT count(*) FROM kurier.mails WHERE kind = $1`, kind))
	return count
}

// mail does the work that is due, and returns the owner's mail that contains the text.
func (f *fixture) mail(text string) inbox.Message {
	f.t.Helper()
	f.queued("")
	require.NoError(f.t, f.Mail.SendDue(f.t.Context()))
	return f.mailTo(f.owner, text)
}

// mailTo leaves the work to the background, and checks that the mail gives nothing away.
func (f *fixture) mailTo(recipient, text string) inbox.Message {
	f.t.Helper()
	message := f.Inbox.Wait(f.t, recipient, text)
	parts := []string{message.Subject, message.Text, message.HTML}
	for _, attachment := range message.Attachments {
		parts = append(parts, string(attachment.Data))
	}
	for _, hidden := range []string{"user-name", "pass-word", "token=", "query-secret", "pages", "whsec_", "<no value>"} {
		assert.NotContains(f.t, strings.Join(parts, "\n"), hidden)
	}
	return message
}

// attached returns the rows of a mail's CSV, below its header.
func attached(t *testing.T, message inbox.Message) [][]string {
	t.Helper()
	require.Len(t, message.Attachments, 1)
	rows, err := csv.NewReader(bytes.NewReader(message.Attachments[0].Data)).ReadAll()
	require.NoError(t, err)
	return rows[1:]
}
