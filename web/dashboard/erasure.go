package dashboard

import (
	"cmp"
	"context"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/retention"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var erasureRoutes = []Route{
	{get, paths.EraseRequest(anyOrg, "{request}"), account.Admin, askEraseRequest},
	{post, paths.EraseRequest(anyOrg, "{request}"), account.Admin, eraseRequest},
	{get, paths.EraseEvent(anyOrg, "{event}"), account.Admin, askEraseEvent},
	{post, paths.EraseEvent(anyOrg, "{event}"), account.Admin, eraseEvent},
}

func askEraseRequest(v *visit) error {
	id := v.r.PathValue("request")
	if err := v.app.History.FindRequest(v.ctx, v.org.ID, id); err != nil {
		return err
	}
	return v.render(templates.EraseRequestQuestion(id, v.afterErasure(id)))
}

func askEraseEvent(v *visit) error {
	e, err := v.app.Events.Get(v.ctx, v.org.ID, v.r.PathValue("event"))
	if err != nil {
		return err
	}
	return v.render(templates.EraseEventQuestion(e.ID, e.RequestID, v.afterErasure(e.ID)))
}

func eraseRequest(v *visit) error {
	return v.erase(v.r.PathValue("request"), v.app.History.EraseRequest)
}

func eraseEvent(v *visit) error { return v.erase(v.r.PathValue("event"), v.app.History.EraseEvent) }

func (v *visit) erase(id string, erase func(ctx context.Context, by account.Actor, org, id string) (retention.Erased, error)) error {
	if _, err := erase(v.ctx, v.actor(), v.org.ID, id); err != nil {
		return err
	}
	v.notify(templates.Success, "retention.done", "ID", id)
	return v.redirect(v.afterErasure(id))
}

// afterErasure returns the page that the person came from, or else the log's rows of the ID.
func (v *visit) afterErasure(id string) string {
	return cmp.Or(v.next(), paths.With(paths.Deliveries(v.org.ID), "q", id))
}
