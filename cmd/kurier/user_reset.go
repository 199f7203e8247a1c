package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
)

type userResetTwoStepCommand struct {
	Email    string   `required:"" help:"The person's address."`
	Settings settings `embed:"" group:"Settings"`
}

func (c *userResetTwoStepCommand) Run(ctx context.Context) error {
	return c.Settings.withApp(ctx, func(a *app.App) error {
		if err := a.Accounts.ResetTwoStep(ctx, account.CommandLine, c.Email); err != nil {
			return err
		}
		fmt.Printf("%s is signed out everywhere, and can sign in without a code.\n", strings.TrimSpace(c.Email))
		return nil
	})
}

type userResetSSOCommand struct {
	Email    string   `required:"" help:"The person's address."`
	Settings settings `embed:"" group:"Settings"`
}

func (c *userResetSSOCommand) Run(ctx context.Context) error {
	return c.Settings.withApp(ctx, func(a *app.App) error {
		if err := a.Accounts.ForgetIdentity(ctx, account.CommandLine, c.Email); err != nil {
			return err
		}
		fmt.Printf("%s is signed out everywhere. Whoever the provider next gives this address takes the account.\n", strings.TrimSpace(c.Email))
		return nil
	})
}
