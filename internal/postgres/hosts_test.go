package postgres

import (
	"fmt"
	"testing"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAURLMayListSeveralHosts(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"postgres://ada:a,b@one:5433,two:5434/kurier?sslmode=disable": "one:5433 two:5434",
		"postgresql://ada:a,b@one:5433,two/kurier":                    "one:5433 two:5432",
		"postgres://ada:a,b@[::1]:5433,10.0.0.2:5434/kurier":          "::1:5433 10.0.0.2:5434",
		"postgres://ada:a,b@one,two/kurier?port=6432":                 "one:6432 two:6432",
	} {
		config, err := parseAddress(address)
		require.NoError(t, err, address)
		require.Len(t, config.Multi, 1, address)
		assert.Equal(t, want, fmt.Sprintf("%s:%d %s:%d", config.Host, config.Port, config.Multi[0].Host, config.Multi[0].Port))
		assert.Equal(t, []string{"ada", "a,b", "kurier"}, []string{config.User, config.Password, config.Database})
		assert.Equal(t, pq.TargetSessionAttrsReadWrite, config.TargetSessionAttrs)
	}
}
