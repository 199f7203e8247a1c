package private

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/periodic"
)

const maxLogSize = 1 << 20

// supervise starts postgres and keeps it running until stop is called. ctx bounds only the first start.
func supervise(ctx context.Context, f *folder) (stop func() error, err error) {
	c, err := prepare(ctx, f)
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	ended, err := c.launch(lifetime)
	if !detach() {
		if err == nil {
			<-ended
		}
		err = ctx.Err()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- c.keepRunning(lifetime, ended) }()
	return func() error {
		cancel()
		return <-stopped
	}, nil
}

// keepRunning starts postgres again whenever it ends, and returns once ctx has shut it down.
func (c *cluster) keepRunning(ctx context.Context, ended <-chan error) error {
	for {
		err := <-ended
		if ctx.Err() != nil {
			if err == nil || errors.Is(err, ctx.Err()) {
				return nil
			}
			return fmt.Errorf("stop the private database: %w", err)
		}
		for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
			slog.Error("The private database is down; starting it again", "error", err, "log", c.logFile())
			if periodic.Sleep(ctx, pause); ctx.Err() != nil {
				return nil //nolint:nilerr // It is down, which is what the stop wants.
			}
			if ended, err = c.launch(ctx); err == nil {
				break
			}
		}
		slog.Info("The private database is up again")
	}
}

// launch starts postgres and waits until it answers. The end of ctx shuts it down.
func (c *cluster) launch(ctx context.Context) (<-chan error, error) {
	claimed, err := c.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer claimed.Close()
	if err := c.removeStalePID(); err != nil {
		return nil, err
	}
	log, err := c.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := append([]string{"-D", filepath.Join(c.childPath(), "data"), "-k", c.childPath()}, c.durability.serverOptions()...)
	cmd := c.command(ctx, claimed, "postgres", args...)
	cmd.Stdout, cmd.Stderr = log, log
	ended, err := spawn(cmd)
	if err != nil {
		return nil, err
	}
	// If ctx ends, so does postgres, and that ends the wait.
	err = pollAloud(context.WithoutCancel(ctx), "Waiting for PostgreSQL to start", func() (bool, error) {
		select {
		case <-ended:
			return false, fmt.Errorf("postgres ended with %s; %s says:\n%s", cmd.ProcessState, c.logFile(), c.logTail())
		default:
			return c.recordedPID() == cmd.Process.Pid && c.answers(ctx), nil
		}
	})
	return ended, err
}

func (f *folder) pidFile() string { return filepath.Join(f.dataDir(), "postmaster.pid") }

// recordedPID returns the ID of the last postgres that did not shut down cleanly or still runs, or 0.
func (f *folder) recordedPID() int {
	text, _ := os.ReadFile(f.pidFile())
	firstLine, _, _ := strings.Cut(string(text), "\n")
	pid, _ := strconv.Atoi(firstLine)
	return pid
}

// removeStalePID clears what a killed server left, for postgres would refuse to start while any process
// has that ID. A server that someone started by hand holds no lock of ours, and keeps its files.
func (c *cluster) removeStalePID() error {
	if pid := c.recordedPID(); pid > 0 && mayBePostgres(pid) {
		return nil
	}
	for _, path := range []string{c.pidFile(), filepath.Join(c.clusterDir(), socketName+".lock")} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f *folder) openLog() (*os.File, error) {
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if info, err := os.Stat(f.logFile()); err == nil && info.Size() > maxLogSize {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(f.logFile(), flags, 0o600)
}

func (f *folder) logTail() []byte {
	text, _ := os.ReadFile(f.logFile())
	lines := bytes.SplitAfter(bytes.TrimSpace(text), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-5):], nil)
}
