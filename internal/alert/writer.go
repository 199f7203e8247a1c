package alert

import (
	"cmp"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/diagnosis"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
)

const (
	undelivered = "?status=failed&status=exhausted"
	noValue     = "–"
)

// writer words one organisation's mails in one language. It is given only endpoints' addresses and
// attempts' outcomes, which hold no payload, credential or query.
type writer struct {
	lang      i18n.Language
	org       account.Org
	publicURL string
}

func (w writer) text(id string, args ...any) string {
	return w.lang.T("alert."+id, append(args, "Org", w.org.Name)...)
}

// whyYou says why the recipient gets a mail that they did not ask for.
func (w writer) whyYou() string {
	if w.org.ID == account.Operations {
		return w.text("as_operator")
	}
	return w.text("as_owner")
}

func (w writer) label(id string) string { return w.text("label." + id) }

func (w writer) fact(label, value string) mail.Fact {
	return mail.Fact{Label: w.label(label), Value: value}
}

func (w writer) time(at time.Time) string { return at.UTC().Format(w.text("time_layout")) }

// duration keeps to whole numbers, in the largest unit that says it closely.
func (w writer) duration(d time.Duration) string {
	unit, name := time.Second, "seconds"
	switch {
	case d >= 3*time.Hour, d >= time.Hour && d%time.Hour == 0:
		unit, name = time.Hour, "hours"
	case d >= 3*time.Minute, d >= time.Minute && d%time.Minute == 0:
		unit, name = time.Minute, "minutes"
	}
	return w.text(name, "Count", max(int(d.Round(unit)/unit), 1))
}

func (w writer) link(path string) string {
	return w.publicURL + "/orgs/" + w.org.ID + "/kyc/settings/webhooks" + path
}

func (w writer) logButton() *mail.Button {
	return &mail.Button{Label: w.text("open_log"), URL: w.link("/deliveries" + undelivered)}
}

func (w writer) endpointButton(id endpoint.ID) *mail.Button {
	return &mail.Button{Label: w.text("open_endpoint"), URL: w.link("/endpoints/" + id.String())}
}

// explain says where an attempt went, how it ended, why, and what to do.
func (w writer) explain(address string, outcome delivery.Outcome) []mail.Fact {
	facts := []mail.Fact{w.fact("endpoint", address), w.fact("result", diagnosis.Result(w.lang, outcome))}
	if found, ok := diagnosis.Of(outcome); ok {
		facts = append(facts, w.fact("cause", found.Cause(w.lang)), w.fact("fix", found.Fix(w.lang)))
	}
	return facts
}

func (w writer) describe(f failure) []mail.Fact {
	return append([]mail.Fact{
		w.fact("request", cmp.Or(f.RequestID, noValue)), w.fact("event", f.EventID), w.fact("type", f.Type),
	}, w.explain(f.Address, f.Outcome)...)
}

func (w writer) lastWait(wait lastWait) mail.Content {
	return mail.Content{
		Subject:    w.text("last_wait.subject"),
		Paragraphs: []string{w.text("last_wait.body", "Time", w.time(wait.RetryAt))},
		Facts:      w.describe(wait.failure),
		Button:     w.logButton(),
		Notes:      []string{w.text("last_wait.note"), w.whyYou()},
	}
}

func (w writer) paused(e *endpoint.Endpoint, state health.State) mail.Content {
	return mail.Content{
		Subject:    w.text("paused.subject"),
		Paragraphs: []string{w.text("paused.body", "Days", int(health.PauseAfter/day)), w.text("paused.next")},
		Facts:      append(w.explain(e.Address, state.LastFailure), w.fact("failing_since", w.time(state.FailingSince))),
		Button:     w.endpointButton(e.ID),
		Notes:      []string{w.whyYou()},
	}
}

func (w writer) httpErrors(address string, u *health.Update) mail.Content {
	return mail.Content{
		Subject:    w.text("errors.subject"),
		Paragraphs: []string{w.text("errors.body", "Time", w.time(u.HTTPError.At))},
		Facts:      w.explain(address, u.HTTPError.Outcome),
		Button:     w.endpointButton(u.Endpoint),
		Notes:      []string{w.text("no_repeat"), w.text("as_chosen")},
	}
}

func (w writer) slow(address string, u *health.Update, hour health.Tally) mail.Content {
	millis := func(d time.Duration) string { return w.lang.Number(d.Milliseconds()) + " ms" }
	return mail.Content{
		Subject:    w.text("slow.subject"),
		Paragraphs: []string{w.text("slow.body", "Limit", millis(health.SlowMedian))},
		Facts: []mail.Fact{
			w.fact("endpoint", address), w.fact("median", millis(hour.Median())), w.fact("p95", millis(hour.P95())),
			w.fact("fix", w.text("slow.fix")),
		},
		Button: w.endpointButton(u.Endpoint),
		Notes:  []string{w.text("no_repeat"), w.text("as_chosen")},
	}
}

func (w writer) recovered(address string, u *health.Update) mail.Content {
	return mail.Content{
		Subject:    w.text("recovered.subject"),
		Paragraphs: []string{w.text("recovered.body")},
		Facts: []mail.Fact{
			w.fact("endpoint", address), w.fact("first_failure", w.time(u.OutageSince)), w.fact("recovered_at", w.time(u.RecoveredAt)),
		},
		Button: w.logButton(),
		Notes:  []string{w.text("as_chosen")},
	}
}
