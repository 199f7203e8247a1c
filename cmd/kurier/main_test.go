package main

import (
	"flag"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/kuriertest"
)

const testPassword = "correct horse battery"

func TestMain(m *testing.M) {
	// The long tests wait for leases and retries, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "4") // The command line is parsed later, and wins.
	defer kuriertest.RemoveBinary()
	defer browsertest.Stop()
	m.Run()
}

// postForm sends a form as a browser with no cookies, and returns the status without following a redirect.
func postForm(t *testing.T, address string, form url.Values) int {
	t.Helper()
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.PostForm(address, form)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func canSignIn(t *testing.T, server *kuriertest.Server, email string) bool {
	t.Helper()
	return postForm(t, server.URL+"/login", url.Values{"email": {email}, "password": {testPassword}}) == http.StatusSeeOther
}

func TestNoCommandPrintsHelp(t *testing.T) {
	t.Parallel()
	output, code := kuriertest.Run(t, nil, "")
	assert.Zero(t, code)
	for _, command := range []string{"serve", "demo", "user add", "listen", "version"} {
		assert.Contains(t, output, command)
	}
}
