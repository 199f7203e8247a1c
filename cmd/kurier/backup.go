package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kurier/kurier/internal/backup"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/private"
)

type backupCommand struct {
	File     string   `arg:"" help:"Where to write the backup. An earlier backup of that name is replaced."`
	Settings settings `embed:"" group:"Settings"`
}

// Run neither migrates nor needs the key, so a new version can take the backup before its first start.
func (c *backupCommand) Run(ctx context.Context) error {
	s := &c.Settings
	if err := errors.Join(s.startLog(), s.requireInstallation()); err != nil {
		return err
	}
	return s.withDatabase(ctx, private.Attach, func(db *postgres.DB) error {
		rows, err := backup.Write(ctx, db, c.File)
		if err != nil {
			return err
		}
		fmt.Printf("Wrote %d rows to %s. It holds personal data, unencrypted.\n", rows, c.File)
		fmt.Printf("The encryption key is not in it, and it cannot be restored without: keep %s, in another place.\n", s.keyPlace())
		return nil
	})
}

// requireInstallation keeps a mistyped data folder from becoming a new installation.
func (s *settings) requireInstallation() error {
	if s.DatabaseURL != "" {
		return nil
	}
	dir, err := s.dataDir()
	if err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); len(entries) == 0 {
		return errors.Join(fmt.Errorf("KURIER_DATA_DIR: %s holds no installation of Kurier", dir), err)
	}
	return nil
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
