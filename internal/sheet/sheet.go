// Package sheet writes CSV in which no cell can act as a formula in a spreadsheet.
package sheet

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode"
)

// formulaStarts includes the full-width forms, which spreadsheets in some locales evaluate too.
const formulaStarts = "=+-@＝＋－＠"

// Writer writes rows of text.
type Writer struct {
	csv *csv.Writer
	row []string
}

// NewWriter returns a writer that buffers until [Writer.Flush].
func NewWriter(w io.Writer) *Writer { return &Writer{csv: csv.NewWriter(w)} }

// Write adds a row.
func (w *Writer) Write(cells ...string) error {
	w.row = w.row[:0]
	for _, cell := range cells {
		w.row = append(w.row, escape(cell))
	}
	return w.csv.Write(w.row)
}

// Flush writes what is buffered, and returns the first error of any write.
func (w *Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

// escape puts an apostrophe before whatever could start a formula. That is also so after a
// semicolon, a tab or a line break, where a spreadsheet that expects another separator starts a cell.
func escape(cell string) string {
	if !strings.ContainsAny(cell, formulaStarts) {
		return cell
	}
	var safe strings.Builder
	atStart := true
	for _, r := range cell {
		if atStart && strings.ContainsRune(formulaStarts, r) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(r)
		atStart = strings.ContainsRune(";\t\r\n", r) || atStart && (unicode.IsSpace(r) || r == '"')
	}
	return safe.String()
}
