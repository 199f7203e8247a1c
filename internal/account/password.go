package account

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/alexedwards/argon2id"
	"golang.org/x/text/unicode/norm"

	"github.com/kurier/kurier/internal/problem"
)

const (
	// MinPasswordLength is the least number of characters in a password.
	MinPasswordLength = 8
	maxPasswordLength = 256
	concurrentHashes  = 2
	hashPatience      = 10 * time.Second
)

var hashParams = &argon2id.Params{Memory: 19 * 1024, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// decoyHash matches no password, and takes as long to check as a real one.
var decoyHash = fmt.Sprintf("$argon2id$v=19$m=%d,t=%d,p=%d$%s$%s", hashParams.Memory, hashParams.Iterations, hashParams.Parallelism,
	base64.RawStdEncoding.EncodeToString(make([]byte, hashParams.SaltLength)),
	base64.RawStdEncoding.EncodeToString(make([]byte, hashParams.KeyLength)))

// hasher has a place for each hash that may run at once, which bounds the memory that sign-ins take.
type hasher chan struct{}

// hash checks a new password and returns what is stored in its place.
func (h hasher) hash(ctx context.Context, password string) (hash string, err error) {
	if length := utf8.RuneCountInString(password); length < MinPasswordLength || length > maxPasswordLength {
		return "", problem.Field("password", "account.bad_password", "Min", MinPasswordLength, "Max", maxPasswordLength)
	}
	err = h.inTurn(ctx, func() (err error) {
		hash, err = argon2id.CreateHash(norm.NFC.String(password), hashParams) // Keyboards differ in how they compose "ü".
		return err
	})
	return hash, err
}

func (h hasher) matches(ctx context.Context, password, hash string) (match bool, err error) {
	err = h.inTurn(ctx, func() (err error) {
		match, err = argon2id.ComparePasswordAndHash(norm.NFC.String(password), hash)
		return err
	})
	return match, err
}

func (h hasher) inTurn(ctx context.Context, work func() error) error {
	ctx, cancel := context.WithTimeout(ctx, hashPatience)
	defer cancel()
	select {
	case h <- struct{}{}:
		defer func() { <-h }()
	case <-ctx.Done():
		return problem.New(problem.Unavailable, "account.busy")
	}
	if err := work(); err != nil {
		return fmt.Errorf("hash password: %w", err)
	}
	return nil
}
