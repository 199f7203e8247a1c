package templates

import (
	_ "embed"
	"strings"
	"unicode"
)

// The files in snippets are whole programs, written for the default brand.
var (
	//go:embed snippets/verify.mjs
	nodeSnippet string
	//go:embed snippets/verify.py
	pythonSnippet string
	//go:embed snippets/go/main.go
	goSnippet string
)

// Snippet is a small server that verifies webhooks.
type Snippet struct {
	Language string
	File     string
	Command  string // runs the file
	Source   string
}

// Snippets returns the snippets with the brand in their header's and function's names.
func Snippets(brand string) []Snippet {
	inIdentifier := strings.Join(strings.FieldsFunc(brand, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
	rebrand := strings.NewReplacer("X-Certivant-", "X-"+brand+"-", "Certivant", inIdentifier).Replace
	return []Snippet{
		{"Node.js", "verify.mjs", "node verify.mjs", rebrand(nodeSnippet)},
		{"Python", "verify.py", "python3 verify.py", rebrand(pythonSnippet)},
		{"Go", "main.go", "go run main.go", rebrand(goSnippet)},
	}
}
