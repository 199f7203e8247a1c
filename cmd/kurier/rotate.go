package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/secret"
)

// retiredSuffix and a time follow the key file's name in that of a key which was replaced.
const retiredSuffix = ".retired-"

type rotateKeyCommand struct {
	Settings settings `embed:"" group:"Settings"`
}

func (c *rotateKeyCommand) Run(ctx context.Context) error {
	s := &c.Settings
	if s.EncryptionKey != "" && (s.PreviousKey == "" || s.PreviousKey == s.EncryptionKey) {
		return errors.New("KURIER_PREVIOUS_ENCRYPTION_KEY: set it to the key in use, and KURIER_ENCRYPTION_KEY to a new one " +
			"from `openssl rand -base64 32`. Restart every `kurier serve` with both, and then run this command with both")
	}
	return s.withApp(ctx, func(a *app.App) error {
		advice := "KURIER_PREVIOUS_ENCRYPTION_KEY can be unset now, but backups made until now still need that key."
		endpoints, err := a.RotateKey(ctx, account.CommandLine, func() (*secret.Box, error) {
			if s.EncryptionKey != "" {
				return a.Box, nil
			}
			path, err := s.keyFile()
			if err != nil {
				return nil, err
			}
			retired := path + retiredSuffix + time.Now().UTC().Format("20060102-150405.000")
			advice = fmt.Sprintf("Keep a copy of the new key, %s.\nBackups made until now still need the old one, %s.", path, retired)
			return replaceKeyFile(path, retired)
		})
		if err != nil {
			return err
		}
		fmt.Printf("Encrypted all stored secrets (endpoints: %d) with the new key.\n%s\n", endpoints, advice)
		fmt.Println("People sign in again once the server has been started with the new key. API keys and signing secrets stay as they are.")
		return nil
	})
}

// replaceKeyFile keeps the old key beside the new one, so that whenever a crash comes, the folder
// has the one that the database needs.
func replaceKeyFile(path, retired string) (*secret.Box, error) {
	old, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := writeKeyFile(retired, old); err != nil {
		return nil, err
	}
	key, err := writeNewKey(path)
	if err != nil {
		return nil, err
	}
	return secret.NewBox(key)
}
