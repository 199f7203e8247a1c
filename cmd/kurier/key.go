package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/secret"
)

const keyFileName = "encryption.key"

// checkKey finds what is wrong with the key's setting before any database is started.
func (s *settings) checkKey() error {
	if s.EncryptionKey == "" && s.DatabaseURL != "" {
		return errors.New("KURIER_ENCRYPTION_KEY: is required with KURIER_DATABASE_URL. Make one with `openssl rand -base64 32`, and keep it")
	}
	if _, err := secret.NewBox(s.EncryptionKey); s.EncryptionKey != "" && err != nil {
		return fmt.Errorf("KURIER_ENCRYPTION_KEY: %w", err)
	}
	return nil
}

// openBox returns the box for the database's key: the one that is set, or else the data folder's.
func (s *settings) openBox(ctx context.Context, db *postgres.DB) (*secret.Box, error) {
	return app.OpenBox(ctx, db, func(isNew bool) (key, source string, _ error) {
		if s.EncryptionKey != "" {
			return s.EncryptionKey, "KURIER_ENCRYPTION_KEY", nil
		}
		dir, err := s.dataDir()
		if err != nil {
			return "", "", err
		}
		path := filepath.Join(dir, keyFileName)
		stored, err := os.ReadFile(path)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && isNew:
			stored = []byte(secret.NewKey() + "\n")
			err = renameio.WriteFile(path, stored, 0o600)
		case missing:
			err = fmt.Errorf("the database's secrets are encrypted, but %s is gone: put it back, or set KURIER_ENCRYPTION_KEY", path)
		}
		return string(stored), "KURIER_ENCRYPTION_KEY, from " + path, err
	})
}
