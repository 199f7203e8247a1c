// Package match decides by an expression on an event's fields whether an endpoint wants it.
package match

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/kurier/kurier/internal/problem"
)

const (
	maxLength = 2000
	maxNodes  = 200
	// maxCost bounds the terms inside loops, times the payload's bytes.
	maxCost = 500_000
)

// Verdict is what a filter makes of an event.
type Verdict string

// The verdicts.
const (
	Matched   Verdict = "matched"
	Skipped   Verdict = "skipped"
	Failed    Verdict = "failed"     // the expression does not fit this event, as when it compares a text with a number
	TooCostly Verdict = "too_costly" // the payload is too large for the expression's loops
)

// Verdicts lists them all.
var Verdicts = []Verdict{Matched, Skipped, Failed, TooCostly}

// Sends reports whether the event goes out. Only a clear no keeps it back, so no error loses one.
func (v Verdict) Sends() bool { return v != Skipped }

// Subject is an event as filters see it. It parses its payload once, and belongs to one goroutine.
type Subject struct {
	ID        string
	Type      string
	RequestID string
	Data      []byte

	scope      *scope
	unreadable bool
}

// scope holds the names that an expression may use.
type scope struct {
	ID        string `expr:"id"`
	Type      string `expr:"type"`
	RequestID string `expr:"request_id"`
	Data      any    `expr:"data"`
}

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	program   *vm.Program // nil matches everything
	loopTerms int
}

// Word processors curl the quotes of what is pasted from them.
var typography = strings.NewReplacer("\u00a0", " ", "“", `"`, "”", `"`, "„", `"`)

// Clean returns an expression as it is stored, or a problem that says where it is wrong.
func Clean(source string) (string, error) {
	source = strings.TrimSpace(source)
	if !strings.ContainsAny(source, `"'`) {
		source = typography.Replace(source)
	}
	source = strings.ReplaceAll(source, "\r\n", "\n")
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if !utf8.ValidString(source) || strings.ContainsFunc(source, isControl) {
		return "", problem.Field("filter", "problem.bad_text")
	}
	if utf8.RuneCountInString(source) > maxLength {
		return "", problem.Field("filter", "problem.text_too_long", "Max", maxLength)
	}
	_, err := Compile(source)
	return source, err
}

// Compile prepares an expression from [Clean]. An empty one matches every event.
func Compile(source string) (*Filter, error) {
	if source == "" {
		return &Filter{}, nil
	}
	rules := &rules{}
	options := []expr.Option{
		expr.Env(scope{}), expr.AsBool(), expr.MaxNodes(maxNodes), expr.Optimize(false), expr.Patch(rules), expr.DisableAllBuiltins(),
	}
	for _, name := range functions {
		options = append(options, expr.EnableBuiltin(name))
	}
	program, err := expr.Compile(source, options...)
	if rules.broken != "" {
		at := (&file.Error{Location: rules.at}).Bind(file.NewSource(source))
		return nil, problem.Field("filter", rules.broken, "Line", at.Line, "Column", at.Column+1, "Functions", strings.Join(functions, ", "))
	}
	if at, ok := errors.AsType[*file.Error](err); ok {
		return nil, problem.Field("filter", "filter.invalid", "Line", max(at.Line, 1), "Column", at.Column+1, "Cause", at.Message)
	}
	if err != nil {
		return nil, problem.Field("filter", "filter.not_a_condition")
	}
	return &Filter{program: program, loopTerms: rules.loopTerms}, nil
}

// Judge evaluates the filter. The library's errors are dropped, since they quote the payload.
func (f *Filter) Judge(subject *Subject) Verdict {
	if f.program == nil {
		return Matched
	}
	if f.loopTerms*len(subject.Data) > maxCost {
		return TooCostly
	}
	if subject.scope == nil {
		subject.scope = &scope{ID: subject.ID, Type: subject.Type, RequestID: subject.RequestID}
		subject.unreadable = json.Unmarshal(subject.Data, &subject.scope.Data) != nil
	}
	if subject.unreadable {
		return Failed
	}
	switch result, err := expr.Run(f.program, *subject.scope); {
	case err != nil:
		return Failed
	case result == false:
		return Skipped
	default:
		return Matched
	}
}
