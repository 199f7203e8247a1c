package dashboard

import (
	"errors"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/templates"
)

const (
	maxPublicForm = 32 << 10
	maxForm       = 4 << 20 // room for a pasted or uploaded list of IDs
)

// parseForm fills r.Form and r.PostForm. Uploads stay in memory.
func (v *visit) parseForm(limit int64) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if kind, _, _ := mime.ParseMediaType(v.r.Header.Get("Content-Type")); err == nil && kind == "multipart/form-data" {
		err = v.r.ParseMultipartForm(limit) //nolint:gosec // The body is bounded above.
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problem.New(problem.TooLarge, "shell.error.form_too_large", "Count", limit>>10)
	}
	if err != nil {
		return problem.New(problem.Malformed, "shell.error.bad_form")
	}
	return nil
}

// field returns a value of the posted form, or else of the query.
func (v *visit) field(name string) string { return v.r.FormValue(name) }

// posted returns a value of the posted form, or nil if the form has no such field.
func (v *visit) posted(name string) *string {
	if !v.r.PostForm.Has(name) {
		return nil
	}
	return new(v.r.PostForm.Get(name))
}

// page is the part of a list that the query's cursor asks for.
func (v *visit) page() account.Page { return account.Page{Cursor: v.field("cursor")} }

// next is the page of this site to go on to, or "".
func (v *visit) next() string { return account.LocalPath(v.field("next")) }

// readFlags reads checkboxes by their names. Some widen what is sent and some lift a safeguard, so
// an unclear value is neither a yes nor a no.
func (v *visit) readFlags(flags map[string]*bool) error {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		switch flag := flags[name]; strings.ToLower(strings.TrimSpace(v.field(name))) {
		case "1", "true", "on", "yes":
			*flag = true
		case "", "0", "false", "off", "no":
			*flag = false
		default:
			return problem.Field(name, "shell.error.bad_flag", "Field", name)
		}
	}
	return nil
}

// filled returns a form that shows the given pairs of name and value.
func filled(pairs ...string) templates.Form {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return templates.Form{Values: values}
}
