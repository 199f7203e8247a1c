package private

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// serverUser returns whom to run postgres as, or nil for the present user. PostgreSQL refuses root,
// so root lets the cluster's owner run it, and gives a cluster without one to an unprivileged user.
func serverUser(clusterDir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil //nolint:nilnil // To os/exec, no credential means the present user.
	}
	if !canDropRoot {
		return nil, errors.New("PostgreSQL does not run as root: start Kurier as a normal user, or set KURIER_DATABASE_URL")
	}
	info, err := os.Stat(clusterDir)
	if err != nil {
		return nil, err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
		if err := errors.Join(uidErr, gidErr); err != nil {
			return nil, err
		}
		credential := &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		return credential, handOver(clusterDir, credential)
	}
	return nil, errors.New("PostgreSQL does not run as root: add a user with `useradd --system postgres`, or start Kurier as a normal user")
}

// handOver gives dir to owner. The directory itself goes last, and so marks the work as complete.
func handOver(dir string, owner *syscall.Credential) error {
	if owner == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return root.Lchown(path, int(owner.Uid), int(owner.Gid))
	})
	if err != nil {
		return err
	}
	return root.Lchown(".", int(owner.Uid), int(owner.Gid))
}
