package private

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const serveVariable = "KURIER_TEST_SERVE"

// TestMain lets the test binary stand in for `kurier serve`, until its input closes.
func TestMain(m *testing.M) {
	dir := os.Getenv(serveVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	server, err := StartDisposable(context.Background(), dir)
	if err == nil {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = server.Stop()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// serveAs runs program as user, and returns once its database is ready.
func serveAs(t *testing.T, program, dir string, user *syscall.Credential) (cmd *exec.Cmd, input io.Closer) {
	t.Helper()
	cmd = exec.CommandContext(t.Context(), program)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), serveVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	return cmd, input
}

func TestStartRightAfterKurierWasKilled(t *testing.T) {
	t.Parallel()
	program, err := os.Executable()
	require.NoError(t, err)
	for name, postgresToo := range map[string]bool{"alone": false, "with postgres": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			kurier, _ := serveAs(t, program, dir, nil)
			guest, db := run(t, Attach, dir)
			write(t, db)
			require.NoError(t, guest.Stop())
			pid := guest.folder.recordedPID()
			require.Positive(t, pid)

			if postgresToo {
				require.NoError(t, kurier.Process.Signal(syscall.SIGSTOP))
				require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
			}
			require.NoError(t, kurier.Process.Kill())
			_, db = run(t, StartDisposable, dir)
			assert.True(t, kept(t, db))
			require.ErrorContains(t, kurier.Wait(), "killed")
		})
	}
}

// Run as root, this also shows that a command under sudo leaves the folder fit for its owner.
func TestNormalUserKeepsTheFolder(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "kurier-user-") //nolint:usetesting // Another user cannot enter the test's own.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	self, err := os.Executable()
	require.NoError(t, err)
	program := filepath.Join(dir, "kurier")
	require.NoError(t, exec.CommandContext(t.Context(), "cp", self, program).Run())
	user, err := serverUser(dir)
	require.NoError(t, err)

	kurier, input := serveAs(t, program, dir, user)
	require.NoError(t, input.Close())
	require.NoError(t, kurier.Wait())

	command, db := run(t, Attach, dir)
	write(t, db)
	require.NoError(t, command.Stop())

	kurier, input = serveAs(t, program, dir, user)
	command, db = run(t, Attach, dir)
	assert.True(t, kept(t, db))
	require.NoError(t, command.Stop())
	require.NoError(t, input.Close())
	require.NoError(t, kurier.Wait())
}
