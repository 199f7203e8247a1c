package examples_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "copy the files into the manual's code blocks")

// linkedBlock matches a code block after a paragraph that ends with a link to its file and a colon.
var linkedBlock = regexp.MustCompile("(?s)(\\]\\(([^()\\s]+)\\):\n\n```\\w+\n).*?```\n")

func TestEveryCodeBlockIsItsFile(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"events", "monitoring", "outage", "receiver", "retries", "signatures"} {
		path := filepath.Join("..", name+".md")
		page := read(t, path)
		blocks := 0
		current := linkedBlock.ReplaceAllStringFunc(page, func(block string) string {
			blocks++
			match := linkedBlock.FindStringSubmatch(block)
			return match[1] + read(t, filepath.Join("..", match[2])) + "```\n"
		})
		assert.Equal(t, 2*blocks, strings.Count(page, "```"), "%s has a code block that links to no file", path)
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(current), 0o644))
		} else {
			assert.Equal(t, current, page, "run: go test ./docs/examples -run CodeBlock -update")
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
