package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Run as root, this shows that the server's user can read the keys after a rotation under sudo.
func TestKeyFilesBelongToTheFoldersOwner(t *testing.T) {
	t.Parallel()
	dir, owner := t.TempDir(), os.Geteuid()
	if owner == 0 {
		owner = 65534
		require.NoError(t, os.Chown(dir, owner, owner))
	}
	path := filepath.Join(dir, keyFileName)
	_, err := writeNewKey(path)
	require.NoError(t, err)
	_, err = replaceKeyFile(path, path+retiredSuffix)
	require.NoError(t, err)
	for _, file := range []string{path, path + retiredSuffix} {
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid, file)
		assert.Equal(t, os.FileMode(0o600), info.Mode(), file)
	}
}
