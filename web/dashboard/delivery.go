package dashboard

import (
	"strconv"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
)

// pathDelivery loads the delivery that the path names.
func (v *visit) pathDelivery() (*delivery.Delivery, error) {
	id, err := delivery.ParseID(v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return v.app.Deliveries.Get(v.ctx, delivery.Key{Org: v.org.ID, ID: id})
}

func showDelivery(v *visit) error {
	d, err := v.pathDelivery()
	if err != nil {
		return err
	}
	// History is read after the row, so that it is never behind the status.
	attempts, err := v.app.Deliveries.Attempts(v.ctx, d.Key)
	if err != nil {
		return err
	}
	retries, err := v.app.Deliveries.ManualRetries(v.ctx, d.Key)
	if err != nil {
		return err
	}
	view := templates.DeliveryView{Delivery: d, Attempts: attempts, Retries: retries, Schedule: v.app.Schedule}
	if trouble, found := templates.TroubleOf(d); found {
		if err := v.checkRecovery(&trouble); err != nil {
			return err
		}
		view.Trouble = &trouble
	}
	if !v.role.AtLeast(account.Admin) {
		for i := range attempts {
			a := &attempts[i]
			a.URL, a.MACs, a.MaskedHeaders, a.ResponseHead, a.ResponseBody = "", nil, "", nil, nil
		}
	} else if v.fragment() != templates.DeliveryViewID {
		d.Thin = sentThin(d, attempts, len(attempts))
		if view.Payload, err = v.deliveryPayload(d); err != nil {
			return err
		}
		if view.Payload != nil && len(attempts) > 0 {
			last := attempts[len(attempts)-1]
			view.Curl = curlCommand(last.URL, last.RequestHead(d.EventID, d.Type), view.Payload)
		}
	}
	return v.render(templates.DeliveryPage(view))
}

// sentThin says which body the attempt at a place, counted from 1, had. For any other place it
// answers for the latest attempt, or else for the one to come.
func sentThin(d *delivery.Delivery, attempts []delivery.Attempt, place int) bool {
	if len(attempts) == 0 {
		return d.Thin
	}
	if place < 1 || place > len(attempts) {
		place = len(attempts)
	}
	return attempts[place-1].Thin
}

// deliveryPayload returns the body that the delivery sends, or nil if it was erased.
func (v *visit) deliveryPayload(d *delivery.Delivery) ([]byte, error) {
	key := event.Key{Org: d.Org, Seq: d.EventSeq}
	events, err := event.Load(v.ctx, v.app.DB, key)
	if err != nil || events[key] == nil || events[key].Data == nil {
		return nil, err
	}
	return events[key].Body(d.Thin), nil
}

func downloadPayload(v *visit) error {
	d, err := v.pathDelivery()
	if err != nil {
		return err
	}
	attempts, err := v.app.Deliveries.Attempts(v.ctx, d.Key)
	if err != nil {
		return err
	}
	place, _ := strconv.Atoi(v.field("attempt")) // Nonsense reads as 0.
	d.Thin = sentThin(d, attempts, place)
	payload, err := v.deliveryPayload(d)
	if err != nil {
		return err
	}
	if payload == nil {
		return problem.New(problem.NotFound, "log.delivery.erased")
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+d.String()+`.json"`)
	_, _ = v.w.Write(payload) //nolint:gosec // JSON, sent as a download. A browser that has gone cannot be told.
	return nil
}
