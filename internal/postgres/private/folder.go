package private

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lib/pq"
)

const (
	folderName    = "postgres"
	superuser     = "kurier"
	socketName    = ".s.PGSQL.5432"
	maxSocketPath = 103 // macOS allows no more, Linux 107
)

// folder is the database's part of the data folder:
//
//	postgres/         Kurier's user only, which is what keeps other users from the socket
//	  *.lock, postgres.log
//	  cluster/        owned by the user that postgres runs as; holds the socket
//	    data/         PostgreSQL's data directory
type folder struct {
	dir        string
	durability durability
	socketDir  string // leads to cluster/, and is fit for a socket's address

	serveLock, parentLock, guestLock fileLock

	releases []func()
}

// IsAbsent reports whether no database has been made in dataDir. It is false for a folder that cannot
// be read, which [Attach] then explains.
func IsAbsent(dataDir string) bool {
	f := folder{dir: filepath.Join(dataDir, folderName)}
	return f.hasNoData()
}

func openFolder(dataDir string, mode durability) (*folder, error) {
	dir, err := filepath.Abs(filepath.Join(dataDir, folderName))
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, durability: mode}
	if err := f.open(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) open() error {
	if err := os.MkdirAll(f.clusterDir(), 0o700); err != nil {
		return err
	}
	if err := os.Chmod(f.dir, 0o700); err != nil {
		return err
	}
	// They are released in this order, so that the next parent finds the guests' lock free.
	for _, entry := range []struct {
		lock *fileLock
		name string
	}{{&f.guestLock, "guests.lock"}, {&f.parentLock, "parent.lock"}, {&f.serveLock, "serve.lock"}} {
		file, err := os.OpenFile(filepath.Join(f.dir, entry.name), os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return err
		}
		*entry.lock = fileLock{file}
		f.releases = append(f.releases, func() {
			entry.lock.unlock()
			_ = file.Close()
		})
	}
	f.socketDir = f.clusterDir()
	// Drivers read a comma as the start of a second host, and libpq does not read + as a space.
	if len(filepath.Join(f.socketDir, socketName)) <= maxSocketPath && !strings.ContainsAny(f.socketDir, `, "`) {
		return nil
	}
	short, release, err := shortcut(f.socketDir)
	if err != nil {
		return err
	}
	f.socketDir, f.releases = short, append(f.releases, release)
	return nil
}

func (f *folder) close() {
	for _, release := range f.releases {
		release()
	}
}

func (f *folder) clusterDir() string { return filepath.Join(f.dir, "cluster") }

func (f *folder) dataDir() string { return filepath.Join(f.clusterDir(), "data") }

func (f *folder) hasNoData() bool {
	_, err := os.Lstat(f.dataDir())
	return errors.Is(err, fs.ErrNotExist)
}

func (f *folder) logFile() string { return filepath.Join(f.dir, "postgres.log") }

// url names the port and user, so that PGPORT and PGUSER in the environment do not.
func (f *folder) url() string {
	return "postgres:///postgres?" + url.Values{"host": {f.socketDir}, "port": {"5432"}, "user": {superuser}}.Encode()
}

// answers reports whether the server accepts connections.
func (f *folder) answers(ctx context.Context) bool {
	connector, err := pq.NewConnectorConfig(pq.Config{
		Host: f.socketDir, Port: 5432, User: superuser, Database: "postgres",
		SSLMode: pq.SSLModeDisable, ConnectTimeout: 5 * time.Second,
	})
	if err != nil {
		return false
	}
	conn, err := connector.Connect(ctx)
	return err == nil && conn.Close() == nil
}
