package private

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// canDropRoot holds because postgres gets its directory as an open file; see childPath.
const canDropRoot = true

// childPath is the path by which a child reaches the cluster's directory. Going through the inherited
// file, it needs no right to the folders above, and is short enough for a socket.
func (*folder) childPath() string { return "/proc/self/fd/3" }

// shortcut returns a short path to dir that leaves nothing behind.
func shortcut(dir string) (path string, release func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()), func() { _ = file.Close() }, nil
}

// childAttributes keep Ctrl-C from the child, and have it shut down when its parent's thread ends.
func childAttributes(user *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: user, Setpgid: true, Pdeathsig: syscall.SIGINT}
}

// stopOrphan has nothing to do: the kernel has already told an orphan to shut down.
func (*folder) stopOrphan() {}

// mayBePostgres is false for a process that has ended, reaped or not, and for another program that got its ID.
func mayBePostgres(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return syscall.Kill(pid, 0) == nil
	}
	_, rest, _ := strings.Cut(string(status), " (")
	name, state, _ := strings.Cut(rest, ") ")
	return (name == "postgres" || name == "postmaster") && !strings.HasPrefix(state, "Z")
}
