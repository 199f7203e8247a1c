// Package secret encrypts what Kurier must read back, and hashes what it only has to recognise.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

const keySize = 32

// Box encrypts with the installation's key.
type Box struct {
	key  []byte
	aead cipher.AEAD

	otherKeys func() []string
	others    atomic.Pointer[[]*Box]
}

// NewKey returns a random encryption key in the form that [NewBox] takes.
func NewKey() string {
	key := make([]byte, keySize)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}

// NewBox returns a box for a key given as base64 of 32 bytes.
func NewBox(encodedKey string) (*Box, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encodedKey))
	if err != nil || len(key) != keySize {
		return nil, errors.New("must be base64 of 32 bytes, such as `openssl rand -base64 32` prints")
	}
	box := &Box{key: key}
	block, err := aes.NewCipher(box.Derive("stored secrets"))
	if err != nil {
		return nil, fmt.Errorf("make cipher: %w", err)
	}
	if box.aead, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return nil, fmt.Errorf("make cipher: %w", err)
	}
	return box, nil
}

// Seal encrypts plaintext for one owner, such as a row's key, so that it cannot be moved to another.
func (b *Box) Seal(plaintext []byte, owner string) []byte {
	return b.aead.Seal(nil, nil, plaintext, []byte(owner))
}

// Open reverses [Box.Seal].
func (b *Box) Open(sealed []byte, owner string) ([]byte, error) {
	opener, plaintext := b.open(sealed, owner)
	if opener == nil {
		return nil, fmt.Errorf("decrypt the secret of %s: %w", owner, ErrRotated)
	}
	return plaintext, nil
}

// Derive returns a 32-byte key for another purpose, such as signing cookies.
func (b *Box) Derive(purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, b.key, nil, "kurier "+purpose, keySize) // Fails only for far longer keys.
	return key
}

// NewToken returns an unguessable, URL-safe text for a key, a link or a sign-in.
func NewToken() string { return strings.ToLower(rand.Text() + rand.Text()) }

// Hash returns what is stored in a token's place. Tokens are random, so a fast hash is enough.
func Hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}
