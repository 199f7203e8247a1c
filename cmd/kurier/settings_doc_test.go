package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// settingsPageRows returns the pattern's matches in docs/settings.md, each with its groups.
func settingsPageRows(t *testing.T, pattern string) [][]string {
	t.Helper()
	page, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	rows := regexp.MustCompile(pattern).FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, rows)
	return rows
}

// A command's row has its name, and the flags that are no settings.
func TestTheSettingsPageListsEveryCommand(t *testing.T) {
	t.Parallel()
	var inCode, onPage []string
	for _, command := range newParser(t.Context()).Model.Leaves(false) {
		var flags []string
		for _, option := range command.Flags {
			if len(option.Envs) == 0 {
				flags = append(flags, "--"+option.Name)
			}
		}
		slices.Sort(flags)
		inCode = append(inCode, command.Path()+": "+strings.Join(flags, " "))
	}
	flagName := regexp.MustCompile(`--[a-z-]+`)
	for _, row := range settingsPageRows(t, "(?m)^\\| `kurier((?: [a-z][a-z-]*)+)([^`]*)` \\|") {
		flags := flagName.FindAllString(row[2], -1)
		slices.Sort(flags)
		onPage = append(onPage, strings.TrimSpace(row[1])+": "+strings.Join(flags, " "))
	}
	assert.ElementsMatch(t, inCode, onPage)
}

// A default in backticks is the parser's own. One in words stands for none.
func TestTheSettingsPageListsEverySettingWithItsDefault(t *testing.T) {
	t.Parallel()
	type setting struct{ Flag, Default string }
	inCode, onPage := map[string]setting{}, map[string]setting{}
	for _, command := range newParser(t.Context()).Model.Leaves(false) {
		if command.Name == "demo" { // It works out its own listen address, so that has no default.
			continue
		}
		for _, option := range command.Flags {
			for _, variable := range option.Envs {
				found := setting{Flag: option.Name, Default: option.Default}
				if earlier, seen := inCode[variable]; seen {
					assert.Equal(t, earlier, found, "%s differs in %s", variable, command.Path())
				}
				inCode[variable] = found
			}
		}
	}
	for _, row := range settingsPageRows(t, "(?m)^\\| `(KURIER_\\w+)` \\| `--([a-z-]+)` \\| (?:`([^`]+)`|[^`|]+) \\|") {
		assert.NotContains(t, onPage, row[1], "it is listed twice")
		onPage[row[1]] = setting{Flag: row[2], Default: row[3]}
	}
	assert.Equal(t, inCode, onPage)
}
