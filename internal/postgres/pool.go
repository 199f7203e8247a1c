package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"os"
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
	base.Dialer(dialer{silence: silence, silentSince: new(atomic.Int64)})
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

type dialer struct {
	silence time.Duration
	// silentSince is when the last wait began that one of the pool's connections gave up, in Unix nanoseconds.
	silentSince *atomic.Int64
}

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: conn, pool: d}
	watched.heardAt.Store(time.Now().UnixNano())
	return watched, nil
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

	pool       dialer
	heardAt    atomic.Int64
	connecting atomic.Bool // lib/pq has set its own deadline for the handshake
}

func (c *watchedConn) SetDeadline(deadline time.Time) error {
	c.connecting.Store(!deadline.IsZero())
	return c.Conn.SetDeadline(deadline)
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.extendDeadline()
	n, err := c.Conn.Read(p)
	if now := time.Now(); n > 0 {
		c.heardAt.Store(now.UnixNano())
	} else if c.pool.silence > 0 && !c.connecting.Load() && errors.Is(err, os.ErrDeadlineExceeded) {
		c.pool.silentSince.Store(now.Add(-c.pool.silence).UnixNano())
	}
	return n, markUnreachable(err)
}

// Write refuses a connection that has been idle since another went silent, or each in turn would
// cost a caller the whole limit. As nothing is written, the statement goes to another connection.
func (c *watchedConn) Write(p []byte) (int, error) {
	if c.heardAt.Load() < c.pool.silentSince.Load() {
		return 0, markUnreachable(&net.OpError{Op: "write", Net: "tcp", Err: os.ErrDeadlineExceeded})
	}
	c.extendDeadline()
	n, err := c.Conn.Write(p)
	return n, markUnreachable(err)
}

// extendDeadline moves both deadlines, since a COPY has a read pending for as long as it writes.
func (c *watchedConn) extendDeadline() {
	if c.pool.silence > 0 && !c.connecting.Load() {
		_ = c.Conn.SetDeadline(time.Now().Add(c.pool.silence)) // On a closed connection, the read or write reports it.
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
