//go:build !linux

package private

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
)

// canDropRoot is false because another user could not reach the cluster's directory here.
const canDropRoot = false

// childPath is the path by which a child reaches the cluster's directory.
func (f *folder) childPath() string { return f.socketDir }

// shortcut returns a short path to dir. The user's own temporary folder has a long path on macOS.
func shortcut(dir string) (path string, release func(), err error) {
	parent, err := os.MkdirTemp("/tmp", "kurier-")
	if err != nil {
		return "", nil, err
	}
	release = func() { _ = os.RemoveAll(parent) }
	path = filepath.Join(parent, "cluster")
	if err := os.Symlink(dir, path); err != nil {
		release()
		return "", nil, err
	}
	return path, release, nil
}

// childAttributes keep Ctrl-C from the child.
func childAttributes(user *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: user, Setpgid: true}
}

// stopOrphan shuts down a server that has outlived its Kurier. Its answer shows that its ID is still its own.
func (f *folder) stopOrphan() {
	if pid := f.recordedPID(); pid > 0 && f.answers(context.Background()) {
		_ = syscall.Kill(pid, syscall.SIGINT)
	}
}

func mayBePostgres(pid int) bool { return syscall.Kill(pid, 0) == nil }
