package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/postgres/private"
)

type userCommand struct {
	Add          userAddCommand          `cmd:"" help:"Give a person a role and a password, without any email."`
	ResetTwoStep userResetTwoStepCommand `cmd:"" help:"Turn off two-step sign-in for someone who has lost their device and recovery codes."`
	ResetSSO     userResetSSOCommand     `cmd:"" name:"reset-sso" help:"Forget who an address is at the OpenID Connect provider."`
}

type userAddCommand struct {
	Email         string   `required:"" help:"The address to sign in with."`
	Role          string   `required:"" help:"operator, owner, admin or viewer."`
	Org           string   `help:"The organisation's ID, for every role but operator."`
	Name          string   `help:"The person's name."`
	PasswordStdin bool     `required:"" help:"Read the password from the first line of standard input."`
	Settings      settings `embed:"" group:"Settings"`
}

func (c *userAddCommand) Run(ctx context.Context) error {
	input := bufio.NewScanner(os.Stdin)
	if !input.Scan() {
		return errors.Join(errors.New("--password-stdin: standard input has no password"), input.Err())
	}
	user := account.NewUser{
		Email: c.Email, Name: c.Name, Org: strings.TrimSpace(c.Org), Password: input.Text(),
		Role: account.Role(strings.ToLower(strings.TrimSpace(c.Role))),
	}
	// It may come before the first start, and then makes the installation.
	return c.Settings.open(ctx, private.Attach, func(a *app.App) error {
		if err := a.Accounts.AddUser(ctx, account.CommandLine, user); err != nil {
			return err
		}
		fmt.Printf("%s can now sign in as %s.\n", strings.TrimSpace(user.Email), user.Role)
		return nil
	})
}
