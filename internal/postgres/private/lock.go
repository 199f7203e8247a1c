package private

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/kurier/kurier/internal/periodic"
)

// fileLock is a flock(2) lock. It belongs to the open file, so a child that inherits the file holds it too.
type fileLock struct{ *os.File }

func (l fileLock) tryExclusive() (bool, error) { return l.try(syscall.LOCK_EX) }

func (l fileLock) tryShared() (bool, error) { return l.try(syscall.LOCK_SH) }

func (l fileLock) unlock() { _, _ = l.try(syscall.LOCK_UN) }

func (l fileLock) try(how int) (bool, error) {
	err := syscall.Flock(int(l.Fd()), how|syscall.LOCK_NB)
	if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
		return false, fmt.Errorf("lock %s: %w", l.Name(), err)
	}
	return err == nil, nil
}

// poll calls try until it is done or fails, or ctx ends.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(pause+time.Millisecond, 200*time.Millisecond) {
		if done, err := try(); done || err != nil {
			return err
		}
		if periodic.Sleep(ctx, pause); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// pollAloud is poll, and logs the reason if the wait is long enough for a person to wonder.
func pollAloud(ctx context.Context, reason string, try func() (done bool, err error)) error {
	notice := time.AfterFunc(2*time.Second, func() { slog.Info(reason) })
	defer notice.Stop()
	return poll(ctx, try)
}
