//go:build faults

package examples_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/kuriertest"
)

func TestMain(m *testing.M) {
	defer kuriertest.RemoveBinary()
	m.Run()
}

func (c *customer) run(program ...string) string {
	c.t.Helper()
	output, err := c.command(program).CombinedOutput()
	require.NoError(c.t, err, "%s", output)
	return string(output)
}

// listed runs a script that prints a list of the API, and returns one field of each row.
func (c *customer) listed(script, field string) (values []any) {
	c.t.Helper()
	var list struct{ Data []map[string]any }
	require.NoError(c.t, json.NewDecoder(strings.NewReader(c.run("sh", script))).Decode(&list))
	for _, row := range list.Data {
		values = append(values, row[field])
	}
	return values
}

func TestPythonVerifier(t *testing.T) {
	t.Parallel()
	checkSignatures(t, "python3", "../../templates/snippets/verify.py")
}

func TestNodeVerifier(t *testing.T) {
	t.Parallel()
	checkSignatures(t, "node", "../../templates/snippets/verify.mjs")
}

func TestUpdatedSinceFindsAnOldRequestThatChanged(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, http.StatusOK)
	c.decide("untouched", "approved")
	c.decide("reversed", "approved")
	c.DB.Advance(time.Minute)
	c.env = append(c.env, "OUTAGE_START="+c.DB.Now().In(time.FixedZone("", 3600)).Format(time.RFC3339))
	c.decide("reversed", "rejected")
	c.decide("new", "pending")
	assert.Equal(t, []any{"new", "reversed"}, c.listed("updated-since.sh", "id"))
}

func TestUndeliveredListsFailedExhaustedAndHeld(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, http.StatusOK)
	c.Await(t, "acme", c.Publish(t, "acme"), delivery.Delivered, 1)
	assert.Empty(t, c.listed("undelivered.sh", "status"))

	c.recorder.Answer(http.StatusInternalServerError)
	first := c.Publish(t, "acme")
	c.Await(t, "acme", first, delivery.Failed, 1)
	c.DB.Advance(2 * time.Hour)
	c.Await(t, "acme", first, delivery.Exhausted, 2)
	second := c.Publish(t, "acme")
	c.Await(t, "acme", second, delivery.Failed, 1)
	assert.Equal(t, []any{"failed", "exhausted"}, c.listed("undelivered.sh", "status"))

	c.ChangeEndpoint(t, c.endpoint, endpoint.Change{Paused: new(true)})
	assert.Equal(t, []any{"held", "exhausted"}, c.listed("undelivered.sh", "status"))
}

func TestListenLosesAnAnswerAndMarksTheDuplicate(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, http.StatusOK)
	c.env = append(c.env, "PATH="+filepath.Dir(kuriertest.Binary(t))+":"+os.Getenv("PATH"))
	_, output := c.serve("sh", "listen.sh")
	id := c.Publish(t, "acme")
	c.Await(t, "acme", id, delivery.Failed, 1)
	c.DB.Advance(2 * time.Hour)
	c.Await(t, "acme", id, delivery.Delivered, 2)
	assert.Contains(t, output(), id+"  attempt 1  verified  → connection dropped")
	assert.Contains(t, output(), id+"  attempt 2  verified  DUPLICATE  → 200")
}
