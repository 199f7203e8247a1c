package dispatch

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/retry"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
)

// attempt uses a lease, whether it was handed off or claimed. Shutdown waits for it.
func (d *Dispatcher) attempt(lease delivery.Lease, e *event.Event) {
	ctx := context.Background()
	set, err := d.Endpoints.Cached(ctx, lease.Org)
	to := set.Find(lease.Endpoint)
	// Past its lease, as after a freeze of this process, another process may be sending the same.
	outOfTime := d.DB.Now().Add(d.longestAttempt(to)).After(lease.Until)
	if err != nil || to == nil || to.Paused() || outOfTime || e == nil || e.Data == nil {
		if err := d.Deliveries.GiveBack(ctx, lease); err != nil {
			slog.DebugContext(ctx, "an unused lease is left to run out", "error", err)
		}
		d.Release(lease)
		return
	}

	result := &delivery.Result{Key: lease.Key, Token: lease.Token, HandOff: lease.HandOff, EventID: e.ID, Type: e.Type, RequestID: e.RequestID}
	thin := lease.Thin || to.Thin // Switching it on also covers what was queued before.
	result.Attempt = d.send(ctx, to, signing.Message{EventID: e.ID, Type: e.Type, Attempt: lease.Attempts + 1, Body: e.Body(thin)})
	result.Round, result.Thin, result.Early = lease.Round, thin, lease.Early
	level := slog.LevelDebug
	if !result.Succeeded() {
		level = slog.LevelInfo
		if wait, again := d.Schedule.Wait(result.Number, result.RetryAfter); again && !lease.Early {
			result.RetryAt, result.LastWait = result.EndedAt().Add(wait), result.Number == len(d.Schedule)
		}
	}
	if slog.Default().Enabled(ctx, level) {
		slog.Log(ctx, level, "attempt", "org", lease.Org, "delivery", lease.String(), "event", e.ID, "number", result.Number,
			"status", result.StatusCode, "fault", result.Fault, "duration", result.Duration)
	}
	for _, tell := range d.OnAttempt {
		tell(e, result)
	}
	outcome := result.Outcome // From here on, the result is the recorder's.
	d.recorder.add(result)
	d.slots.release(lease, outcome, d.DB.Now())
}

func (d *Dispatcher) longestAttempt(to *endpoint.Endpoint) time.Duration {
	if to != nil && to.Identity().Auth.Type == sender.AuthOAuth2 {
		return d.Timeout + sender.TokenTime
	}
	return d.Timeout
}

// SendTest sends a test event to an endpoint, even a paused one, and waits for the result. The
// event is tried once and is not stored, so it counts toward no health figure or email.
func (d *Dispatcher) SendTest(ctx context.Context, ref endpoint.Ref) (attempt delivery.Attempt, sent signing.Message, _ error) {
	to, err := d.Endpoints.Get(ctx, ref)
	if err != nil {
		return attempt, sent, err
	}
	seq := d.DB.NewID()
	e := event.Event{
		Key: event.Key{Org: ref.Org, Seq: seq}, ID: event.NewID(seq), Type: event.TestType,
		Data: []byte(`{"endpoint_id":"` + to.ID.String() + `"}`),
	}
	sent = signing.Message{EventID: e.ID, Type: e.Type, Attempt: 1, Body: e.Body(to.Thin)}
	return d.send(ctx, to, sent), sent, nil
}

// send signs and posts a message, and returns the attempt in the form that may be stored.
func (d *Dispatcher) send(ctx context.Context, to *endpoint.Endpoint, message signing.Message) delivery.Attempt {
	request := sender.Request{URL: to.Target(), Header: make(http.Header, 10), Body: message.Body}
	for _, custom := range to.Headers() {
		request.Header[custom.Name] = []string{custom.Value}
		request.Conceal = append(request.Conceal, custom.Value)
	}
	startedAt := d.DB.Now()
	// The receiver compares the signature's time with its own clock, not with the database's.
	stamp := d.Signer.Sign(request.Header, message, to.Keys(startedAt), time.Now())
	var answer sender.Result
	if identity := to.Identity(); identity == (sender.Identity{}) {
		answer = d.Sender.Send(ctx, request)
	} else {
		answer = d.Sender.SendAs(ctx, to.Org+"/"+to.ID.String(), identity, request)
	}
	attempt := delivery.Attempt{
		Number: message.Attempt, StartedAt: startedAt, Duration: answer.Duration,
		Outcome: delivery.Outcome{StatusCode: answer.Status, Fault: answer.Fault, Error: answer.Error, Location: answer.Location},
		URL:     to.URL(), Stamp: stamp, MaskedHeaders: maskedHeaders(to), ResponseHead: answer.Head, ResponseBody: answer.Body,
	}
	if !answer.Delivered() {
		attempt.RetryAfter = retry.ParseRetryAfter(answer.RetryAfter, time.Now())
	}
	return attempt
}

// maskedHeaders returns [delivery.Attempt.MaskedHeaders].
func maskedHeaders(to *endpoint.Endpoint) string {
	var names []string
	for _, custom := range to.Headers() {
		names = append(names, custom.Name)
	}
	if to.Target().User != nil || to.Identity().Auth.Type != "" {
		names = append(names, "Authorization")
	}
	return strings.Join(names, " ")
}
