// Package kuriertest runs the real kurier binary as a test's child, and calls its API.
//
// The binary is built once for all tests of a package. Call [RemoveBinary] from TestMain.
package kuriertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var binaryDir string

// build leaves out the race detector whatever the tests have, so it shares the cache of a plain `go build`.
var build = sync.OnceValues(func() (_ string, err error) {
	if binaryDir, err = os.MkdirTemp("", "kurier-binary-"); err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "kurier")
	output, err := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-ldflags=-w", "-o", path,
		"github.com/kurier/kurier/cmd/kurier").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build kurier: %w\n%s", err, output)
	}
	return path, nil
})

// Binary returns the path of the kurier binary.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

// RemoveBinary removes the binary, if a test built it.
func RemoveBinary() { _ = os.RemoveAll(binaryDir) }
