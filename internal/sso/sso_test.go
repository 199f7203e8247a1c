package sso_test

import (
	"log"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/sso"
)

func TestCheckIssuer(t *testing.T) {
	for issuer, valid := range map[string]bool{
		"https://id.example/realms/staff": true, "http://localhost:5556": true, "http://[::1]/dex": true,
		"http://id.example": false, "id.example": false, "https://me:secret@id.example": false, "https://id.example?a=1": false, "": false,
	} {
		assert.Equal(t, valid, sso.CheckIssuer(issuer) == nil, issuer)
	}
}

func TestAWrongClientSecretIsLoggedWithoutTheSecret(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	mock, err := mockoidc.Run() // Its refusal quotes the secret.
	require.NoError(t, err)
	defer mock.Server.Close()
	provider := sso.New(sso.Config{Issuer: mock.Issuer(), ClientID: mock.ClientID, ClientSecret: "hunter2"}, "https://kurier.example", time.Now)
	_, flow, err := provider.Begin(t.Context())
	require.NoError(t, err)

	_, err = provider.Finish(t.Context(), flow, url.Values{"state": {flow.State}, "code": {"any"}})

	require.Error(t, err)
	assert.Contains(t, logged.String(), "invalid_client")
	assert.NotContains(t, logged.String()+err.Error(), "hunter2")
}
