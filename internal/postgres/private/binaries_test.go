package private

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mirroredFinder sees only the given majors installed, and a mirror whose bundles fail their checksum.
func mirroredFinder(t *testing.T, majors ...int) (finder, *atomic.Int32) {
	t.Helper()
	var requests atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write([]byte("not the pinned bundle"))
	}))
	t.Cleanup(mirror.Close)
	f := finder{download: embedded.DownloadProvider{BaseURL: mirror.URL, CacheDir: t.TempDir()}}
	for _, major := range majors {
		dir := t.TempDir()
		script := fmt.Appendf(nil, "#!/bin/sh\necho 'postgres (PostgreSQL) %d.2'\n", major)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "postgres"), script, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "initdb"), nil, 0o700))
		f.folders = append(f.folders, dir)
	}
	return f, &requests
}

// These tests are not parallel: a process forked while a script is being written keeps it from running.

func TestFindPrefersTheDataVersionThenTheNewest(t *testing.T) {
	f, requests := mirroredFinder(t, 15, 17, 16)
	for wanted, major := range map[int]int{0: 17, 15: 15, 16: 16} {
		found, err := f.find(t.Context(), wanted)
		require.NoError(t, err)
		assert.Equal(t, major, found.major)
	}
	_, err := f.find(t.Context(), 18)
	require.ErrorContains(t, err, "apt install postgresql-18")
	assert.Zero(t, requests.Load())
}

func TestFailedDownloadSaysWhatToInstall(t *testing.T) {
	f, requests := mirroredFinder(t, oldestMajor-1)
	_, err := f.find(t.Context(), 0)
	require.ErrorContains(t, err, "SHA-256 mismatch")
	require.ErrorContains(t, err, "apt install postgresql")
	assert.Positive(t, requests.Load())
}

func TestOpenToAllGrantsNoWriting(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bin", "notes"), nil, 0o600))
	require.NoError(t, openToAll(dir))
	for path, mode := range map[string]os.FileMode{"bin": 0o755, "bin/notes": 0o644} {
		info, err := os.Stat(filepath.Join(dir, path))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm())
	}
}
