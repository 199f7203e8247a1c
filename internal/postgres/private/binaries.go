package private

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	oldestMajor   = 15
	downloadMajor = 17
)

var (
	usualFolders = []string{
		"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
		"/usr/pgsql-*/bin",                  // Red Hat
		"/usr/libexec/postgresql*",          // Alpine
		"/opt/homebrew/opt/postgresql*/bin", // Homebrew
		"/usr/local/opt/postgresql*/bin",    // Homebrew on Intel
		"/Applications/Postgres.app/Contents/Versions/*/bin",
		"/usr/local/pgsql/bin",
	}
	downloads      = map[int]embedded.PostgresVersion{15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18}
	versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

// binaries is one installation of PostgreSQL.
type binaries struct {
	dir     string
	version string // as `postgres --version` prints it
	major   int
}

// finder looks for binaries that user can run.
type finder struct {
	folders  []string
	download embedded.DownloadProvider
	user     *syscall.Credential
}

func newFinder(user *syscall.Credential) finder {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range usualFolders {
		matches, _ := filepath.Glob(pattern) // The patterns are well formed.
		folders = append(folders, matches...)
	}
	f := finder{folders: folders, user: user}
	if user != nil {
		f.download.CacheDir = "/var/cache/kurier" // Root's own cache is closed to that user.
	}
	return f
}

// find returns binaries of the given major version, or for 0 the newest. It downloads only if none is installed.
func (f finder) find(ctx context.Context, major int) (binaries, error) {
	var (
		best   binaries
		majors []int
	)
	for _, dir := range f.folders {
		found, err := f.inspect(ctx, dir)
		if err != nil {
			continue
		}
		majors = append(majors, found.major)
		if found.major == major {
			return found, nil
		}
		if major == 0 && found.major >= oldestMajor && found.major > best.major {
			best = found
		}
	}
	if best.major != 0 || ctx.Err() != nil {
		return best, ctx.Err()
	}
	if major == 0 {
		found, err := f.fetch(ctx, downloadMajor, false)
		if err != nil {
			return found, fmt.Errorf("PostgreSQL %d or newer is not installed, and the download failed (%w): install it "+
				"(`apt install postgresql`, `dnf install postgresql-server` or `brew install postgresql@%d`), or set KURIER_DATABASE_URL",
				oldestMajor, err, downloadMajor)
		}
		return found, nil
	}
	found, err := f.fetch(ctx, major, len(majors) > 0)
	if err != nil {
		slices.Sort(majors)
		return found, fmt.Errorf("the data was written by PostgreSQL %[1]d, which is not installed (found: %[2]v; %[3]w). It is untouched: "+
			"install that version (`apt install postgresql-%[1]d` or `brew install postgresql@%[1]d`)", major, slices.Compact(majors), err)
	}
	return found, nil
}

func (f finder) inspect(ctx context.Context, dir string) (binaries, error) {
	if !filepath.IsAbs(dir) {
		return binaries{}, fs.ErrNotExist
	}
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		return binaries{}, err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version")
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: f.user}
	output, err := cmd.CombinedOutput()
	match := versionPattern.FindSubmatch(output)
	if err != nil || match == nil {
		return binaries{}, errors.Join(fmt.Errorf("%s does not run: %s", cmd.Path, output), err)
	}
	major, err := strconv.Atoi(string(match[1]))
	return binaries{dir: dir, version: string(output), major: major}, err
}

// fetch returns binaries from the cache of downloads, and unless cachedOnly fills it first.
func (f finder) fetch(ctx context.Context, major int, cachedOnly bool) (binaries, error) {
	version, known := downloads[major]
	if !known {
		return binaries{}, errors.New("no download is known for it")
	}
	request := embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	provider := f.download
	provider.Offline = true
	installation, err := provider.Acquire(ctx, request)
	if err != nil && !cachedOnly {
		slog.Info("PostgreSQL is not installed; downloading it once", "version", version)
		installation, err = f.download.Acquire(ctx, request)
	}
	if err != nil {
		return binaries{}, err
	}
	defer installation.Release() //nolint:errcheck // The lease only guards against pruning, which Kurier never does.
	if f.user != nil {
		if err := openToAll(f.download.CacheDir); err != nil {
			return binaries{}, err
		}
	}
	return f.inspect(ctx, filepath.Join(installation.Dir, "bin"))
}

// openToAll lets every user read and run what the owner of dir can.
func openToAll(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		granted := info.Mode().Perm() & 0o500
		return root.Chmod(path, info.Mode().Perm()|granted>>3|granted>>6)
	})
}
