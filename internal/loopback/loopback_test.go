package loopback_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/loopback"
)

func TestOnlyThisMachineIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.1": true, "127.8.9.1": true, "::1": true,
		"": false, "0.0.0.0": false, "192.0.2.1": false, "localhost.example": false, "127.0.0.1.example": false,
	} {
		assert.Equal(t, want, loopback.Is(host), host)
	}
}
