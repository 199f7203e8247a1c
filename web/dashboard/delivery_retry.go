package dashboard

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// maxKeptInAddress is how many retried rows the log's address names, for those without a script.
const maxKeptInAddress = 10

// askRetry is the question before a delivered or superseded event is sent.
func askRetry(v *visit) error {
	d, err := v.pathDelivery()
	if err != nil {
		return err
	}
	if !d.CanSendAgain() && (!d.CanRetry() || !d.Superseded) {
		return v.redirect(paths.Delivery(d.Org, d.String()))
	}
	return v.render(templates.DeliveryRetryQuestion(d, v.next()))
}

func retryNow(v *visit) error {
	d, err := v.pathDelivery()
	if err != nil {
		return err
	}
	var options delivery.RetryOptions
	if round := strings.TrimSpace(v.field("round")); round != "" {
		if options.Round, err = strconv.Atoi(round); err != nil || options.Round < 1 {
			return problem.Field("round", "log.retry.bad_round")
		}
	}
	if err := v.readFlags(map[string]*bool{"again": &options.SendAgain}); err != nil {
		return err
	}
	retried, err := v.app.Deliveries.RetryNow(v.ctx, v.actor(), d.Key, options)
	if err != nil {
		return err
	}
	next := v.next()
	if v.fragment() == d.String() {
		if d, err = v.app.Deliveries.Get(v.ctx, d.Key); err != nil {
			return err
		}
		return v.render(templates.DeliveryRow(d, next))
	}
	// The second half of a double click finds the round that the first half began.
	if retried || options.Round > 0 && d.Round == options.Round+1 {
		v.notify(templates.Info, "log.retry.queued")
	} else {
		v.notify(templates.Warning, "log.retry.unchanged")
	}
	return v.redirect(afterRetry(d, next))
}

// afterRetry returns where the result shows: the log that the person came from, with the row kept
// in sight, or its request's page, or else the delivery's page.
func afterRetry(d *delivery.Delivery, next string) string {
	if d.RequestID != "" && next == paths.Request(d.Org, d.RequestID) {
		return next
	}
	log, err := url.Parse(next)
	if err != nil || log.Path != paths.Deliveries(d.Org) {
		return paths.Delivery(d.Org, d.String())
	}
	query := log.Query()
	kept := delivery.Words(slices.Concat([]string{d.String()}, query["keep"])...)
	query["keep"] = kept[:min(len(kept), maxKeptInAddress)]
	return paths.WithValues(log.Path, query)
}
