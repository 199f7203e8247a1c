package resend

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kurier/kurier/internal/problem"
)

// delimiters are those of spreadsheets, the one least likely to be part of a value first.
var delimiters = []rune{'\t', ';', ',', '|'}

var idHeading = regexp.MustCompile(`^(kyc)?(request|req|anfragen?)(ids?|number|no|nummer|nr|kennung)$`)

// isIDHeading knows request_id, "Request ID", "Anfrage-ID" and their like.
func isIDHeading(cell string) bool {
	return len(cell) >= len("reqid") && len(cell) < 40 && idHeading.MatchString(fold(cell))
}

// fold drops what differs between two spellings of a heading.
func fold(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// table is a spreadsheet's rows, from its header on, and the column of the IDs.
type table struct {
	header row // without cells if there is none
	rows   []row
	column int
	// isHeading is how the column was found; nil if it was given by its number.
	isHeading func(string) bool
}

// findTable returns nil if the text has no header that names the column, and none was asked for.
func findTable(text, column string) (*table, error) {
	if number, err := strconv.Atoi(column); err == nil {
		return numberedTable(text, number)
	}
	if column == "" {
		found, err := namedTable(text, isIDHeading)
		if found != nil && found.column == 0 && isLabel(found.header) {
			return nil, nil // It may as well be the label of a list, or the title of a table.
		}
		return found, err
	}
	found, err := namedTable(text, func(cell string) bool { return cell != "" && fold(cell) == fold(column) })
	if found == nil && err == nil {
		return nil, problem.Field(FieldColumn, "resend.no_column", "Column", excerpt(column))
	}
	return found, err
}

// namedTable takes the widest header under any delimiter, since a title may use the heading's words too.
func namedTable(text string, isHeading func(string) bool) (found *table, _ error) {
	var unreadable error
	for _, delimiter := range delimiters {
		if delimiter != ',' && !strings.ContainsRune(text, delimiter) {
			continue
		}
		rows, err := readRows(text, delimiter)
		unreadable = cmp.Or(unreadable, err)
		for i, r := range rows {
			column := slices.IndexFunc(r.cells, isHeading)
			if column >= 0 && (found == nil || len(r.filled()) > len(found.header.filled())) {
				found = &table{header: r, rows: rows[i+1:], column: column, isHeading: isHeading}
			}
		}
	}
	// Quoted cells cannot be read with the wrong delimiter, which says nothing about the right one.
	if found == nil && unreadable != nil {
		if _, err := readRows(anySeparator.Replace(text), ','); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// numberedTable still looks for a header, so that the titles above one are left out.
func numberedTable(text string, number int) (*table, error) {
	found, err := namedTable(text, isIDHeading)
	if err != nil {
		return nil, err
	}
	if found == nil || isLabel(found.header) {
		found = &table{rows: widestRows(text)}
	}
	found.column, found.isHeading = number-1, nil
	if number < 1 || !slices.ContainsFunc(found.rows, func(r row) bool { return r.cell(found.column) != "" }) {
		return nil, problem.Field(FieldColumn, "resend.no_column", "Column", number)
	}
	return found, nil
}

// widestRows reads text with the delimiter that parts the most lines.
func widestRows(text string) (widest []row) {
	isWide := func(r row) bool { return len(r.filled()) > 1 }
	most := -1
	for _, delimiter := range delimiters {
		rows, err := readRows(text, delimiter)
		wide := len(slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !isWide(r) }))
		if err == nil && wide > most {
			most, widest = wide, rows
		}
	}
	return widest
}

func (t *table) list() (List, error) {
	if t.header.cells == nil {
		return t.listWithoutHeader()
	}
	if t.isHeading != nil && slices.ContainsFunc(t.header.cells[t.column+1:], t.isHeading) {
		return List{}, problem.Field(FieldColumn, "resend.two_columns", "Line", t.header.line)
	}
	var values []string
	for _, r := range t.rows {
		switch {
		case slices.Equal(r.cells, t.header.cells): // Exports that were joined repeat it.
		case t.isHeading != nil && !t.isHeading(r.cell(t.column)) && slices.ContainsFunc(r.cells, t.isHeading):
			return List{}, problem.Field(FieldIDs, "resend.two_tables", "Line", r.line)
		case t.isShifted(r):
			return List{}, problem.Field(FieldIDs, "resend.shifted", "Line", r.line)
		default:
			values = append(values, r.cell(t.column))
		}
	}
	list, err := newList(values, nil)
	list.Column = excerpt(t.header.cell(t.column))
	return list, err
}

// isShifted reports whether a separator inside a value may have moved another column's value under the heading.
func (t *table) isShifted(r row) bool {
	width := len(t.header.cells)
	return t.column > 0 && len(r.cells) > width && len(row{cells: r.cells[width:]}.filled()) > 0
}

func (t *table) listWithoutHeader() (List, error) {
	var titles []string
	var column []row
	start := max(slices.IndexFunc(t.rows, func(r row) bool { return len(r.filled()) > 1 }), 0)
	for i, r := range t.rows {
		switch value := r.cell(t.column); {
		case value == "":
		case i < start:
			titles = append(titles, value)
		default:
			column = append(column, row{r.line, []string{value}})
		}
	}
	headings, column := cutTitles(column)
	values := make([]string, len(column))
	for i, r := range column {
		values[i] = r.cells[0]
	}
	return newList(values, append(titles, headings...))
}
