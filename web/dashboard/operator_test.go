package dashboard_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates/paths"
)

func TestOperatorsFindTroubledOrganisationsFirst(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	for i := range 26 {
		s.AddOrg(t, fmt.Sprintf("calm-%02d", i))
	}
	s.AddOrg(t, "zeta")
	s.ChangeEndpoint(t, s.AddEndpoint(t, "zeta", apptest.NewReceiver(t, http.StatusOK).URL), endpoint.Change{Paused: new(true)})
	s.Publish(t, "zeta")
	operator := signedIn(t, s, account.Operator, "")

	first := operator.get(paths.OperatorOrgs).text
	assert.Regexp(t, `(?s)zeta Ltd.*1 Paused.*1 waiting.*calm-00 Ltd.*page=2`, first)
	assert.NotContains(t, first, "calm-25")
	for _, page := range []string{"2", "9223372036854775807"} {
		assert.Contains(t, operator.get(paths.With(paths.OperatorOrgs, "page", page)).text, "calm-25")
	}
	assert.NotContains(t, operator.get(paths.With(paths.OperatorOrgs, "show", "troubled")).text, "calm-")
	assert.NotContains(t, operator.get(paths.With(paths.OperatorOrgs, "q", " CALM-1 ")).text, "zeta")
	assert.Equal(t, http.StatusUnprocessableEntity, operator.get(paths.With(paths.OperatorOrgs, "q", "a\x00")).status)
	assert.Contains(t, operator.get(paths.With(paths.OperatorBacklog, "org", "calm-00")).text, "Nothing is waiting")
}

func TestBacklogTellsDueFromScheduledAndHeldAndStopsCounting(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	url := apptest.NewReceiver(t, http.StatusOK).URL
	behind, paused, deleted := s.AddEndpoint(t, "acme", url), s.AddEndpoint(t, "acme", url), s.AddEndpoint(t, "acme", url)
	s.ChangeEndpoint(t, paused, endpoint.Change{Paused: new(true)})
	require.NoError(t, s.Endpoints.Delete(t.Context(), account.CommandLine, deleted.Ref()))
	s.Stop() // so that what is due stays in the queue
	now := s.DB.Now()
	enqueue := func(to *endpoint.Endpoint, lane delivery.Lane, count int, due time.Duration) {
		_, err := s.DB.ExecContext(t.Context(), `INSERT INTO kurier.queue (org_id, event_seq, endpoint_id, due, lane, weight, thin)
			SELECT 'acme', 2 * n + $3, $1, $2, $3, 1, false FROM generate_series(1, $4) n`, to.ID, now.Add(due), int(lane), count)
		require.NoError(t, err)
	}
	enqueue(behind, delivery.FreshLane, 3, -10*time.Minute)
	enqueue(behind, delivery.BacklogLane, 2, time.Hour)
	enqueue(paused, delivery.BacklogLane, 1500, -time.Hour)
	enqueue(deleted, delivery.FreshLane, 7, -time.Hour)

	queues, err := s.Deliveries.Queues(t.Context())
	require.NoError(t, err)
	require.Len(t, queues, 2)
	assert.Equal(t, behind.Ref(), queues[0].Ref)
	assert.Equal(t, 10*time.Minute, queues[0].Overdue(now).Round(time.Second))
	assert.Zero(t, queues[1].Overdue(now))
	sizes, err := s.Deliveries.CountQueues(t.Context(), queues, nil, queues[1:])
	require.NoError(t, err)
	assert.Equal(t, []delivery.QueueSize{
		{Waiting: delivery.Tally{Count: 1505}, Due: delivery.Tally{Count: 3}}, {}, {Waiting: delivery.Tally{Count: 1500}},
	}, sizes)

	crowd := make([][]delivery.Queue, 50)
	for i := range crowd {
		crowd[i] = queues[1:]
	}
	sizes, err = s.Deliveries.CountQueues(t.Context(), crowd...)
	require.NoError(t, err)
	assert.Equal(t, "1,000+", sizes[0].Waiting.In("en"))
}

func TestARemovedOperatorIsOutAtOnceAndTheLastOneStays(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	owner, operator := signedIn(t, s, account.Owner, "acme"), signedIn(t, s, account.Operator, "")
	s.AddUser(t, "owner@acme.example", account.Operator, "")
	require.Equal(t, http.StatusSeeOther, owner.signIn("owner@acme.example", apptest.Password).status)
	assert.Contains(t, owner.get(paths.Operators).text, "operator@platform.example")

	assert.Contains(t, operator.follow(operator.post(paths.RemoveOperator, "email", " Owner@acme.example")).text, "is no longer an operator")
	assert.Equal(t, http.StatusForbidden, owner.get(paths.Operators).status)
	assert.Equal(t, http.StatusOK, owner.get(paths.Members("acme")).status)
	assert.Contains(t, operator.get(paths.OperatorAudit).text, "Operator removed")
	assert.Equal(t, http.StatusNotFound, operator.post(paths.RemoveOperator, "email", "owner@acme.example").status)
	assert.Equal(t, http.StatusConflict, operator.post(paths.RemoveOperator, "email", "operator@platform.example").status)
}

func TestResendFormKeepsItsInputAndSendsOnce(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	s.AddOrg(t, "acme")
	s.AddOrg(t, "other")
	receiver := apptest.NewReceiver(t, http.StatusBadGateway)
	s.AddEndpoint(t, "acme", receiver.URL)
	event := s.SetStatus(t, "acme", "req_1", "approved")
	s.Await(t, "acme", event, delivery.Failed, 1)
	operator := signedIn(t, s, account.Operator, "")

	for message, fields := range map[string][]string{
		"Say what to resend":       {"ids", " \r\n", "include_delivered", "1"},
		"no heading such as":       {"ids", "req_1,<b>\nreq_2,x"},
		"needs both a start":       {"from", "2020-01-01"},
		"no endpoint with this ID": {"ids", "req_1", "endpoint", "https://\x00"},
	} {
		refused := operator.post(paths.OperatorResend, append(fields, "org", "acme")...)
		assert.Equal(t, http.StatusUnprocessableEntity, refused.status, message)
		assert.Contains(t, refused.text, message)
		assert.Contains(t, refused.text, strings.TrimSpace(fields[1]))
		assert.NotContains(t, refused.html, "<b>")
	}
	assert.Contains(t, operator.post(paths.OperatorResendPreview, "org", "other", "ids", "req_1").text, "Not found in this organisation (1)")

	preview := operator.post(paths.OperatorResendPreview, "org", "acme", "ids", "req_1")
	asOf := regexp.MustCompile(`name="as_of" value="(.*?)"`).FindStringSubmatch(preview.text)[1]
	start := func() answer {
		return operator.post(paths.OperatorResend, "org", "acme", "ids", "req_1", "as_of", asOf)
	}
	assert.Contains(t, start().location(), paths.BulkProgress("acme", "blk_"))
	receiver.Await(t, 2)
	s.Await(t, "acme", event, delivery.Failed, 1)
	assert.Equal(t, paths.Deliveries("acme"), start().location())
	assert.Regexp(t, `(?s)Started a bulk retry.*Previewed a resend`, operator.get(paths.Audit("acme")).text)
}
