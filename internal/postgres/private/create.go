package private

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// stagingName is where the data directory is built. It gets its real name only when it is complete,
// so whatever is found here is an interrupted attempt and holds nobody's data.
const stagingName = "data.new"

// create builds the data directory.
func (c *cluster) create(ctx context.Context) error {
	claimed, err := c.claim(ctx)
	if err != nil {
		return err
	}
	defer claimed.Close()
	staging := filepath.Join(c.clusterDir(), stagingName)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if c.durability == disposable {
		err = c.copyOrInitdb(ctx, claimed, staging)
	} else {
		err = c.initdb(ctx, claimed)
	}
	if err != nil {
		return err
	}
	if err := os.Rename(staging, c.dataDir()); err != nil || c.durability == disposable {
		return err
	}
	// The new name must outlive a power cut, as must the folders that lead to it.
	return errors.Join(claimed.Sync(), syncDir(c.dir), syncDir(filepath.Dir(c.dir)))
}

func (c *cluster) initdb(ctx context.Context, claimed *os.File) error {
	args := slices.Concat(c.durability.initdbOptions(), []string{"--pgdata", filepath.Join(c.childPath(), stagingName)})
	cmd := c.command(ctx, claimed, "initdb", args...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	ended, err := spawn(cmd)
	if err == nil {
		err = <-ended
	}
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", errors.Join(ctx.Err(), err), bytes.TrimSpace(complaints.Bytes()))
	}
	return nil
}

// copyOrInitdb keeps initdb's result in the user's cache, since a copy takes a fraction of the time.
func (c *cluster) copyOrInitdb(ctx context.Context, claimed *os.File, staging string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return c.initdb(ctx, claimed)
	}
	key := sha256.Sum256(fmt.Append(nil, c.binaries, c.durability.initdbOptions()))
	cached := filepath.Join(cache, "kurier", fmt.Sprintf("initdb-%x", key[:8]))
	if _, err := os.Stat(cached); err == nil {
		if err := os.CopyFS(staging, os.DirFS(cached)); err != nil {
			return err
		}
		return errors.Join(os.Chmod(staging, 0o700), handOver(staging, c.user))
	}
	if err := c.initdb(ctx, claimed); err != nil {
		return err
	}
	_ = storeCopy(staging, cached) // Another process was faster, or the cache is read-only.
	return nil
}

// storeCopy copies a directory so that target is either complete or absent.
func storeCopy(source, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(target), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := os.CopyFS(partial, os.DirFS(source)); err != nil {
		return err
	}
	return os.Rename(partial, target)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
