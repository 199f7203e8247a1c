package main

import (
	"context"
	"errors"
	"fmt"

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
