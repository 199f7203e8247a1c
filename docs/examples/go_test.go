package examples_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kyc"
)

func TestGoVerifier(t *testing.T) {
	t.Parallel()
	checkSignatures(t, buildGo(t, "../../templates/snippets/go"))
}

func TestGoInbox(t *testing.T) {
	t.Parallel()
	inbox := buildGo(t, "./inbox")
	t.Run("signatures", func(t *testing.T) { checkSignatures(t, inbox) })
	t.Run("order", func(t *testing.T) { checkOrder(t, inbox) })
}

func TestGoLight(t *testing.T) {
	t.Parallel()
	light := buildGo(t, "./light")
	t.Run("signatures", func(t *testing.T) { checkSignatures(t, light) })
	t.Run("duplicates", func(t *testing.T) {
		c := newCustomer(t, http.StatusOK)
		id := c.Publish(t, "acme")
		recorded := c.recorder.Await(t, 1)[0]
		url, output := c.serve(light)
		for range 2 {
			assert.Equal(t, http.StatusOK, post(t, url, recorded))
		}
		assert.Equal(t, 1, strings.Count(output(), id))
	})
}

func TestTheSampleEventIsWhatKurierSends(t *testing.T) {
	t.Parallel()
	s, recorder, _ := apptest.Acme(t, http.StatusOK)
	s.SetStatus(t, "acme", "req_1", "pending")
	recorder.Await(t, 1)
	_, err := s.Requests.Put(t.Context(), kyc.Update{Org: "acme", ID: "req_1", Status: "approved", Decision: []byte(`{"risk":"low"}`)})
	require.NoError(t, err)
	varying := regexp.MustCompile(`evt_\w+|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`)
	assert.JSONEq(t, varying.ReplaceAllString(read(t, "event.json"), ""), varying.ReplaceAllString(string(recorder.Await(t, 2)[1].Body), ""))
}
