package account

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

// NewUser is a user as typed by whoever runs the server.
type NewUser struct {
	Email    string
	Name     string // optional
	Role     Role
	Org      string // for every role but Operator
	Password string
}

// AddUser gives a person a role and a password without any mail. Of someone who exists it keeps
// the other roles and replaces the password, so it also lets a locked-out person back in.
func (s *Store) AddUser(ctx context.Context, actor Actor, input NewUser) (err error) {
	if input, err = input.clean(); err != nil {
		return err
	}
	hash, err := s.hasher.hash(ctx, input.Password)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if input.Role != Operator {
			if _, err := lockOrg(ctx, tx, input.Org); problem.Is(err, problem.NotFound) {
				return problem.New(problem.NotFound, "account.org_missing", "Org", input.Org).At("org")
			} else if err != nil {
				return err
			}
			if err := s.putMember(ctx, tx, input.Org, input.Email, input.Role); err != nil {
				return err
			}
		}
		if err := s.putUser(ctx, tx, input.Email, input.Name, input.Role == Operator); err != nil {
			return err
		}
		if err := setPassword(ctx, tx, input.Email, hash); err != nil {
			return err
		}
		return s.audit(ctx, tx, input.Org, actor, "user.added", input.Email, string(input.Role))
	})
}

func (u NewUser) clean() (_ NewUser, err error) {
	if u.Email, err = mail.CleanAddress("email", u.Email); err != nil {
		return u, err
	}
	if u.Name, err = problem.CleanLine("name", u.Name, maxNameLength); err != nil {
		return u, err
	}
	if u.Role, err = u.Role.clean(ranks); err != nil {
		return u, err
	}
	u.Org = strings.TrimSpace(u.Org)
	switch {
	case u.Role == Operator && u.Org != "":
		return u, problem.Field("org", "account.operator_has_no_org")
	case u.Role != Operator && u.Org == "":
		return u, problem.Field("org", "account.role_needs_org")
	}
	return u, nil
}

// putUser records that the address is proven to be this person's. Whoever joined under it as a
// guest may have been someone else, so nothing of theirs carries over.
func (s *Store) putUser(ctx context.Context, tx *sqlx.Tx, email, name string, makeOperator bool) error {
	err := exec(ctx, tx, "store user", `
		INSERT INTO kurier.users AS u (email, name, operator, created_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (email) DO UPDATE SET name = coalesce(nullif(excluded.name, ''), u.name), operator = u.operator OR excluded.operator`,
		email, name, makeOperator, s.db.Now())
	if err != nil {
		return err
	}
	return exec(ctx, tx, "join organisations", `
		WITH guest_sessions AS (DELETE FROM kurier.sessions WHERE email = $1 AND kind = 'guest')
		UPDATE kurier.members SET guest_name = '', guest_language = '', guest_password = '', joined_at = coalesce(joined_at, $2)
		WHERE email = $1 AND (joined_at IS NULL OR guest_password <> '')`, email, s.db.Now())
}

// setPassword also ends the user's sessions, and the links that would start one.
func setPassword(ctx context.Context, tx *sqlx.Tx, email, hash string) error {
	// An invitation that lies in the inbox signs in too, so it must not outlast a replaced password.
	err := exec(ctx, tx, "set password", `
		WITH invitations AS (
			DELETE FROM kurier.link_tokens t USING kurier.links l JOIN kurier.users u USING (email)
			WHERE t.link_id = l.id AND l.kind = 'invitation' AND u.email = $1 AND u.password_hash <> '')
		UPDATE kurier.users SET password_hash = $2 WHERE email = $1`, email, hash)
	if err != nil {
		return err
	}
	if err := revokeLinks(ctx, tx, `email = $1 AND kind IN ('sign_in', 'password_reset')`, email); err != nil {
		return err
	}
	return endSessions(ctx, tx, email)
}
