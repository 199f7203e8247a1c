package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/kurier/kurier/cmd/kurier/demo"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/postgres/private"
	"github.com/kurier/kurier/internal/secret"
)

type demoCommand struct {
	Listen string `env:"KURIER_LISTEN" placeholder:"ADDRESS" help:"The address of the dashboard and the API. Default: 127.0.0.1:8080, or a free port if that is taken."`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	// A closed terminal or pipe must not leave the data behind either.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	s, err := defaultSettings()
	if err != nil {
		return err
	}
	mailbox, err := inbox.Listen(ctx, inbox.Options{})
	if err != nil {
		return err
	}
	if s.DataDir, err = os.MkdirTemp("", "kurier-demo-"); err != nil {
		return fmt.Errorf("make the demo's data folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.DataDir)) }()
	if c.Listen == "" {
		c.Listen = orFreePort(ctx, s.Listen)
	}
	s.Listen = c.Listen
	s.SMTPURL, s.MailFrom, s.MailWindow = mailbox.URL(), "Kurier <kurier@platform.example>", "1m"
	s.RetrySchedule, s.AttemptTimeout, s.Retention = "1s,1s,2s,3s,8s", "2s", "6h"
	s.PlatformKey, s.AllowNetworks, s.LogLevel = "kur_demo_"+secret.NewToken(), "127.0.0.0/8,::1", "error"

	fmt.Println("Starting the demo on throwaway data…")
	err = s.serve(ctx, private.StartDisposable, func(ctx context.Context, a *app.App) error {
		return demo.Run(ctx, a, mailbox, os.Stdout)
	})
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// defaultSettings forgets the environment's settings, so that none leads to a real database, mail server or proxy.
func defaultSettings() (s settings, _ error) {
	dropVariables(func(name, _ string) bool { return strings.HasPrefix(name, "KURIER_") })
	err := kong.ApplyDefaults(&s)
	return s, err
}

// orFreePort returns the address, or if it is taken, its host with port 0.
func orFreePort(ctx context.Context, address string) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		host, _, _ := net.SplitHostPort(address)
		return net.JoinHostPort(host, "0")
	}
	_ = listener.Close()
	return address
}
