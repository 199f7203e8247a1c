package pgtest

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/private"
)

// janitorScript waits for its input to close, which happens when the test process ends in any way,
// then stops the server and removes its folder. So no package needs a TestMain.
const janitorScript = `
read -r _
pidfile=$1/postgres/cluster/data/postmaster.pid
read -r pid <"$pidfile" && kill -QUIT "$pid"
tries=0
while [ -e "$pidfile" ] && [ $((tries += 1)) -lt 200 ]; do sleep 0.05; done
rm -rf "$1"`

// server lives as long as the test process. It holds on to what a finalizer would otherwise close.
type server struct {
	private *private.Server
	janitor io.Closer
	admin   *postgres.DB
	query   string // the part of a URL that leads to this server
}

func startServer() (*server, error) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "kurier-pgtest-")
	if err != nil {
		return nil, err
	}
	var s server
	janitor := exec.CommandContext(ctx, "/bin/sh", "-c", janitorScript, "janitor", dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // It must outlive Ctrl-C.
	if s.janitor, err = janitor.StdinPipe(); err != nil {
		return nil, err
	}
	if err := janitor.Start(); err != nil {
		return nil, err
	}
	if s.private, err = private.StartDisposable(ctx, dir); err != nil {
		return nil, err
	}
	_, s.query, _ = strings.Cut(s.private.URL(), "?")
	db, err := postgres.Open(ctx, s.private.URL())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	s.admin, err = db.Patient(ctx)
	return &s, err
}
