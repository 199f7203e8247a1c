package i18n

import (
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"github.com/BurntSushi/toml"
	goi18n "github.com/nicksnyder/go-i18n/v2/i18n"
	"golang.org/x/text/language"
)

//go:embed locales/*.toml
var locales embed.FS

var localizers = sync.OnceValue(func() map[Language]*goi18n.Localizer {
	bundle := goi18n.NewBundle(language.English)
	byLanguage := map[Language]*goi18n.Localizer{}
	for _, l := range Languages {
		messages, err := load(l)
		if err != nil {
			panic(err) // The files are embedded, and a test reads them.
		}
		bundle.MustAddMessages(language.Make(string(l)), messages...)
		byLanguage[l] = goi18n.NewLocalizer(bundle, string(l))
	}
	return byLanguage
})

// load reads a language's files. The library's own loader is no use here, since it refuses a
// table with an ordinary message named "id" or "description".
func load(l Language) (messages []*goi18n.Message, _ error) {
	files, _ := fs.Glob(locales, "locales/*."+string(l)+".toml") // The pattern is well formed.
	for _, file := range files {
		var table map[string]any
		if _, err := toml.DecodeFS(locales, file, &table); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		messages = appendMessages(messages, "", table)
	}
	return messages, nil
}

// appendMessages walks nested tables. One with the key "other" holds a message's plural forms.
func appendMessages(messages []*goi18n.Message, prefix string, table map[string]any) []*goi18n.Message {
	for key, value := range table {
		nested, isTable := value.(map[string]any)
		one, _ := nested["one"].(string)
		switch other, isPlural := nested["other"].(string); {
		case isPlural:
			messages = append(messages, &goi18n.Message{ID: prefix + key, One: one, Other: other})
		case isTable:
			messages = appendMessages(messages, prefix+key+".", nested)
		default:
			messages = append(messages, &goi18n.Message{ID: prefix + key, Other: fmt.Sprint(value)})
		}
	}
	return messages
}
