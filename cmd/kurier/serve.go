package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/postgres/private"
	"github.com/kurier/kurier/web"
)

// drainTime is how long shutdown waits for HTTP requests that are under way.
const drainTime = 10 * time.Second

type serveCommand struct {
	Settings settings `embed:""`
}

func (c *serveCommand) Run(ctx context.Context) error {
	return c.Settings.serve(ctx, private.Start, greet)
}

func greet(ctx context.Context, a *app.App) error {
	link, err := a.Accounts.FirstOperatorLink(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("Kurier is ready at %s\n", a.PublicURL)
	if link != "" {
		fmt.Printf("Create the first operator with this link, which works once:\n\n    %s\n\n", link)
	}
	if a.SMTP == nil {
		slog.WarnContext(ctx, "KURIER_SMTP_URL is not set, so email waits in the queue")
	}
	return nil
}

// serve runs the server until ctx ends or alongside fails, which it calls once requests are taken.
func (s *settings) serve(ctx context.Context, start startFunc, alongside func(context.Context, *app.App) error) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", strings.TrimSpace(s.Listen))
	if err != nil {
		return fmt.Errorf("KURIER_LISTEN: %w", err)
	}
	defer listener.Close()
	if host, found := strings.CutSuffix(s.Listen, ":0"); found { // Links need the port that was picked.
		s.Listen = host + ":" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return s.open(ctx, start, s.observed(ctx, func(a *app.App) error {
		server := web.NewServer(a)
		server.ErrorLog = slog.NewLogLogger(slog.Default().Handler(), slog.LevelError)
		group, ctx := errgroup.WithContext(ctx)
		// The background work outlives HTTP, so that the last events to be accepted are still sent.
		working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
		group.Go(func() error { a.Run(working); return nil })
		group.Go(func() error {
			if err := alongside(ctx, a); ctx.Err() == nil { // Being cut short by a stop is no failure.
				return err
			}
			return nil
		})
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		slog.InfoContext(ctx, "serving", "address", listener.Addr().String(), "version", a.Version)

		<-ctx.Done()
		slog.Info("stopping: finishing requests and attempts that are under way")
		draining, stopDraining := context.WithTimeout(working, drainTime)
		defer stopDraining()
		if server.Shutdown(draining) != nil {
			_ = server.Close() // What is left has had its time.
		}
		stopWork()
		return group.Wait()
	}))
}
