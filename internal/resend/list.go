package resend

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// MaxIDs is how many request IDs one resend may name.
	MaxIDs = delivery.MaxIDs
	// everyColumn is given as the column to say that each value of a list is an ID.
	everyColumn = "all"
)

var errTooMany = problem.Field(FieldIDs, "delivery.too_many_ids", "Count", MaxIDs)

// List is the request IDs that someone sent.
type List struct {
	IDs     []string // in their order, each once
	Column  string   // the heading that they stood under, if there were other columns
	Skipped []string // what stood among them and was not taken for an ID
}

// ReadList reads IDs as customers send them: one a line, with separators, or as a spreadsheet's
// CSV. Where it cannot tell which column holds them it refuses, and column settles that: a
// heading, a number from 1, or "all".
func ReadList(from io.Reader, column string) (List, error) {
	text, err := ReadText(from)
	if err != nil {
		return List{}, err
	}
	column = strings.TrimSpace(column)
	everyValue := strings.EqualFold(column, everyColumn)
	if !everyValue {
		found, err := findTable(text, column)
		if err != nil {
			return List{}, err
		}
		if found != nil {
			return found.list()
		}
	}
	rows, err := readRows(anySeparator.Replace(text), ',')
	if err != nil {
		return List{}, err
	}
	return plainList(rows, everyValue)
}

// ListOf takes values that are each meant as an ID, such as a command's arguments.
func ListOf(values ...string) (List, error) { return newList(delivery.Words(values...), nil) }

// Text returns the list in a form that [ReadList] reads back exactly.
func (l List) Text() string { return "request_id\n" + strings.Join(l.IDs, "\n") }

func newList(values, titles []string) (list List, _ error) {
	for _, title := range titles {
		list.Skipped = append(list.Skipped, excerpt(title))
	}
	seen := map[string]bool{"": true}
	for _, value := range values {
		if seen[value] {
			continue
		}
		if seen[value] = true; len(seen)-1 > maxRows {
			return List{}, errTooMany
		}
		switch {
		case isIDHeading(value):
		case ident.Valid(value):
			list.IDs = append(list.IDs, value)
		default:
			list.Skipped = append(list.Skipped, excerpt(value))
		}
	}
	switch {
	case len(list.IDs) > MaxIDs:
		return List{}, errTooMany
	case len(list.IDs) > 0:
		return list, nil
	case len(list.Skipped) > 0:
		return List{}, problem.Field(FieldIDs, "resend.only_other_text", "Value", list.Skipped[0])
	default:
		return List{}, problem.Field(FieldIDs, "resend.no_ids")
	}
}

var anySeparator = strings.NewReplacer("\t", ",", ";", ",", "|", ",")

// plainList reads IDs that stand in no table, perhaps under a title or a label.
func plainList(rows []row, everyValue bool) (List, error) {
	var titles []string
	if len(rows) > 0 {
		if label, id, found := strings.Cut(rows[0].cells[0], ": "); found && isIDHeading(label) {
			rows[0].cells[0] = unwrap(id)
		}
	}
	if label := slices.IndexFunc(rows, isLabel); label >= 0 {
		rows = slices.DeleteFunc(rows[label:], isLabel)
	} else {
		titles, rows = cutTitles(rows)
	}
	var values []string
	for _, r := range rows {
		values = append(values, r.filled()...)
	}
	if !everyValue && couldBeTable(rows, values) {
		widest := slices.MaxFunc(rows, func(a, b row) int { return len(a.cells) - len(b.cells) })
		return List{}, problem.Field(FieldColumn, "resend.which_column",
			"Line", widest.line, "Cells", excerpt(strings.Join(widest.filled(), ", ")))
	}
	// Spaces also part the words of a sentence, so they part IDs only where all look alike.
	if words := strings.Fields(strings.Join(values, " ")); alike(words) {
		values = words
	}
	return newList(values, titles)
}

func isLabel(r row) bool {
	filled := r.filled()
	return len(filled) == 1 && isIDHeading(filled[0])
}

// cutTitles takes off the first lines as long as they are prose, or one word above values that are not words.
func cutTitles(rows []row) (titles []string, rest []row) {
	lastWide := -1
	for i, r := range rows {
		if len(r.filled()) > 1 {
			lastWide = i
		}
	}
	for i, r := range rows[:max(len(rows)-1, 0)] {
		filled, last := r.filled(), rows[len(rows)-1].filled()[0]
		isProse := !ident.Valid(filled[0]) && !alike(strings.Fields(filled[0]))
		isWord := word.MatchString(filled[0]) && !word.MatchString(last) && len(filled) == 1
		// A line of several values above more such lines may be the first row of a table.
		if !isProse && !isWord || len(filled) > 1 && i < lastWide {
			break
		}
		titles = append(titles, strings.Join(filled, ", "))
	}
	return titles, rows[len(titles):]
}

// couldBeTable tells lines of several values from a list that merely runs over several lines.
func couldBeTable(rows []row, values []string) bool {
	if len(rows) < 2 || len(values) == len(rows) && !isStaggered(rows) {
		return false
	}
	rectangular := !slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) != len(rows[0].cells) })
	return rectangular || !alike(values)
}

// isStaggered reports whether rows of one value each have it in different columns.
func isStaggered(rows []row) bool {
	column := slices.Index(rows[0].cells, rows[0].filled()[0])
	return slices.ContainsFunc(rows, func(r row) bool { return r.cell(column) == "" })
}

var (
	word     = regexp.MustCompile(`^[A-Za-z]+:?$`)
	hexID    = regexp.MustCompile(`^[0-9A-Fa-f-]{16,}$`)
	idPrefix = regexp.MustCompile(`^[A-Za-z]*[_:-]|^[A-Za-z]*`)
)

// alike reports whether the values are IDs of one make, such as "req_…" or UUIDs.
func alike(values []string) bool {
	makeOf := func(id string) string {
		if hexID.MatchString(id) {
			return "0x"
		}
		return strings.ToLower(idPrefix.FindString(id))
	}
	if len(values) == 0 {
		return false
	}
	first := makeOf(values[0])
	return !slices.ContainsFunc(values, func(value string) bool { return !ident.Valid(value) || makeOf(value) != first })
}
