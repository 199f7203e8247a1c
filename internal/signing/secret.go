// Package signing makes endpoint secrets and the headers that let a receiver trust a webhook.
package signing

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/kurier/kurier/internal/problem"
)

const (
	secretPrefix = "whsec_"
	secretBytes  = 32
	// The sizes that Standard Webhooks allows, for secrets made elsewhere.
	minSecretBytes, maxSecretBytes = 24, 64
)

// Secret is an endpoint's signing secret: "whsec_" and the base64 of random bytes.
type Secret string

// NewSecret returns a secret of 32 random bytes.
func NewSecret() Secret {
	var random [secretBytes]byte
	rand.Read(random[:])
	return Secret(secretPrefix + base64.StdEncoding.EncodeToString(random[:]))
}

// ParseSecret accepts a secret that a receiver already has. It only trims: the text itself is a
// key, so any other mending would change the signatures.
func ParseSecret(text string) (Secret, error) {
	text = strings.TrimSpace(text)
	encoded, prefixed := strings.CutPrefix(text, secretPrefix)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || strings.ContainsAny(encoded, "\r\n") { // The decoder skips line ends.
		return "", problem.Field("secret", "sender.secret_form")
	}
	if len(decoded) < minSecretBytes || len(decoded) > maxSecretBytes {
		return "", problem.Field("secret", "sender.secret_size", "Min", minSecretBytes, "Max", maxSecretBytes)
	}
	return Secret(text), nil
}

// LogValue keeps the secret out of logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(secretPrefix + "…") }

// Key prepares a secret from [NewSecret] or [ParseSecret] for signing.
func (s Secret) Key() Key {
	decoded, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(s), secretPrefix)) // Checked when made.
	return Key{&keyState{whole: []byte(s), decoded: decoded}}
}

// Key is a secret ready to sign. It is cheap to copy and safe for concurrent use.
type Key struct{ state *keyState }

type keyState struct {
	whole, decoded []byte
	// Setting up the MACs costs a dozen allocations, so the last pair is kept for the next attempt.
	spare atomic.Pointer[macs]
}

// macs computes both signatures of one secret, for one goroutine at a time.
type macs struct {
	branded, standard hash.Hash
	scratch           []byte
}

func (k Key) borrow() *macs {
	if m := k.state.spare.Swap(nil); m != nil {
		return m
	}
	return &macs{branded: hmac.New(sha256.New, k.state.whole), standard: hmac.New(sha256.New, k.state.decoded)}
}

func (k Key) giveBack(m *macs) { k.state.spare.Store(m) }

// appendSum appends the MAC of prefix and body.
func (m *macs) appendSum(to []byte, mac hash.Hash, prefix, body []byte) []byte {
	m.scratch = append(m.scratch[:0], prefix...) // Passed on directly, the prefix would move to the heap.
	mac.Reset()
	mac.Write(m.scratch)
	mac.Write(body)
	return mac.Sum(to)
}
