package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// errUnreachable tells the database's network errors from those of other peers.
var errUnreachable = errors.New("no connection to the database")

// newPool returns a pool whose connections give up on a server that is silent for so long; 0 is never.
func newPool(config pq.Config, silence time.Duration) (*sqlx.DB, error) {
	base, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, withoutValues(err)
	}
	base.Dialer(dialer{silence})
	pool := sqlx.NewDb(sql.OpenDB(connector{base}), "postgres")
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	return pool, nil
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil && !errors.Is(err, errUnreachable) {
		err = fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return conn, err
}

type dialer struct{ silence time.Duration }

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, silence: d.silence}, nil
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, connectTimeout)
}

func (d dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}

// watchedConn limits each read and write, because lib/pq waits for a silent server for ever, whatever
// the context says. A pooled connection does neither while it is idle, so it stays usable.
type watchedConn struct {
	net.Conn

	silence    time.Duration
	connecting atomic.Bool // lib/pq has set its own deadline for the handshake
}

func (c *watchedConn) SetDeadline(deadline time.Time) error {
	c.connecting.Store(!deadline.IsZero())
	return c.Conn.SetDeadline(deadline)
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.extendDeadline()
	n, err := c.Conn.Read(p)
	return n, markUnreachable(err)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.extendDeadline()
	n, err := c.Conn.Write(p)
	return n, markUnreachable(err)
}

// extendDeadline moves both deadlines, since a COPY has a read pending for as long as it writes.
func (c *watchedConn) extendDeadline() {
	if c.silence > 0 && !c.connecting.Load() {
		_ = c.Conn.SetDeadline(time.Now().Add(c.silence)) // On a closed connection, the read or write reports it.
	}
}

// markUnreachable keeps the error's type, by which lib/pq knows to discard the connection.
func markUnreachable(err error) error {
	failure, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return err
	}
	marked := *failure
	marked.Err = fmt.Errorf("%w: %w", errUnreachable, failure.Err)
	return &marked
}
