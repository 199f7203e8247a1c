package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/private"
)

// startFunc is how a command gets at the private database: [private.Start] or [private.Attach].
type startFunc func(ctx context.Context, dataDir string) (*private.Server, error)

// withApp runs an admin command on an existing installation, beside a running server or without one.
// No background work is started.
func (s *settings) withApp(ctx context.Context, work func(*app.App) error) error {
	if err := s.requireInstallation(); err != nil {
		return err
	}
	return s.open(ctx, private.Attach, work)
}

// requireInstallation keeps a mistyped data folder, or a forgotten database URL, from becoming a new installation.
func (s *settings) requireInstallation() error {
	if s.DatabaseURL != "" {
		return nil
	}
	dir, err := s.dataDir()
	if err != nil {
		return err
	}
	if private.IsAbsent(dir) {
		return fmt.Errorf("KURIER_DATA_DIR: %s holds no installation of Kurier, and KURIER_DATABASE_URL is not set", dir)
	}
	return nil
}

// open checks the settings, migrates the database, and closes everything again after work.
func (s *settings) open(ctx context.Context, start startFunc, work func(*app.App) error) error {
	config, err := s.config()
	if err := errors.Join(err, s.startLog(), s.checkKey()); err != nil {
		return err
	}
	return s.withDatabase(ctx, start, func(db *postgres.DB) error {
		if err := db.Migrate(ctx); err != nil {
			return err
		}
		if config.Box, err = app.OpenBox(ctx, db, s.findKey); err != nil {
			return err
		}
		config.DB = db
		a, err := app.New(config)
		if err != nil {
			return err
		}
		return work(a)
	})
}

func (s *settings) startLog() error {
	handler, err := s.logHandler()
	if err != nil {
		return err
	}
	slog.SetDefault(slog.New(handler))
	log.SetOutput(io.Discard) // net/http would quote there what receivers send on idle connections.
	return nil
}

func (s *settings) withDatabase(ctx context.Context, start startFunc, work func(*postgres.DB) error) (err error) {
	address, setting := s.DatabaseURL, "KURIER_DATABASE_URL"
	if address == "" {
		setting = "KURIER_DATA_DIR"
		// PGHOSTADDR and its like are meant for another server, and the driver would follow them there.
		dropVariables(func(name, _ string) bool { return strings.HasPrefix(name, "PG") })
		dir, dirErr := s.dataDir()
		if dirErr != nil {
			return dirErr
		}
		server, startErr := start(ctx, dir)
		if startErr != nil {
			return fmt.Errorf("%s: %w", setting, startErr)
		}
		defer func() { err = errors.Join(err, server.Stop()) }()
		address = server.URL()
	}
	db, err := postgres.Open(ctx, address)
	if err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	defer db.Close()
	return work(db)
}

func (s *settings) dataDir() (string, error) {
	if s.DataDir != "" {
		return s.DataDir, nil
	}
	if os.Geteuid() == 0 {
		return "/var/lib/kurier", nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "kurier"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("KURIER_DATA_DIR is needed: %w", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "kurier"), nil
	}
	return filepath.Join(home, ".local", "share", "kurier"), nil
}
