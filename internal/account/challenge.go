package account

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/secret"
)

// challengeLife is how long a sign-in waits for its code.
const challengeLife = 10 * time.Minute

// Challenge is a sign-in that still needs its code.
type Challenge struct {
	Email string `db:"email"`
	// NewPassword is the hash of a password that was chosen on a link's page, if any.
	NewPassword   string `db:"new_password"`
	RecoveryCodes int    `db:"recovery_codes"` // how many are unused
}

// admitUser ends the first step of every way in. Of a user with two-step sign-in it starts only a
// challenge, and holds back their new password: an inbox alone must not change it.
// The caller has locked the user's row.
func (s *Store) admitUser(ctx context.Context, tx *sqlx.Tx, email, newPassword string) (Session, error) {
	session := Session{Token: secret.NewToken(), ExpiresAt: s.db.Now().Add(challengeLife)}
	err := getOr(ctx, tx, nil, "start challenge", &session.NeedsCode, `
		INSERT INTO kurier.challenges (token_hash, email, new_password, expires_at)
		SELECT $1, email, $3, $4 FROM kurier.users WHERE email = $2 AND totp_secret IS NOT NULL RETURNING true`,
		secret.Hash(session.Token), email, newPassword, session.ExpiresAt)
	if err != nil || session.NeedsCode {
		return session, err
	}
	return s.startUserSession(ctx, tx, email, newPassword)
}

// startUserSession signs in someone who has passed every step, and sets their new password, if any.
func (s *Store) startUserSession(ctx context.Context, tx *sqlx.Tx, email, newPassword string) (Session, error) {
	if newPassword != "" {
		if err := setPassword(ctx, tx, email, newPassword); err != nil {
			return Session{}, err
		}
		if err := s.audit(ctx, tx, Platform, Actor{Kind: ByUser, Name: email}, "user.password_changed", email, ""); err != nil {
			return Session{}, err
		}
	}
	return s.startSession(ctx, tx, sessionRow{Kind: UserSession, Email: email})
}

// Challenge returns the sign-in that waits behind a token, or [ErrSignedOut].
func (s *Store) Challenge(ctx context.Context, token string) (challenge Challenge, err error) {
	err = getOr(ctx, s.db, ErrSignedOut, "read challenge", &challenge, `
		SELECT email, new_password, cardinality(recovery_codes) AS recovery_codes
		FROM kurier.challenges JOIN kurier.users USING (email) WHERE token_hash = $1 AND expires_at > $2`, secret.Hash(token), s.db.Now())
	return challenge, err
}

// AnswerChallenge trades a challenge and a code, from the app or for recovery, for a session.
func (s *Store) AnswerChallenge(ctx context.Context, token, code string) (session Session, err error) {
	challenge, err := s.Challenge(ctx, token)
	if err != nil {
		return Session{}, err
	}
	err = s.withCode(ctx, challenge.Email, secret.Hash(token), code, func(tx *sqlx.Tx) error {
		err := getOr(ctx, tx, ErrSignedOut, "end challenge", new(bool), `DELETE FROM kurier.challenges WHERE token_hash = $1 RETURNING true`, secret.Hash(token))
		if err == nil {
			session, err = s.startUserSession(ctx, tx, challenge.Email, challenge.NewPassword)
		}
		return err
	})
	return session, err
}
