package delivery

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/timetext"
)

// MaxIDs is how many IDs one filter may name.
const MaxIDs = 20_000

// Filter picks deliveries. A delivery must meet every field that is set, by any of its values.
type Filter struct {
	Statuses   []Status      `json:"statuses,omitempty"`
	Endpoints  []endpoint.ID `json:"endpoints,omitempty"`
	Types      []string      `json:"types,omitempty"` // types, or patterns such as "kyc.request.*"
	Classes    []Class       `json:"classes,omitempty"`
	From       time.Time     `json:"from,omitzero"` // of the event; included
	To         time.Time     `json:"to,omitzero"`   // excluded
	IDs        []ID          `json:"ids,omitempty"`
	EventIDs   []string      `json:"event_ids,omitempty"`
	RequestIDs []string      `json:"request_ids,omitempty"`
	Search     []string      `json:"search,omitempty"` // request, event or delivery IDs
}

// ParseFilter reads the fields status, endpoint_id, type, class, from, to, id, event_id, request_id
// and q. Each list may repeat its field or be typed with separators. Times with no offset are in zone.
func ParseFilter(fields url.Values, zone *time.Location) (f Filter, err error) {
	words := func(field string) []string { return Words(fields[field]...) }
	f = Filter{Types: words("type"), EventIDs: words("event_id"), RequestIDs: words("request_id"), Search: words("q")}
	if f.Statuses, err = parseChoices("status", words("status"), Statuses); err != nil {
		return f, err
	}
	if f.Classes, err = parseChoices("class", words("class"), Classes); err != nil {
		return f, err
	}
	if f.Endpoints, err = parseIDs("endpoint_id", words("endpoint_id"), endpoint.ParseID); err != nil {
		return f, err
	}
	if f.IDs, err = parseIDs("id", words("id"), ParseID); err != nil {
		return f, err
	}
	if f.From, err = timetext.Start("from", fields.Get("from"), zone); err != nil {
		return f, err
	}
	if f.To, err = timetext.End("to", fields.Get("to"), zone); err != nil {
		return f, err
	}
	return f, f.check()
}

// Values reverses [ParseFilter].
func (f Filter) Values() url.Values {
	fields := url.Values{}
	addEach(fields, "status", f.Statuses)
	addEach(fields, "endpoint_id", f.Endpoints)
	addEach(fields, "type", f.Types)
	addEach(fields, "class", f.Classes)
	addEach(fields, "id", f.IDs)
	addEach(fields, "event_id", f.EventIDs)
	addEach(fields, "request_id", f.RequestIDs)
	if len(f.Search) > 0 {
		fields.Set("q", strings.Join(f.Search, " "))
	}
	for field, t := range map[string]time.Time{"from": f.From, "to": f.To} {
		if !t.IsZero() {
			fields.Set(field, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return fields
}

func (f Filter) check() error {
	if f.idCount() > MaxIDs {
		return problem.Field("q", "delivery.too_many_ids", "Count", MaxIDs)
	}
	if !f.From.IsZero() && !f.To.IsZero() && f.To.Before(f.From) {
		return problem.Field("to", "delivery.ends_before_start")
	}
	return nil
}

func (f Filter) idCount() int {
	return len(f.IDs) + len(f.EventIDs) + len(f.RequestIDs) + len(f.Search)
}

// Words splits typed or pasted lists at white space, commas, semicolons, quotes and brackets,
// and drops repeats. What it returns is text that the database takes.
func Words(lists ...string) []string {
	isSeparator := func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune(",;|[]`", r)
	}
	var words []string
	seen := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToValidUTF8(strings.Join(lists, " "), "\uFFFD"), isSeparator) {
		if !seen[word] {
			seen[word], words = true, append(words, word)
		}
	}
	return words
}

func parseChoices[T ~string](field string, words []string, choices []T) (chosen []T, _ error) {
	for _, word := range words {
		choice := T(strings.ToLower(word))
		if !slices.Contains(choices, choice) {
			return nil, problem.Field(field, "problem.not_one_of", "Choices", strings.Join(texts(choices), ", "))
		}
		chosen = append(chosen, choice)
	}
	return chosen, nil
}

func parseIDs[T any](field string, words []string, parse func(string) (T, error)) (ids []T, _ error) {
	for _, word := range words {
		id, err := parse(word)
		if err != nil {
			return nil, problem.Field(field, "delivery.malformed_id")
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func addEach[T any](fields url.Values, field string, values []T) {
	for _, value := range values {
		fields.Add(field, fmt.Sprint(value))
	}
}

func texts[T ~string](values []T) []string {
	plain := make([]string, len(values))
	for i, value := range values {
		plain[i] = string(value)
	}
	return plain
}
