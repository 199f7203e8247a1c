package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/backup"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/private"
)

type restoreCommand struct {
	File     string   `arg:"" help:"A file that 'kurier backup' wrote."`
	Settings settings `embed:"" group:"Settings"`
}

// Run checks the file and the key before it touches the database or the data folder.
func (c *restoreCommand) Run(ctx context.Context) error {
	s := &c.Settings
	if s.DatabaseURL != "" && s.EncryptionKey == "" {
		return errors.New("KURIER_ENCRYPTION_KEY: set it to the encryption key that was in use when the backup was made")
	}
	if err := errors.Join(s.startLog(), s.checkKey()); err != nil {
		return err
	}
	file, err := backup.Open(ctx, c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	box, source, err := s.findKey(false)
	if err != nil {
		return fmt.Errorf("a restore needs the encryption key of the backup: %w", err)
	}
	takenAt := file.TakenAt.UTC().Format(time.RFC3339)
	if box.Matching(file.KeyCheck) == nil {
		return fmt.Errorf("%s: this is not the encryption key that was in use when the backup was made, at %s", source, takenAt)
	}
	return s.withDatabase(ctx, private.Attach, func(db *postgres.DB) error {
		rows, err := file.Restore(ctx, db)
		if err != nil {
			return err
		}
		fmt.Printf("Restored %d rows, as they were at %s. What was unsent then goes out when Kurier starts.\n", rows, takenAt)
		fmt.Printf("Kurier needs the same encryption key at every start: keep %s.\n", s.keyPlace())
		fmt.Println("Repeat the erasures and deletions made since then.")
		return nil
	})
}
