package secret

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/problem"
)

const checkOwner = "key check"

// ErrRotated is the problem of a process that lacks the key which the database has moved to.
var ErrRotated = problem.New(problem.Unavailable, "retention.key_rotated")

// Accept lets the box also open what other keys have sealed, as it must during a rotation. It asks
// for them again whenever none fits, and ignores malformed ones. Call it before the box is shared.
func (b *Box) Accept(otherKeys func() []string) { b.otherKeys = otherKeys }

// Check returns a known text under the box's own key, by which [Box.Matching] finds that key.
func (b *Box) Check() []byte { return b.Seal(nil, checkOwner) }

// Matching returns b or a box for one of the keys that it accepts: whichever made the check, or nil.
func (b *Box) Matching(check []byte) *Box {
	opener, _ := b.open(check, checkOwner)
	return opener
}

// Current returns the box for the database's key, and holds off a rotation until tx ends. Whatever
// is stored must be sealed with it.
func (b *Box) Current(ctx context.Context, tx *sqlx.Tx) (*Box, error) {
	var check []byte
	if err := tx.GetContext(ctx, &check, `SELECT sealed FROM kurier.key_check FOR SHARE`); err != nil {
		return nil, fmt.Errorf("check the encryption key: %w", err)
	}
	if check == nil {
		return b, nil
	}
	if current := b.Matching(check); current != nil {
		return current, nil
	}
	return nil, ErrRotated
}

// open returns a nil opener if no key fits.
func (b *Box) open(sealed []byte, owner string) (opener *Box, plaintext []byte) {
	known := []*Box{b}
	if others := b.others.Load(); others != nil {
		known = append(known, *others...)
	}
	if opener, plaintext = firstToOpen(known, sealed, owner); opener != nil || b.otherKeys == nil {
		return opener, plaintext
	}
	var others []*Box
	for _, key := range b.otherKeys() {
		if other, err := NewBox(key); err == nil {
			others = append(others, other)
		}
	}
	b.others.Store(&others)
	return firstToOpen(others, sealed, owner)
}

func firstToOpen(boxes []*Box, sealed []byte, owner string) (opener *Box, plaintext []byte) {
	for _, box := range boxes {
		if plaintext, err := box.aead.Open(nil, nil, sealed, []byte(owner)); err == nil {
			return box, plaintext
		}
	}
	return nil, nil
}
