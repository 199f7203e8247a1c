package templates

import (
	"context"
	"slices"
	"time"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/retry"
)

// DeliveryViewID is the id of the part of a delivery's page that updates live.
const DeliveryViewID = "delivery"

// DeliveryView is a delivery with its history. For viewers it has no payload, and its attempts
// have no URL, heads or body.
type DeliveryView struct {
	*delivery.Delivery
	Attempts []delivery.Attempt
	Retries  []delivery.ManualRetry
	Schedule retry.Schedule
	Trouble  *DeliveryTrouble
	Payload  []byte
	Curl     string
}

// history returns the attempts and manual retries in the order in which they began.
func (view DeliveryView) history() (entries []templ.Component) {
	retries := view.Retries
	for i, attempt := range view.Attempts {
		for len(retries) > 0 && retries[0].Round <= attempt.Round {
			entries, retries = append(entries, deliveryRetryEntry(view.Org, retries[0])), retries[1:]
		}
		entries = append(entries, deliveryAttemptEntry(view.Delivery, attempt, i, i == len(view.Attempts)-1))
	}
	for _, asked := range retries {
		entries = append(entries, deliveryRetryEntry(view.Org, asked))
	}
	return entries
}

func (view DeliveryView) unfinished() bool {
	return slices.Contains([]delivery.Status{delivery.Pending, delivery.Failed, delivery.Held}, view.Status)
}

// laterWaits returns the waits that follow if the next attempt fails.
func (view DeliveryView) laterWaits() []time.Duration {
	return view.Schedule[min(view.AttemptCount, len(view.Schedule)):]
}

func (view DeliveryView) interval(ctx context.Context) string {
	switch {
	case view.Status == delivery.Pending && view.WaitsFor == "":
		return "1s"
	case view.NextAttemptAt != nil && view.NextAttemptAt.Sub(frameOf(ctx).Now) < time.Minute:
		return "2s"
	default:
		return "10s"
	}
}
