// Package resend is support's tool for sending an organisation's webhooks again, by request IDs
// or by a window of event times. The operators' page and the command both use it.
package resend

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/timetext"
)

// The inputs that a problem can blame.
const (
	FieldOrg      = "org"
	FieldIDs      = "ids"
	FieldColumn   = "column"
	FieldFrom     = "from"
	FieldTo       = "to"
	FieldEndpoint = "endpoint"
)

// Tool plans and starts resends.
type Tool struct {
	db         *postgres.DB
	endpoints  *endpoint.Store
	deliveries *delivery.Store
}

// New returns the tool.
func New(db *postgres.DB, endpoints *endpoint.Store, deliveries *delivery.Store) *Tool {
	return &Tool{db: db, endpoints: endpoints, deliveries: deliveries}
}

// Order is what support asks for, as typed. It has either IDs or both ends of a window.
type Order struct {
	Org               string
	List              List
	From, To          string
	Zone              *time.Location // of times that name none
	Endpoint          string         // an ID or a URL; none means all
	IncludeDelivered  bool
	IncludeSuperseded bool
	AsOf              time.Time // when the preview was made; zero means now
}

// Plan is an order that has been understood.
type Plan struct {
	Org         account.Org
	List        List
	Selection   delivery.Selection
	Endpoints   []*endpoint.Endpoint // those that it is limited to
	AssumedZone string               // empty unless an end of the window named none
}

// Plan checks an order. One that selects nothing is refused, and never taken to mean everything.
func (t *Tool) Plan(ctx context.Context, order Order) (_ *Plan, err error) {
	plan := &Plan{List: order.List, Selection: delivery.Selection{
		Filter:           delivery.Filter{RequestIDs: order.List.IDs},
		IncludeDelivered: order.IncludeDelivered, IncludeSuperseded: order.IncludeSuperseded, AsOf: order.AsOf,
	}}
	if order.AsOf.IsZero() {
		plan.Selection.AsOf = t.db.Now()
	}
	org := strings.TrimSpace(order.Org)
	if plan.Org, err = account.GetOrg(ctx, t.db, org); errors.Is(err, account.ErrNoOrg) {
		return nil, problem.Field(FieldOrg, "resend.no_org", "Org", excerpt(org))
	} else if err != nil {
		return nil, err
	}
	if err := plan.readWindow(order); err != nil {
		return nil, err
	}
	if named := strings.TrimSpace(order.Endpoint); named != "" {
		if plan.Endpoints, err = t.findEndpoints(ctx, org, named); err != nil {
			return nil, err
		}
	}
	for _, e := range plan.Endpoints {
		plan.Selection.Filter.Endpoints = append(plan.Selection.Filter.Endpoints, e.ID)
	}
	return plan, nil
}

func (p *Plan) readWindow(order Order) error {
	from, to, err := window(order, order.Zone)
	hasIDs, hasTimes := len(order.List.IDs) > 0, !from.IsZero() || !to.IsZero()
	switch {
	case err != nil:
		return err
	case hasIDs && hasTimes:
		return problem.Field(FieldFrom, "resend.both")
	case hasIDs:
		return nil
	case !hasTimes:
		return problem.New(problem.Invalid, "resend.nothing_selected")
	case from.IsZero():
		return problem.Field(FieldFrom, "resend.open_window")
	case to.IsZero():
		return problem.Field(FieldTo, "resend.open_window")
	case !to.After(from):
		return problem.Field(FieldTo, "resend.empty_window")
	}
	p.Selection.Filter.From, p.Selection.Filter.To = from, to
	// A time that names its zone reads the same in any other.
	otherFrom, otherTo, err := window(order, time.FixedZone("", 1))
	if !from.Equal(otherFrom) || !to.Equal(otherTo) {
		p.AssumedZone = order.Zone.String()
		if p.AssumedZone == "Local" {
			p.AssumedZone, _ = from.In(order.Zone).Zone()
		}
	}
	return err
}

func window(order Order, zone *time.Location) (from, to time.Time, err error) {
	if from, err = timetext.Start(FieldFrom, order.From, zone); err != nil {
		return from, to, err
	}
	to, err = timetext.End(FieldTo, order.To, zone)
	return from, to, err
}

// findEndpoints takes an ID, or a URL, which several endpoints may share. A URL without a query
// stands for all at its address, since that is all that emails and viewers are shown.
func (t *Tool) findEndpoints(ctx context.Context, org, named string) (found []*endpoint.Endpoint, _ error) {
	all, err := t.endpoints.List(ctx, org)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(named)
	for _, e := range all {
		if strings.EqualFold(named, e.ID.String()) || err == nil && isAt(e.Target(), address) {
			found = append(found, e)
		}
	}
	if found == nil {
		return nil, problem.Field(FieldEndpoint, "resend.no_endpoint")
	}
	return found, nil
}

func isAt(target, address *url.URL) bool {
	return target.Scheme == address.Scheme && strings.EqualFold(target.Host, address.Host) &&
		strings.TrimSuffix(target.Path, "/") == strings.TrimSuffix(address.Path, "/") &&
		(address.RawQuery == "" || address.RawQuery == target.RawQuery)
}

// Start queues what the plan selects, as a bulk retry. If that is nothing, it stores nothing and returns nil.
func (t *Tool) Start(ctx context.Context, by account.Actor, plan *Plan) (*delivery.Bulk, error) {
	preview, err := t.deliveries.Preview(ctx, plan.Org.ID, plan.Selection, delivery.MaxCount)
	if err != nil || preview.Count == 0 && !preview.More {
		return nil, err
	}
	return t.deliveries.StartBulk(ctx, by, plan.Org.ID, plan.Selection)
}
