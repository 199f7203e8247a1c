package mail

import (
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"sync"

	"github.com/kurier/kurier/internal/i18n"
)

//go:embed layout.html
var layoutSource string

var layout = sync.OnceValue(func() *template.Template { return template.Must(template.New("mail").Parse(layoutSource)) })

// HTML lays the content out as a whole document, with inline styles and nothing to load.
func (c Content) HTML(language i18n.Language) (string, error) {
	var page strings.Builder
	err := layout().Execute(&page, struct {
		Content
		Language i18n.Language
		Table    [][]Fact
		Notes    []string
	}{c, language.Or(i18n.English), c.Table.labelled(), c.smallPrint(language)})
	if err != nil {
		return "", fmt.Errorf("lay out mail: %w", err)
	}
	return page.String(), nil
}

// Text lays the content out as plain text. A table's rows become blocks, which need no fixed-width font.
func (c Content) Text(language i18n.Language) string {
	blocks := append([]string{c.Subject}, c.Paragraphs...)
	if len(c.Facts) > 0 {
		blocks = append(blocks, factLines(c.Facts))
	}
	if c.Button != nil {
		blocks = append(blocks, c.Button.Label+":\n"+c.Button.URL)
	}
	for _, row := range c.Table.labelled() {
		blocks = append(blocks, factLines(row))
	}
	blocks = append(blocks, c.smallPrint(language)...)
	return strings.Join(blocks, "\n\n") + "\n\n-- \n" + language.T("mail.footer") + "\n"
}

func (c Content) smallPrint(language i18n.Language) (notes []string) {
	if c.Button != nil && c.Button.URL == "" {
		notes = append(notes, language.T("mail.link_hidden"))
	}
	if c.Attachment != nil {
		notes = append(notes, language.T("mail.attached", "Name", c.Attachment.Name))
	}
	return append(notes, c.Notes...)
}

func factLines(facts []Fact) string {
	lines := make([]string, len(facts))
	for i, fact := range facts {
		lines[i] = fact.Label + ": " + oneLine(fact.Value)
	}
	return strings.Join(lines, "\n")
}

// labelled pairs each cell with its column's name.
func (t *Table) labelled() (rows [][]Fact) {
	if t == nil {
		return nil
	}
	for _, cells := range t.Rows {
		row := make([]Fact, min(len(cells), len(t.Columns)))
		for i := range row {
			row[i] = Fact{Label: t.Columns[i], Value: cells[i]}
		}
		rows = append(rows, row)
	}
	return rows
}
