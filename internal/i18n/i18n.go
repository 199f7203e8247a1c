// Package i18n holds every text that Kurier shows to people, in English and German.
package i18n

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	goi18n "github.com/nicksnyder/go-i18n/v2/i18n"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Language is one that Kurier speaks. The zero value means "not chosen" and reads as English.
type Language string

// The languages that Kurier speaks.
const (
	English Language = "en"
	German  Language = "de"
)

// Languages lists them, the default first.
var Languages = []Language{English, German}

// OnFault hears of a message that is missing or cannot be filled in. Tests replace it, before they
// start, with one that fails them.
var OnFault = func(err error) { slog.Error("could not word a message", "error", err) }

var matcher = language.NewMatcher([]language.Tag{language.English, language.German})

// Match picks the best language for a tag such as "de-AT" or an Accept-Language header.
// If Kurier speaks none of those asked for, it returns English and false.
func Match(preference string) (Language, bool) {
	tags, _, _ := language.ParseAcceptLanguage(strings.TrimSpace(preference)) // Nonsense matches nothing.
	_, index, confidence := matcher.Match(tags...)
	if confidence < language.High {
		return English, false
	}
	return Languages[index], true
}

// Or returns l if it was chosen, and otherwise the fallback.
func (l Language) Or(fallback Language) Language { return cmp.Or(l, fallback) }

// T returns the message with the given ID as plain text. The arguments are pairs of a template
// field's name and its value. An integer named "Count" picks the plural form and is printed with
// the language's digit grouping. A missing message reads as its ID, and goes to [OnFault].
func (l Language) T(id string, args ...any) string {
	config := goi18n.LocalizeConfig{MessageID: id}
	if len(args) > 0 {
		data := make(map[any]any, len(args)/2)
		for i := 0; i+1 < len(args); i += 2 {
			data[args[i]] = args[i+1]
		}
		if count, ok := data["Count"]; ok {
			config.PluralCount, data["Count"] = count, l.Number(count)
		}
		config.TemplateData = data
	}
	text, err := localizers()[l.Or(English)].Localize(&config)
	if err != nil {
		OnFault(fmt.Errorf("translate %q to %q: %w", id, l, err))
	}
	return cmp.Or(text, id)
}

// Number prints a number with the language's digit grouping.
func (l Language) Number(n any) string {
	return message.NewPrinter(language.Make(string(l.Or(English)))).Sprint(n)
}
