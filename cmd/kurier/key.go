package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/kurier/kurier/internal/secret"
)

const keyFileName = "encryption.key"

// checkKey finds what is wrong with the keys' settings before any database is started.
func (s *settings) checkKey() error {
	if s.EncryptionKey == "" && s.DatabaseURL != "" {
		return errors.New("KURIER_ENCRYPTION_KEY: is required with KURIER_DATABASE_URL. Make one with `openssl rand -base64 32`, and keep it")
	}
	check := func(name, key string) error {
		if _, err := secret.NewBox(key); key != "" && err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	return errors.Join(check("KURIER_ENCRYPTION_KEY", s.EncryptionKey), check("KURIER_PREVIOUS_ENCRYPTION_KEY", s.PreviousKey))
}

// findKey returns the key that is set, or else the data folder's, which it makes for a new installation.
func (s *settings) findKey(isNew bool) (box *secret.Box, source string, err error) {
	key, source, others := s.EncryptionKey, "KURIER_ENCRYPTION_KEY", func() []string { return nil }
	if key == "" {
		path, err := s.keyFile()
		if err != nil {
			return nil, "", err
		}
		if key, err = readKeyFile(path, isNew); err != nil {
			return nil, "", err
		}
		source, others = source+", from "+path, func() []string { return keysIn(filepath.Dir(path)) }
	}
	if box, err = secret.NewBox(key); err != nil {
		return nil, "", fmt.Errorf("%s: %w", source, err)
	}
	box.Accept(func() []string { return append(others(), s.PreviousKey) })
	return box, source, nil
}

func (s *settings) keyFile() (string, error) {
	dir, err := s.dataDir()
	return filepath.Join(dir, keyFileName), err
}

// keyPlace says where the encryption key is.
func (s *settings) keyPlace() string {
	path, err := s.keyFile()
	switch {
	case s.PreviousKey != "":
		return "both KURIER_ENCRYPTION_KEY and KURIER_PREVIOUS_ENCRYPTION_KEY"
	case s.EncryptionKey != "" || s.DatabaseURL != "" || err != nil:
		return "the value of KURIER_ENCRYPTION_KEY"
	default:
		return "a copy of " + path
	}
}

func readKeyFile(path string, isNew bool) (string, error) {
	stored, err := os.ReadFile(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && isNew:
		return writeNewKey(path)
	case missing:
		err = fmt.Errorf("the secrets are encrypted, but their key %s is missing: put it there, or set KURIER_ENCRYPTION_KEY", path)
	}
	return string(stored), err
}

func writeNewKey(path string) (string, error) {
	key := secret.NewKey()
	return key, writeKeyFile(path, []byte(key+"\n"))
}

// writeKeyFile returns once the file would survive a power cut, since the database relies on it next.
func writeKeyFile(path string, content []byte) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir.Name()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // The error that left it unfinished matters more.
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := giveToOwnerOf(dir, file.File); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return dir.Sync()
}

// giveToOwnerOf lets a server that runs as the folder's owner read what a command under sudo has written.
func giveToOwnerOf(dir, file *os.File) error {
	info, err := dir.Stat()
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}

// keysIn returns the folder's key as it is now and its retired ones, so that a running server
// follows a rotation, and one that was cut short loses nothing.
func keysIn(dir string) (keys []string) {
	entries, _ := os.ReadDir(dir) // A key that cannot be read is reported as one that does not fit.
	for _, entry := range entries {
		if name := entry.Name(); name == keyFileName || strings.HasPrefix(name, keyFileName+retiredSuffix) {
			key, _ := os.ReadFile(filepath.Join(dir, name))
			keys = append(keys, string(key))
		}
	}
	return keys
}
