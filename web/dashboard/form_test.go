package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/templates/paths"
)

func TestAnUnclearFlagIsNeitherAYesNorANo(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	owner := signedIn(t, s, account.Owner, "acme")
	save := func(flag string) answer {
		return owner.post(paths.Settings("acme"), "name", "Acme", "language", "en", "require_two_step", flag)
	}

	refused := save("maybe")
	assert.Equal(t, http.StatusUnprocessableEntity, refused.status)
	assert.Contains(t, refused.text, "“require_two_step” must be 1 or 0")

	save(" ON ")
	org, err := s.Accounts.Org(t.Context(), "acme")
	require.NoError(t, err)
	assert.True(t, org.RequireTwoStep)
}
