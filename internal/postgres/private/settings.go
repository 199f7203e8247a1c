package private

// durability says whether the data must outlive a power cut.
type durability int

const (
	durable durability = iota
	disposable
)

func (d durability) initdbOptions() []string {
	options := []string{"--username", superuser, "--auth-local", "trust", "--auth-host", "reject", "--encoding", "UTF8", "--locale", "C"}
	if d == disposable {
		return append(options, "--no-sync", "--wal-segsize", "1")
	}
	return append(options, "--data-checksums")
}

// serverOptions are passed at every start, so that a new Kurier brings its settings to old data.
func (d durability) serverOptions() []string {
	options := []string{
		"--listen_addresses=", "--port=5432", "--unix_socket_permissions=0700",

		// A queue on a small machine: short statements, many writes, and dead rows that must go soon.
		"--shared_buffers=256MB", "--max_wal_size=2GB", "--checkpoint_timeout=10min",
		"--jit=off", "--max_parallel_workers_per_gather=0", "--random_page_cost=1.1",
		"--autovacuum_naptime=10s", "--autovacuum_vacuum_cost_limit=1000",

		// Errors, their details and their statements quote values. The level "log" ranks above "error".
		"--log_min_messages=log", "--log_min_error_statement=panic", "--log_error_verbosity=terse",
		"--log_parameter_max_length=0", "--log_checkpoints=off", "--log_autovacuum_min_duration=-1",
	}
	if d == disposable {
		return append(options, "--fsync=off", "--full_page_writes=off",
			"--shared_buffers=32MB", "--max_wal_size=256MB", "--max_connections=400")
	}
	return append(options, "--fsync=on", "--synchronous_commit=on")
}
