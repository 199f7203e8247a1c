package private

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// cluster is a folder with the means to run PostgreSQL in it. Only the holder of the parent's lock has one.
type cluster struct {
	*folder

	binaries binaries
	user     *syscall.Credential
}

// prepare finds the binaries that suit the folder's data, and creates the data if there is none.
func prepare(ctx context.Context, f *folder) (*cluster, error) {
	user, err := serverUser(f.clusterDir())
	if err != nil {
		return nil, err
	}
	major, err := f.dataMajor()
	if err != nil {
		return nil, err
	}
	found, err := newFinder(user).find(ctx, major)
	if err != nil {
		return nil, err
	}
	c := &cluster{folder: f, binaries: found, user: user}
	if major == 0 {
		if err := c.create(ctx); err != nil {
			return nil, fmt.Errorf("create the database: %w", err)
		}
	}
	return c, nil
}

// dataMajor returns the version of PostgreSQL that wrote the data, or 0 if there is no data.
func (f *folder) dataMajor() (int, error) {
	if f.hasNoData() {
		return 0, nil
	}
	text, err := os.ReadFile(filepath.Join(f.dataDir(), "PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if major <= 0 {
		return 0, errors.Join(fmt.Errorf("%s has no readable PG_VERSION: restore it, or move it away to start with no data", f.dataDir()), err)
	}
	return major, nil
}

// claim waits until no earlier initdb or postgres is at work, and returns the cluster's directory, locked.
// A child that inherits it passes it on to its own, so the lock lasts until the last of them has ended.
func (c *cluster) claim(ctx context.Context) (*os.File, error) {
	dir, err := os.Open(c.clusterDir())
	if err != nil {
		return nil, err
	}
	err = pollAloud(ctx, "Waiting for the previous PostgreSQL to shut down", func() (bool, error) {
		free, err := fileLock{dir}.tryExclusive()
		if !free {
			c.stopOrphan()
		}
		return free, err
	})
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// command prepares a program to run in the claimed directory. It gets none of Kurier's environment,
// which holds secrets and may hold PG* variables meant for another server.
func (c *cluster) command(ctx context.Context, claimed *os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.binaries.dir, program), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=/usr/bin:/bin"}
	cmd.ExtraFiles = []*os.File{claimed}
	cmd.SysProcAttr = childAttributes(c.user)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	return cmd
}

// spawn starts cmd and reports its end. It keeps a thread for as long, because Linux signals the child
// when the thread that started it ends.
func spawn(cmd *exec.Cmd) (<-chan error, error) {
	started, ended := make(chan error), make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			ended <- cmd.Wait()
		}
	}()
	return ended, <-started
}
