//go:build faults

package api_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALinterAcceptsTheDocumentAndAGeneratedClientWorks(t *testing.T) {
	t.Parallel()
	_, api := start(t)
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("testdata/client")))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "openapi.json"), []byte(api.get("/openapi.json").body), 0o600))
	run := func(program string, args ...string) string {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir = folder
		command.Env = append(os.Environ(), "REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true", "API_URL="+api.url, "API_KEY="+api.key)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s %v: %s", program, args, output)
		return string(output)
	}
	run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	run("node_modules/.bin/redocly", "lint", "openapi.json", "--format=stylish")
	run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "schema.d.ts")
	run("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext", "client.ts")
	assert.JSONEq(t, `{"data":{"pages":2},"statuses":["approved"],"field":"type"}`, run("node", "client.js"))
}
