// Command kurier delivers a KYC platform's webhooks, and serves their dashboard and API.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve     serveCommand     `cmd:"" help:"Run the dashboard, the API, delivery and mail. Needs no setting."`
	Demo      demoCommand      `cmd:"" help:"Try Kurier on throwaway data, with sample receivers and a local inbox."`
	User      userCommand      `cmd:"" help:"Manage who can sign in."`
	Resend    resendCommand    `cmd:"" help:"Send webhooks again, by request IDs or by a window of event times."`
	Listen    listenCommand    `cmd:"" help:"Receive webhooks locally: verify, de-duplicate and print them."`
	Backup    backupCommand    `cmd:"" help:"Write all data to a file, also while the server runs."`
	Restore   restoreCommand   `cmd:"" help:"Fill an empty database or data folder from a backup."`
	RotateKey rotateKeyCommand `cmd:"" help:"Encrypt the stored secrets with a new key, also while the server runs."`
	Ready     readyCommand     `cmd:"" help:"Exit with 0 if the server on this machine is ready, as a health check."`
	Version   versionCommand   `cmd:"" help:"Print the version of this build."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	dropEmptySettings()
	tuneCollector(ctx)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := newParser(ctx)
	command, err := parser.Parse(args)
	if err == nil {
		err = command.Run()
	}
	parser.FatalIfErrorf(err)
}

func newParser(ctx context.Context) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("kurier"),
		kong.Description("Webhook delivery for a KYC platform. Every setting is a flag and an environment variable."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindFor(ctx),
		kong.Resolvers(kong.ResolverFunc(settingFromFile)),
	)
}

// dropEmptySettings lets "KURIER_X=" mean the default, as compose files and unit files write it.
func dropEmptySettings() {
	dropVariables(func(name, value string) bool {
		return strings.HasPrefix(name, "KURIER_") && strings.TrimSpace(value) == ""
	})
}

func dropVariables(match func(name, value string) bool) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); match(name, value) {
			_ = os.Unsetenv(name) // It cannot fail on Unix.
		}
	}
}

// settingFromFile reads KURIER_X from the file that KURIER_X_FILE names, which keeps secrets out
// of the environment.
func settingFromFile(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (value any, _ error) {
	for _, name := range flag.Envs {
		path := os.Getenv(name + "_FILE")
		if path == "" {
			continue
		}
		if os.Getenv(name) != "" {
			return nil, fmt.Errorf("set either %s or %s_FILE, not both", name, name)
		}
		content, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
		if err != nil {
			return nil, fmt.Errorf("%s_FILE: %w", name, err)
		}
		// A secret that failed to arrive must not select the default, such as a new private database.
		if value = strings.TrimSpace(string(content)); value == "" {
			return nil, fmt.Errorf("%s_FILE: %s is empty", name, path)
		}
	}
	return value, nil
}
