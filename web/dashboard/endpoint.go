package dashboard

import (
	"slices"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

const anyEndpoint = "{endpoint}"

var endpointRoutes = []Route{
	{get, paths.Webhooks(anyOrg), account.Viewer, showEndpoints},
	{get, paths.Endpoints(anyOrg), account.Viewer, func(v *visit) error { return v.redirect(paths.Webhooks(v.org.ID)) }},
	{get, paths.NewEndpoint(anyOrg), account.Admin, showNewEndpoint},
	{post, paths.Endpoints(anyOrg), account.Admin, createEndpoint},
	{get, paths.Endpoint(anyOrg, anyEndpoint), account.Viewer, withEndpoint(showEndpoint)},
	{get, paths.EditEndpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(showEditEndpoint)},
	{post, paths.Endpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(saveEndpoint)},
	{post, paths.PauseEndpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(pauseEndpoint)},
	{post, paths.ResumeEndpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(resumeEndpoint)},
	{post, paths.TestEndpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(testEndpoint)},
	{get, paths.DeleteEndpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(askDeleteEndpoint)},
	{post, paths.DeleteEndpoint(anyOrg, anyEndpoint), account.Admin, withEndpoint(deleteEndpoint)},
	{get, paths.EndpointSecret(anyOrg, anyEndpoint), account.Admin, withEndpoint(showSecretPage)},
	{post, paths.EndpointSecret(anyOrg, anyEndpoint), account.Admin, withEndpoint(revealSecret)},
	{get, paths.RotateSecret(anyOrg, anyEndpoint), account.Admin, withEndpoint(askRotateSecret)},
	{post, paths.RotateSecret(anyOrg, anyEndpoint), account.Admin, withEndpoint(rotateSecret)},
	{get, paths.RevokeOldSecret(anyOrg, anyEndpoint), account.Admin, withEndpoint(askRevokeOldSecret)},
	{post, paths.RevokeOldSecret(anyOrg, anyEndpoint), account.Admin, withEndpoint(revokeOldSecret)},
	{get, paths.EndpointOptions(anyOrg, anyEndpoint), account.Admin, withEndpoint(showOptions)},
	{post, paths.EndpointOptions(anyOrg, anyEndpoint), account.Admin, withEndpoint(saveOptions)},
	{post, paths.PreviewFilter(anyOrg, anyEndpoint), account.Admin, withEndpoint(previewFilter)},
	{post, paths.EndpointEmails(anyOrg, anyEndpoint), account.Owner, withEndpoint(saveEndpointEmails)},
}

// withEndpoint loads the endpoint that the path names.
func withEndpoint(handle func(*visit, *endpoint.Endpoint) error) func(*visit) error {
	return func(v *visit) error {
		id, err := endpoint.ParseID(v.r.PathValue("endpoint"))
		if err != nil {
			return err
		}
		e, err := v.app.Endpoints.Get(v.ctx, endpoint.Ref{Org: v.org.ID, Endpoint: id})
		if err != nil {
			return err
		}
		return handle(v, e)
	}
}

func pauseEndpoint(v *visit, e *endpoint.Endpoint) error {
	if _, err := v.app.Endpoints.Update(v.ctx, v.actor(), e.Ref(), endpoint.Change{Paused: new(true)}); err != nil {
		return err
	}
	return v.redirect(paths.Endpoint(e.Org, e.ID.String()))
}

func resumeEndpoint(v *visit, e *endpoint.Endpoint) error {
	if _, err := v.app.Endpoints.Update(v.ctx, v.actor(), e.Ref(), endpoint.Change{Paused: new(false)}); err != nil {
		return err
	}
	return v.redirect(paths.With(paths.Endpoint(e.Org, e.ID.String()), "after", string(templates.AfterResume)))
}

func testEndpoint(v *visit, e *endpoint.Endpoint) error {
	attempt, sent, err := v.app.Dispatcher.SendTest(v.ctx, e.Ref())
	if err != nil {
		return err
	}
	return v.render(templates.TestEventPage(e, &templates.TestResult{Attempt: attempt, Sent: sent}))
}

func askDeleteEndpoint(v *visit, e *endpoint.Endpoint) error {
	counts, err := v.app.Deliveries.Counts(v.ctx, e.Org, deliveriesTo(e), delivery.Pending, delivery.Failed, delivery.Held)
	if err != nil {
		return err
	}
	return v.render(templates.DeleteEndpointPage(e, counts[delivery.Pending]+counts[delivery.Failed]+counts[delivery.Held]))
}

func deleteEndpoint(v *visit, e *endpoint.Endpoint) error {
	if err := v.app.Endpoints.Delete(v.ctx, v.actor(), e.Ref()); err != nil {
		return err
	}
	return v.done(paths.Webhooks(e.Org), "endpoints.deleted")
}

func deliveriesTo(e *endpoint.Endpoint) delivery.Filter {
	return delivery.Filter{Endpoints: []endpoint.ID{e.ID}}
}

// autoPausedBanner keeps a pause that no person asked for from going unnoticed.
func autoPausedBanner(v *visit) (templ.Component, error) {
	all, err := v.app.Endpoints.List(v.ctx, v.org.ID)
	paused := slices.DeleteFunc(all, func(e *endpoint.Endpoint) bool { return !e.PausedByKurier })
	if err != nil || len(paused) == 0 {
		return nil, err
	}
	return templates.AutoPausedBanner(paused), nil
}
