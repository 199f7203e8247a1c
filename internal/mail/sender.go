package mail

import (
	"context"
	"errors"
	"log/slog"
	netmail "net/mail"
	"strings"
	"sync"
	"time"

	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	pollInterval = 500 * time.Millisecond
	// restAfterFailure spares a server that is down, or that refuses the password, one try for each waiting mail.
	restAfterFailure = 2 * time.Second
	shutdownGrace    = 5 * time.Second
)

// Sender sends the outbox's mail, and tells why mail is unsent. Any number may share a database.
type Sender struct {
	db     *postgres.DB
	server *Server
	from   *netmail.Address
	mint   MintFunc
}

// NewSender returns a sender. With a nil server, mail waits. The only error is a bad from address,
// which may be left empty for a server on loopback.
func NewSender(db *postgres.DB, server *Server, from string, mint MintFunc) (*Sender, error) {
	if strings.TrimSpace(from) == "" {
		if server != nil && !server.IsLoopback() {
			return nil, errors.New("is required with an SMTP server that is not on this machine")
		}
		from = "kurier@localhost"
	}
	address, err := netmail.ParseAddress(from)
	if err == nil {
		address.Address, err = CleanAddress("from", address.Address)
	}
	if err != nil {
		return nil, errors.New(`must be an email address, such as "Kurier <webhooks@example.com>"`)
	}
	if address.Name == "" {
		address.Name = "Kurier"
	}
	return &Sender{db: db, server: server, from: address, mint: mint}, nil
}

// Configured reports whether there is an SMTP server.
func (s *Sender) Configured() bool { return s.server != nil }

// Run sends mail until ctx ends. Each poll gives a lane with due mail one more connection, up to
// its limit, so a burst shares a few connections and a slow message holds up only its own.
func (s *Sender) Run(ctx context.Context) {
	if !s.Configured() {
		<-ctx.Done()
		return
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	slots := map[lane]chan struct{}{}
	for lane, connections := range laneConnections {
		slots[lane] = make(chan struct{}, connections)
	}
	periodic.Run(ctx, "send mail", pollInterval, nil, func(ctx context.Context) error {
		lanes, err := s.dueLanes(ctx)
		for _, lane := range lanes {
			select {
			case slots[lane] <- struct{}{}:
				workers.Go(func() {
					restAfter(ctx, s.drain(ctx, lane, s.db.Now))
					<-slots[lane]
				})
			default:
			}
		}
		return err
	})
}

// SendDue tries each mail that is due once. A server's refusal is recorded, and is no error.
func (s *Sender) SendDue(ctx context.Context) error {
	if !s.Configured() {
		return nil
	}
	start := s.db.Now()
	for _, lane := range []lane{promptLane, bulkLane, retryLane} {
		err := errNoConnection
		for errors.Is(err, errNoConnection) {
			err = s.drain(ctx, lane, func() time.Time { return start })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func restAfter(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if !errors.Is(err, errNoConnection) { // That was logged with its mail.
		slog.WarnContext(ctx, "could not work on the mail queue", "error", err)
	}
	periodic.Sleep(ctx, restAfterFailure)
}
