//go:build faults

package faults

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// cluster is a PostgreSQL of one test's own, with its default durability, on a Unix socket.
type cluster struct {
	t     *testing.T
	dir   string
	owner *syscall.Credential
}

// newCluster makes a cluster and starts it.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := emptyCluster(t)
	c.run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
	c.start()
	return c
}

func emptyCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: reachableDir(t)}
	if os.Geteuid() == 0 { // PostgreSQL refuses root.
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		require.NoError(t, os.Chown(c.dir, uid, gid))
		c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	t.Cleanup(func() { _ = c.command("pg_ctl", "stop", "--mode=immediate").Run() }) // It may be stopped already.
	return c
}

// reachableDir is t.TempDir with a path that other users can follow, and short enough for a socket.
func reachableDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "kurier-faults-") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func (c *cluster) url() string {
	return "postgres:///postgres?user=postgres&port=5432&host=" + c.dir
}

func (c *cluster) start() {
	c.run("pg_ctl", "start", "--log", filepath.Join(c.dir, "log"), "-o", "-h '' -p 5432 -k "+c.dir)
}

// stop takes the mode "fast", or "immediate", which is a crash.
func (c *cluster) stop(mode string) { c.run("pg_ctl", "stop", "--mode", mode) }

// replica starts a copy that follows the cluster.
func (c *cluster) replica() *cluster {
	replica := emptyCluster(c.t)
	replica.run("pg_basebackup", "--dbname", c.url(), "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	replica.start()
	return replica
}

func (c *cluster) run(program string, args ...string) {
	c.t.Helper()
	output, err := c.command(program, args...).CombinedOutput()
	require.NoError(c.t, err, "%s %s: %s", program, args, output)
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); len(debian) > 0 {
		program = debian[len(debian)-1]
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = c.dir, []string{"PGDATA=" + filepath.Join(c.dir, "data"), "PATH=" + os.Getenv("PATH")}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: c.owner}
	return command
}
