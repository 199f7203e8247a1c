package problem

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// CleanLine trims a one-line text that a person typed, such as a name. It refuses a text that is
// too long, and what a database column, mail header or log line could not hold as text.
func CleanLine(field, text string, maxRunes int) (string, error) {
	text = strings.TrimSpace(text)
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return "", Field(field, "problem.bad_text")
	}
	if utf8.RuneCountInString(text) > maxRunes {
		return "", Field(field, "problem.text_too_long", "Max", maxRunes)
	}
	return text, nil
}
