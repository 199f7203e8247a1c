package templates

import (
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/problem"
)

// Form is what a form shows: the stored values at first, and after a refusal what was typed and why.
type Form struct {
	Values  url.Values
	Problem *problem.Error
}

// Field describes one control of a form. Only Name and Label are required.
type Field struct {
	Name, Label, Hint         string
	Type                      string // of an input; "text" if empty
	Autocomplete, Placeholder string
	Required, Autofocus       bool
	Verbatim                  bool             // is neither capitalised nor spell-checked
	Wide                      bool             // takes the spare room in a form.filters
	Attrs                     templ.Attributes // further attributes of the control
}

var monospaced = templ.Attributes{"class": "mono"}

// Option is one choice of a select, or of a group of radio buttons or checkboxes.
type Option struct{ Value, Label, Hint string }

// ButtonKind is a button's weight on the page.
type ButtonKind string

// The kinds of button, beside the plain one. Risky leads to a question; Destructive answers it.
const (
	Primary     ButtonKind = "primary"
	Risky       ButtonKind = "danger"
	Destructive ButtonKind = "destructive"
)

// Button describes a button, or a link that looks like one. Only Label is required.
type Button struct {
	Label string
	Icon  IconName
	Kind  ButtonKind
	Small bool
	Attrs templ.Attributes // such as name, value, formaction or hx-post
}

// Question asks before an action that is hard to undo.
type Question struct {
	Text           string
	Action, Cancel string     // where the answers lead
	Fields         url.Values // posted with the action
	Button         Button
}

func (b Button) class() string {
	class := strings.TrimSpace("button " + string(b.Kind))
	if b.Small {
		class += " small"
	}
	return class
}

func (f Field) id() string { return "field-" + f.Name }

// blames reports whether the form's problem is with the named field or a part of it.
func (f Form) blames(name string) bool {
	if f.Problem == nil {
		return false
	}
	rest, found := strings.CutPrefix(f.Problem.Field, name)
	return found && (rest == "" || rest[0] == '[' || rest[0] == '.')
}

// attributes are those that inputs, selects and text areas share.
func (f Form) attributes(field Field) templ.OrderedAttributes {
	invalid := f.blames(field.Name)
	var notes []string
	if invalid {
		notes = append(notes, field.id()+"-error")
	}
	if field.Hint != "" {
		notes = append(notes, field.id()+"-hint")
	}
	attributes := templ.OrderedAttributes{
		{Key: "id", Value: field.id()},
		{Key: "name", Value: field.Name},
		{Key: "required", Value: field.Required},
		{Key: "autofocus", Value: invalid || field.Autofocus && f.Problem == nil},
		{Key: "aria-invalid", Value: templ.KV("true", invalid)},
		{Key: "aria-describedby", Value: templ.KV(strings.Join(notes, " "), len(notes) > 0)},
		{Key: "autocomplete", Value: templ.KV(field.Autocomplete, field.Autocomplete != "")},
		{Key: "autocapitalize", Value: templ.KV("none", field.Verbatim)},
		{Key: "spellcheck", Value: templ.KV("false", field.Verbatim)},
		{Key: "placeholder", Value: templ.KV(field.Placeholder, field.Placeholder != "")},
	}
	return append(attributes, field.Attrs.Items()...)
}
