package resend

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kurier/kurier/internal/problem"
)

const (
	// MaxListBytes is how large a pasted list or a file may be.
	MaxListBytes = 4 << 20
	// maxRows leaves room for repeated IDs, and ends the reading of a far longer list early.
	maxRows = 5 * MaxIDs
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n")

// ReadText returns the text of a list, and refuses one that is too large or binary.
func ReadText(from io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(from, MaxListBytes+1))
	if err != nil {
		return "", fmt.Errorf("read the list of IDs: %w", err)
	}
	if len(raw) > MaxListBytes {
		return "", problem.New(problem.TooLarge, "resend.too_large", "Max", MaxListBytes>>20).At(FieldIDs)
	}
	text, _, err := transform.String(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), string(raw))
	if err != nil || strings.ContainsRune(text, 0) {
		return "", problem.Field(FieldIDs, "resend.binary")
	}
	return lineEnds.Replace(text), nil
}

// row is a record that is not empty.
type row struct {
	line  int
	cells []string
}

func (r row) cell(index int) string {
	if index >= len(r.cells) {
		return ""
	}
	return r.cells[index]
}

// filled returns the cells that hold something.
func (r row) filled() []string {
	return slices.DeleteFunc(slices.Clone(r.cells), func(cell string) bool { return cell == "" })
}

// readRows reads text as CSV. A stray quote is let pass within its line, but not where it would
// swallow the lines after it.
func readRows(text string, delimiter rune) (rows []row, _ error) {
	reader := newReader(text, delimiter)
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		var line int
		if stray, found := errors.AsType[*csv.ParseError](err); !found {
			line, _ = reader.FieldPos(0)
		} else if line = stray.StartLine; line == stray.Line {
			lenient := newReader(text[start:reader.InputOffset()], delimiter)
			lenient.LazyQuotes = true
			cells, err = lenient.Read()
		}
		if err != nil {
			return nil, problem.Field(FieldIDs, "resend.open_quote", "Line", line)
		}
		for i, cell := range cells {
			cells[i] = unwrap(cell)
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			rows = append(rows, row{line, cells})
		}
		if len(rows) > maxRows {
			return nil, errTooMany
		}
	}
}

func newReader(text string, delimiter rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = delimiter, -1
	reader.TrimLeadingSpace = delimiter != '\t' // It would take empty cells for space.
	return reader
}

// unwrap removes what editors, mail and spreadsheets put around a value, such as ="007" or a bullet.
func unwrap(cell string) string {
	cell = strings.TrimPrefix(strings.TrimSpace(cell), "- ")
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune("=`[]•*", r)
	})
}

// excerpt makes a value from a list fit for one line of a page or a terminal.
func excerpt(value string) string {
	const longest = 60
	shown := []rune(strings.Join(strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(shown) > longest {
		return string(shown[:longest]) + "…"
	}
	return string(shown)
}
