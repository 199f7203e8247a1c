package receiver

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// DefaultRemember matches Kurier's default retention, within which an event can be sent again.
const DefaultRemember = 90 * 24 * time.Hour

// storeTimeout lets Kurier see a 503, which says more than its own time-out.
const storeTimeout = 8 * time.Second

var (
	//go:embed schema.sql
	schema    string
	tableName = regexp.MustCompile(`^([a-z_][a-z0-9_]*\.)?([a-z_][a-z0-9_]{0,47})$`)
)

// Job is an event whose turn has come.
type Job struct {
	Event
	// Stale says that a newer status of the same request has been handled. Do not apply this one:
	// it could bring back an approval that was reversed.
	Stale bool
	// Attempt counts the runs of your function for this event, from 1.
	Attempt int
}

// InboxConfig sets up an [Inbox]. Verifier and Handle are required.
type InboxConfig struct {
	Verifier Verifier
	// Handle does the work. What it writes through tx is committed together with the mark that the
	// event is done, so it happens exactly once; Handle must not end tx itself. Anything else, such
	// as a call to another service, may be repeated: give that [Event.Key] as its idempotency key.
	// An error or a panic rolls back and leads to a retry. The status events of one request never
	// run at the same time.
	Handle func(ctx context.Context, tx *sql.Tx, job Job) error
	// Table is the events' table, in lower case, with a schema if you like. Default "kurier_inbox".
	Table string
	// Retries lists the waits between attempts; when the attempt after the last wait fails, the
	// inbox gives up. Default 5 s, 30 s, 5 min, 1 h, 6 h. An empty list allows one attempt.
	Retries []time.Duration
	// Timeout bounds one attempt, and is how long the job of a killed or frozen worker waits.
	// Default 1 min.
	Timeout time.Duration
	// Workers is the number of jobs that Run handles at once, each on one connection. Default 4.
	// Leave the pool room for storing events too.
	Workers int
	// Remember is how long a finished event's ID is kept after its last copy came. Keep it at least
	// as long as Kurier's retention. Default [DefaultRemember].
	Remember time.Duration
	Logger   *slog.Logger // default: [slog.Default]
}

// Inbox handles each event once, on your PostgreSQL. As an [http.Handler] it stores events;
// [Inbox.Run] works them off. Any number of processes may do either.
type Inbox struct {
	db     *sql.DB
	config InboxConfig
	names  *strings.Replacer
	stored chan struct{} // wakes a worker of this process
}

// NewInbox returns an inbox on db, opened with any PostgreSQL driver. It does not touch db yet.
func NewInbox(db *sql.DB, config InboxConfig) (*Inbox, error) {
	config.Table = cmp.Or(config.Table, "kurier_inbox")
	table := tableName.FindStringSubmatch(config.Table)
	switch {
	case db == nil || config.Handle == nil:
		return nil, errors.New("an inbox needs a database and a Handle function")
	case config.Verifier.lacksSecret():
		return nil, ErrNoSecret
	case table == nil:
		return nil, fmt.Errorf("table %q is not a lower-case SQL name of up to 48 characters", config.Table)
	case config.Timeout < 0 || config.Workers < 0 || config.Remember < 0:
		return nil, errors.New("an inbox's Timeout, Workers and Remember cannot be negative")
	}
	if config.Retries == nil {
		config.Retries = []time.Duration{5 * time.Second, 30 * time.Second, 5 * time.Minute, time.Hour, 6 * time.Hour}
	}
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	config.Workers = cmp.Or(config.Workers, 4)
	config.Remember = cmp.Or(config.Remember, DefaultRemember)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Inbox{
		db: db, config: config, stored: make(chan struct{}, config.Workers),
		names: strings.NewReplacer("{events}", config.Table, "{name}", table[2]),
	}, nil
}

// sql fills the table's name into a statement.
func (in *Inbox) sql(statement string) string { return in.names.Replace(statement) }

// Schema returns the SQL that [Inbox.CreateTables] runs, for your own migration tool.
func (in *Inbox) Schema() string { return in.sql(schema) }

// CreateTables creates the inbox's two tables if they are missing. Every process may call it at
// its start.
func (in *Inbox) CreateTables(ctx context.Context) error {
	err := in.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, in.config.Table); err != nil {
			return err
		}
		// Even with IF NOT EXISTS, creating an index would wait for running jobs and block new events.
		var exists bool
		err := tx.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, in.config.Table).Scan(&exists)
		if err == nil && !exists {
			_, err = tx.ExecContext(ctx, in.Schema())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("create the inbox's tables: %w", err)
	}
	return nil
}

// transact fixes the isolation level, since the inbox's locking relies on it.
func (in *Inbox) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := in.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// ServeHTTP answers 200 once the event is stored, also to a duplicate, and 503 if it could not be.
func (in *Inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	event, ok := in.config.Verifier.accept(w, r)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	if err := in.store(ctx, event); err != nil {
		in.config.Logger.ErrorContext(ctx, "store webhook", "org", event.OrgID, "event", event.ID, "error", err)
		http.Error(w, "the event could not be stored", http.StatusServiceUnavailable)
	}
}

// Add stores an event that you fetched yourself, such as a row of Kurier's catch-up feed of events.
// It is handled once, whether its webhook came before, comes later or never does. Add checks no
// signature, so pass only what you trust.
func (in *Inbox) Add(ctx context.Context, body []byte) error {
	event, err := parse(body, in.config.Verifier.Key)
	if err != nil {
		return err
	}
	if err := in.store(ctx, event); err != nil {
		return fmt.Errorf("store an event: %w", err)
	}
	return nil
}

// store inserts the event, or notes that a finished one came again: Kurier's retention of it has
// then begun anew. Neither waits for a worker that holds the row.
func (in *Inbox) store(ctx context.Context, event Event) error {
	_, err := in.db.ExecContext(ctx, in.sql(`
		WITH repeated AS (
			UPDATE {events} SET touched_at = now()
			WHERE org_id = $1 AND event_id = $2 AND state = 'done'
		)
		INSERT INTO {events} (org_id, event_id, body) VALUES ($1, $2, $3)
		ON CONFLICT (org_id, event_id) DO NOTHING`), event.OrgID, event.ID, event.Body)
	if err == nil {
		in.wake()
	}
	return err
}

func (in *Inbox) wake() {
	select {
	case in.stored <- struct{}{}:
	default:
	}
}
