// Package templates holds the dashboard's pages and the components that they are made of.
// Templates never query: handlers pass in all that they show.
package templates

import (
	"context"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/templates/paths"
)

// Frame is what every page knows of its request. It travels in the context.
type Frame struct {
	Language i18n.Language
	Zone     *time.Location
	Now      time.Time
	URL      *url.URL
	Person   Person
	Role     account.Role // in Org
	Org      OrgName      // zero in the operators' area
	Orgs     []OrgName    // those that the person can switch to
	Notices  []Notice
	Banners  []templ.Component // what the whole organisation should know
}

// Person is who is signed in. One of the two may be empty.
type Person struct{ Name, Email string }

// OrgName identifies an organisation on screen.
type OrgName struct{ ID, Name string }

// Notice tells the outcome of an action.
type Notice struct {
	Tone Tone
	Text string
}

// Page is what the layout must know of a page.
type Page struct {
	Title   string
	Lead    string          // a sentence under the title
	Section Section         // its place in the navigation
	Parents []Crumb         // the pages between the section's own and this one
	Badge   templ.Component // beside the title
	Actions templ.Component // opposite the title
	Narrow  bool            // for pages of forms
}

// Crumb is a step of the breadcrumb. One without a URL is no link.
type Crumb struct{ Label, URL string }

type frameKey struct{}

// WithFrame returns the context in which to render a page.
func WithFrame(ctx context.Context, frame *Frame) context.Context {
	return context.WithValue(ctx, frameKey{}, frame)
}

func frameOf(ctx context.Context) *Frame { return ctx.Value(frameKey{}).(*Frame) }

func language(ctx context.Context) i18n.Language { return frameOf(ctx).Language }

// t translates a message, as [i18n.Language.T] does.
func t(ctx context.Context, id string, args ...any) string { return language(ctx).T(id, args...) }

// orgID returns the ID of the organisation whose page this is.
func orgID(ctx context.Context) string { return frameOf(ctx).Org.ID }

// can reports whether the viewer has at least the role.
func can(ctx context.Context, role account.Role) bool { return frameOf(ctx).Role.AtLeast(role) }

// hereWith returns the current path and the query with one parameter set, or removed if the value is empty.
func hereWith(ctx context.Context, query url.Values, name, value string) string {
	query = maps.Clone(query)
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	return paths.WithValues(frameOf(ctx).URL.EscapedPath(), query)
}

// current marks a link as the one to the page that is shown.
func current(is bool) templ.Attributes {
	return templ.Attributes{"aria-current": templ.KV("page", is)}
}

// initial is the letter that stands for a name in an avatar.
func initial(name string) string {
	for _, letter := range name {
		return strings.ToUpper(string(letter))
	}
	return ""
}

// areaName names the organisation, or else the operators' area.
func areaName(ctx context.Context) string {
	if org := frameOf(ctx).Org; org.ID != "" && org.ID != account.Operations {
		return org.Name
	}
	if can(ctx, account.Operator) {
		return t(ctx, "shell.nav.platform")
	}
	return t(ctx, "shell.no_org")
}

// areaHome is the first page of the organisation, or else of the person.
func areaHome(ctx context.Context) string {
	if org := orgID(ctx); org != "" {
		return paths.Webhooks(org)
	}
	return paths.Home
}
