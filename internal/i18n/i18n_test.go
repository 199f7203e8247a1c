package i18n

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	goi18n "github.com/nicksnyder/go-i18n/v2/i18n"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func catalogue(t *testing.T, language Language) map[string]*goi18n.Message {
	t.Helper()
	list, err := load(language)
	require.NoError(t, err)
	messages := map[string]*goi18n.Message{}
	for _, message := range list {
		assert.Nil(t, messages[message.ID], "%s is defined twice", message.ID)
		messages[message.ID] = message
	}
	return messages
}

func TestEveryMessageIsTranslated(t *testing.T) {
	field := regexp.MustCompile(`\{\{[^}]*?(\.\w+)`)
	fields := func(m *goi18n.Message) (names []string) {
		for _, match := range field.FindAllStringSubmatch(m.Other, -1) {
			names = append(names, match[1])
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	english, german := catalogue(t, English), catalogue(t, German)
	require.ElementsMatch(t, slices.Collect(maps.Keys(english)), slices.Collect(maps.Keys(german)))
	for id, message := range english {
		assert.NotEmpty(t, german[id].Other, id)
		assert.Equal(t, fields(message), fields(german[id]), "the fields of %s", id)
		assert.Equal(t, message.One == "", german[id].One == "", "the singular of %s", id)
	}
}

// A message that no test happens to show would otherwise reach people as its bare ID.
func TestEveryMessageInTheSourceExists(t *testing.T) {
	use := regexp.MustCompile(`(?:\bt\(ctx, |\.T\(|problem\.(?:New|Field)\([^,()]+, )"([a-z_]+\.[a-z0-9_.]+)"[,)]`)
	english, uses := catalogue(t, English), 0
	root := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, path)
		for _, match := range use.FindAllSubmatch(source, -1) {
			assert.NotNil(t, english[string(match[1])], "%s uses %s", path, match[1])
			uses++
		}
		return err
	}))
	assert.Greater(t, uses, 100)
}

func TestAMissingMessageIsReported(t *testing.T) {
	original := OnFault
	defer func() { OnFault = original }()
	var fault error
	OnFault = func(err error) { fault = err }

	assert.Equal(t, "no.such_message", German.T("no.such_message"))
	assert.ErrorContains(t, fault, "no.such_message")
}

func TestMatch(t *testing.T) {
	for preference, want := range map[string]Language{"de-AT": German, " DE ": German, "fr, de;q=0.5": German, "en-GB,de;q=0.9": English} {
		got, ok := Match(preference)
		assert.True(t, ok, preference)
		assert.Equal(t, want, got, preference)
	}
	for _, preference := range []string{"", "fr", "???"} {
		_, ok := Match(preference)
		assert.False(t, ok, preference)
	}
	assert.Equal(t, "Ein Stapel enthält 1 bis 1.000 Ereignisse.", German.T("event.batch_size", "Count", 1000))
}
