package dashboard

import (
	"cmp"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/timetext"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

func showOptions(v *visit, e *endpoint.Endpoint) error {
	view, err := v.optionsView(e)
	if err != nil {
		return err
	}
	return v.render(templates.EndpointOptionsPage(view))
}

func (v *visit) optionsView(e *endpoint.Endpoint) (templates.OptionsView, error) {
	values, auth := templates.Ticked(map[string]bool{"catch_up": e.CatchUp}), e.Identity().Auth
	maps.Copy(values, url.Values{"filter": {e.Filter}, "auth.scope": {auth.Scope}, "auth.audience": {auth.Audience}})
	for name, limit := range map[string]int{"rate_limit": e.RateLimit, "concurrency_limit": e.ConcurrencyLimit} {
		if limit > 0 {
			values.Set(name, strconv.Itoa(limit))
		}
	}
	if e.PausedUntil != nil {
		values.Set("paused_until", e.PausedUntil.In(v.zone()).Format("2006-01-02T15:04"))
	}
	row, err := v.endpointRow(e)
	return templates.OptionsView{EndpointRow: row, Form: templates.Form{Values: values}}, err
}

// refuseOptions shows the posted part of the page as it was typed, but for a private key.
func (v *visit) refuseOptions(e *endpoint.Endpoint, cause error) error {
	view, err := v.optionsView(e)
	if err != nil {
		return err
	}
	return v.refuse(cause, func(form templates.Form) templ.Component {
		maps.Copy(view.Form.Values, form.Values)
		for _, mayHoldKey := range []string{"client_certificate", "client_key", "ca_certificates"} {
			if mayHoldKey == "client_key" || strings.Contains(form.Values.Get(mayHoldKey), "PRIVATE KEY") {
				view.Form.Values.Del(mayHoldKey)
			}
		}
		view.Form.Problem = form.Problem
		return templates.EndpointOptionsPage(view)
	})
}

func saveOptions(v *visit, before *endpoint.Endpoint) error {
	change, err := v.optionsChange()
	if err != nil {
		return v.refuseOptions(before, err)
	}
	e, err := v.app.Endpoints.Update(v.ctx, v.actor(), before.Ref(), change)
	switch {
	case err != nil:
		return v.refuseOptions(before, err)
	case !e.SendsLike(before):
		return v.redirect(paths.With(paths.Endpoint(e.Org, e.ID.String()), "after", string(templates.AfterCorrection)))
	case change.PausedUntil != nil:
		return v.redirect(paths.Endpoint(e.Org, e.ID.String()))
	default:
		return v.done(paths.EndpointOptions(e.Org, e.ID.String()), "endpoints.saved")
	}
}

// optionsChange reads whichever of the page's forms was posted.
func (v *visit) optionsChange() (change endpoint.Change, err error) {
	form := v.r.PostForm
	change.Filter, change.Authorities = v.posted("filter"), v.posted("ca_certificates")
	if form.Has("catch_up") {
		change.CatchUp = new(bool)
		if err := v.readFlags(map[string]*bool{"catch_up": change.CatchUp}); err != nil {
			return change, err
		}
	}
	if form.Has("auth.type") {
		change.Auth = &endpoint.Auth{
			Type: form.Get("auth.type"), Username: form.Get("auth.username"), Password: form.Get("auth.password"),
			ClientID: form.Get("auth.client_id"), ClientSecret: form.Get("auth.client_secret"),
			TokenURL: form.Get("auth.token_url"), Scope: form.Get("auth.scope"), Audience: form.Get("auth.audience"),
		}
	}
	if form.Has("client_certificate") {
		change.KeyPair = &endpoint.KeyPair{Certificate: form.Get("client_certificate"), Key: form.Get("client_key")}
	}
	if change.RateLimit, err = typedLimit(form, "rate_limit", endpoint.MaxRateLimit); err != nil {
		return change, err
	}
	if change.ConcurrencyLimit, err = typedLimit(form, "concurrency_limit", endpoint.MaxConcurrencyLimit); err != nil {
		return change, err
	}
	if form.Has("paused_until") {
		change.PausedUntil = new(time.Time)
		*change.PausedUntil, err = timetext.Start("paused_until", form.Get("paused_until"), v.zone())
	}
	return change, err
}

// typedLimit returns nil if the field was not sent, and 0 if it is blank.
func typedLimit(form url.Values, name string, highest int) (*int, error) {
	if !form.Has(name) {
		return nil, nil
	}
	limit, err := strconv.Atoi(cmp.Or(strings.TrimSpace(form.Get(name)), "0"))
	if err != nil {
		return nil, problem.Field(name, "endpoint.bad_limit", "Max", highest)
	}
	return &limit, nil
}

func previewFilter(v *visit, e *endpoint.Endpoint) error {
	judged, err := v.app.Events.PreviewFilter(v.ctx, e, v.field("filter"))
	if err != nil {
		return v.refuseOptions(e, err)
	}
	view, err := v.optionsView(e)
	if err != nil {
		return err
	}
	view.Form.Values.Set("filter", v.field("filter"))
	view.Previewed, view.Judged = true, judged
	return v.render(templates.EndpointOptionsPage(view))
}
