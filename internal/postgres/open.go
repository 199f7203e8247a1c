package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/loopback"
)

const (
	poolSize       = 16
	connectTimeout = 5 * time.Second
	silenceLimit   = 10 * time.Second
)

// errBadAddress quotes nothing of the address, where any part may be a misplaced password.
var errBadAddress = errors.New("the database address is neither a URL like postgres://user:password@host:5432/name " +
	"nor a list like \"host=db user=kurier dbname=kurier\"; in a URL, percent-encode special characters in the password")

// Open connects to the database at address, a URL or a list of key=value pairs, and reads its clock.
// A statement fails when the server has been silent for ten seconds; see [DB.Patient].
func Open(ctx context.Context, address string) (*DB, error) {
	return open(ctx, address, silenceLimit)
}

func open(ctx context.Context, address string, silence time.Duration) (*DB, error) {
	config, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	return connect(ctx, config, silence)
}

// Patient opens another pool on the same database, for statements that may work for minutes without
// a word. The caller closes it.
func (db *DB) Patient(ctx context.Context) (*DB, error) { return connect(ctx, db.config, 0) }

func connect(ctx context.Context, config pq.Config, silence time.Duration) (*DB, error) {
	pool, err := newPool(config, silence)
	if err != nil {
		return nil, err
	}
	db := &DB{DB: pool, config: config}
	if err = pool.PingContext(ctx); err == nil {
		err = db.SyncClock(ctx)
	}
	if errors.Is(err, pq.ErrSSLNotSupported) {
		err = fmt.Errorf("%w; on a network that you trust, add sslmode=disable to the address", err)
	}
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return db, nil
}

func parseAddress(address string) (pq.Config, error) {
	address = withHostsInQuery(strings.TrimSpace(address))
	if !wellFormed(address) {
		return pq.Config{}, errBadAddress
	}
	config, err := pq.NewConfig(address)
	if err != nil {
		return pq.Config{}, withoutValues(err)
	}
	// Without it a statement takes two round trips, and PgBouncer may hand them to different servers.
	config.BinaryParameters = true
	config.ApplicationName = cmp.Or(config.ApplicationName, "kurier")
	if config.ConnectTimeout <= 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.SSLMode == "" && config.SSLRootCert == "" && config.SSLCert == "" && isLoopback(config) {
		config.SSLMode = pq.SSLModeDisable
	}
	if len(config.Multi) > 0 && config.TargetSessionAttrs == "" {
		config.TargetSessionAttrs = pq.TargetSessionAttrsReadWrite
	}
	return config, nil
}

const hostAndPort = `(?:[\w.-]+|\[[\w:.]+\])(?::\d+)?`

var multiHostURL = regexp.MustCompile(`^(postgres(?:ql)?://(?:[^/?#]*@)?)((?:` + hostAndPort + `,)+` + hostAndPort + `)(/[^?]*)?(?:\?(.*))?$`)

// withHostsInQuery rewrites a URL with hosts such as "one:5432,two:5433", which lib/pq takes for one name.
func withHostsInQuery(address string) string {
	parts := multiHostURL.FindStringSubmatch(address)
	if parts == nil {
		return address
	}
	var hosts, ports []string
	for server := range strings.SplitSeq(parts[2], ",") {
		parsed := url.URL{Host: server}
		hosts, ports = append(hosts, parsed.Hostname()), append(ports, cmp.Or(parsed.Port(), "5432"))
	}
	// Of two values for a key, lib/pq takes the first.
	return parts[1] + parts[3] + "?" + parts[4] + "&host=" + strings.Join(hosts, ",") + "&port=" + strings.Join(ports, ",")
}

// wellFormed refuses what lib/pq would misread, so that part of a password cannot turn up as a host,
// a database or a setting in a later error.
func wellFormed(address string) bool {
	if !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		firstKey, _, found := strings.Cut(address, "=")
		return found && !strings.ContainsAny(firstKey, ":/@")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Fragment != "" {
		return false
	}
	for key := range parsed.Query() {
		if strings.Contains(key, "@") {
			return false
		}
	}
	return !strings.Contains(parsed.EscapedPath(), "@")
}

// withoutValues keeps of lib/pq's complaint only the name of the setting at fault.
func withoutValues(err error) error {
	if strings.HasPrefix(err.Error(), "pq: environment variable") {
		return err
	}
	if rest, found := strings.CutPrefix(err.Error(), "pq: wrong value for "); found {
		setting, _, _ := strings.Cut(rest, ":")
		return fmt.Errorf("the database address has a wrong value for %s", setting)
	}
	return errBadAddress
}

func isLoopback(config pq.Config) bool {
	for _, server := range append([]pq.ConfigMultihost{{Host: config.Host, Hostaddr: config.Hostaddr}}, config.Multi...) {
		host := server.Host
		if server.Hostaddr.IsValid() {
			host = server.Hostaddr.String()
		}
		if !loopback.Is(host) {
			return false
		}
	}
	return true
}
