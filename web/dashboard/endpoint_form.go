package dashboard

import (
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

func showNewEndpoint(v *visit) error {
	return v.render(templates.NewEndpointPage(filled()))
}

func createEndpoint(v *visit) error {
	change, err := v.endpointChange()
	if err != nil {
		return err
	}
	e, err := v.app.Endpoints.Create(v.ctx, v.actor(), v.org.ID, change)
	if err != nil {
		return v.refuse(err, templates.NewEndpointPage)
	}
	return v.done(paths.EndpointSecret(e.Org, e.ID.String()), "endpoints.added")
}

func showEditEndpoint(v *visit, e *endpoint.Endpoint) error {
	values := templates.Ticked(map[string]bool{"ordered": e.Ordered, "thin": e.Thin})
	values["url"], values["description"], values["event_types"] = []string{e.URL()}, []string{e.Description}, e.EventTypes
	for _, header := range e.Headers() {
		values.Add("header_name", header.Name)
	}
	return v.render(templates.EditEndpointPage(e, templates.Form{Values: values}))
}

func saveEndpoint(v *visit, before *endpoint.Endpoint) error {
	change, err := v.endpointChange()
	if err != nil {
		return err
	}
	e, err := v.app.Endpoints.Update(v.ctx, v.actor(), before.Ref(), change)
	if err != nil {
		return v.refuse(err, func(form templates.Form) templ.Component { return templates.EditEndpointPage(before, form) })
	}
	page := paths.Endpoint(e.Org, e.ID.String())
	if !e.SendsLike(before) {
		return v.redirect(paths.With(page, "after", string(templates.AfterCorrection)))
	}
	return v.done(page, "endpoints.saved")
}

// endpointChange reads the posted form. A text field that was not sent stays as it is.
func (v *visit) endpointChange() (endpoint.Change, error) {
	form := v.r.PostForm
	change := endpoint.Change{
		URL: v.posted("url"), Description: v.posted("description"), Secret: form.Get("secret"), Ordered: new(bool), Thin: new(bool),
	}
	if form.Has("event_types") {
		change.EventTypes = new(slices.DeleteFunc(slices.Clone(form["event_types"]), func(entry string) bool {
			return strings.TrimSpace(entry) == "" // The text field is sent even if nothing was typed.
		}))
	}
	if form.Has("header_name") {
		change.Headers = new(templates.TypedHeaders(form))
	}
	return change, v.readFlags(map[string]*bool{"ordered": change.Ordered, "thin": change.Thin})
}
