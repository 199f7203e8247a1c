// Package private runs a PostgreSQL server as Kurier's child, in the data folder and on a Unix socket only.
//
// Four file locks order the processes that use one folder, and the kernel frees each when its holder dies:
// `serve` holds serve.lock, the parent of postgres holds parent.lock, commands that joined a running
// server share guests.lock, and the postgres processes themselves hold the cluster's directory.
package private

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// guestGrace is how long a server that must stop still waits for the commands that joined it.
const guestGrace = 5 * time.Second

// Server is a process's use of the private database.
type Server struct {
	folder *folder
	stop   func() error
}

// URL returns the database's address. It is good until Stop, also for other programs of the same user.
func (s *Server) URL() string { return s.folder.url() }

// Stop ends this process's use of the database, and shuts it down if this process started it.
func (s *Server) Stop() error { return s.stop() }

// Start runs the database in dataDir for `serve`, creating it the first time, and starts it again
// whenever it dies. It waits for a command that is running the database, and refuses a second `serve`.
// ctx bounds only the start.
func Start(ctx context.Context, dataDir string) (*Server, error) {
	return newServer(ctx, dataDir, durable, serve)
}

// StartDisposable is Start for data that need not outlive a power cut. It starts and writes faster.
func StartDisposable(ctx context.Context, dataDir string) (*Server, error) {
	return newServer(ctx, dataDir, disposable, serve)
}

// Attach joins the database that runs in dataDir, or else runs it until Stop. Stop then waits for the
// commands that joined meanwhile, but only briefly once ctx has ended.
func Attach(ctx context.Context, dataDir string) (*Server, error) {
	return newServer(ctx, dataDir, durable, attach)
}

// A role gets the database running, and returns how to leave it.
type role func(context.Context, *folder) (leave func() error, err error)

func newServer(ctx context.Context, dataDir string, mode durability, take role) (*Server, error) {
	folder, err := openFolder(dataDir, mode)
	if err != nil {
		return nil, fmt.Errorf("prepare the data folder %s: %w", dataDir, err)
	}
	leave, err := take(ctx, folder)
	if err != nil {
		folder.close()
		return nil, fmt.Errorf("start the private database in %s: %w", dataDir, err)
	}
	return &Server{folder: folder, stop: sync.OnceValue(func() error {
		defer folder.close()
		return leave()
	})}, nil
}

func serve(ctx context.Context, f *folder) (func() error, error) {
	// A Kurier that was killed a moment ago may not have let go yet.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := poll(brief, f.serveLock.tryExclusive); err != nil {
		if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("another `kurier serve` is using this folder: stop it, or set KURIER_DATA_DIR to another folder; " +
				"to run several on one database, set KURIER_DATABASE_URL")
		}
		return nil, err
	}
	if err := pollAloud(ctx, "Waiting for another Kurier command to finish with the database", f.parentLock.tryExclusive); err != nil {
		return nil, err
	}
	stop, err := supervise(ctx, f)
	if err != nil {
		return nil, err
	}
	return func() error {
		awaitGuests(f, func() bool { return false })
		return stop()
	}, nil
}

func attach(ctx context.Context, f *folder) (func() error, error) {
	var isParent bool
	err := pollAloud(ctx, "Waiting for the database that another Kurier process runs", func() (done bool, err error) {
		if isParent, err = f.parentLock.tryExclusive(); isParent || err != nil {
			return isParent, err
		}
		if joined, err := f.guestLock.tryShared(); !joined {
			return false, err
		}
		if f.answers(ctx) {
			return true, nil
		}
		f.guestLock.unlock()
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	if !isParent {
		return func() error { return nil }, nil
	}
	stop, err := supervise(ctx, f)
	if err != nil {
		return nil, err
	}
	return func() error {
		awaitGuests(f, func() bool { return ctx.Err() == nil })
		return stop()
	}, nil
}

// awaitGuests waits until the guests have left, for guestGrace and then for as long as patient says.
func awaitGuests(f *folder, patient func() bool) {
	deadline := time.Now().Add(guestGrace)
	err := pollAloud(context.Background(), "Waiting for another Kurier command to finish with the database", func() (bool, error) {
		alone, err := f.guestLock.tryExclusive()
		if !alone && time.Now().After(deadline) && !patient() {
			return false, errors.New("another Kurier command is still using it")
		}
		return alone, err
	})
	if err != nil {
		slog.Warn("Stopping the private database regardless", "error", err)
	}
}
