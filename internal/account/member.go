package account

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

var (
	errNoMember  = problem.New(problem.NotFound, "account.no_member")
	errLastOwner = problem.New(problem.Conflict, "account.last_owner")
)

// Member is a person in an organisation, from the invitation on.
type Member struct {
	Email     string     `db:"email"`
	Name      string     `db:"name"` // empty until they have joined
	Role      Role       `db:"role"`
	InvitedAt time.Time  `db:"created_at"`
	JoinedAt  *time.Time `db:"joined_at"` // nil while they are only invited
	TwoStep   bool       `db:"two_step"`
}

// Members lists an organisation's members by address.
func (s *Store) Members(ctx context.Context, org string) ([]Member, error) {
	if _, err := s.Org(ctx, org); err != nil {
		return nil, err
	}
	var members []Member
	err := s.db.SelectContext(ctx, &members, `
		SELECT m.email, coalesce(u.name, m.guest_name) AS name, m.role, m.created_at, m.joined_at, u.totp_secret IS NOT NULL AS two_step
		FROM kurier.members m LEFT JOIN kurier.users u ON u.email = m.email AND m.joined_at IS NOT NULL
		WHERE m.org_id = $1 ORDER BY m.email`, org)
	if err != nil {
		return nil, fmt.Errorf("list members: %w", err)
	}
	return members, nil
}

// Invite makes a person a member and mails them a link. Inviting someone again who has not joined
// sets their role and replaces the earlier links.
func (s *Store) Invite(ctx context.Context, actor Actor, org, email string, role Role) error {
	return s.invite(ctx, actor, org, email, role, func(tx *sqlx.Tx, org Org, email string, role Role) error {
		return s.mailInvitation(ctx, tx, actor, org, email, role)
	})
}

// InviteByLink is like [Store.Invite], but returns a link for the inviter to pass on. Such a link
// proves nothing about the address, so it opens no existing account, and the password set with it
// reaches this organisation alone.
func (s *Store) InviteByLink(ctx context.Context, actor Actor, org, email string, role Role) (url string, err error) {
	err = s.invite(ctx, actor, org, email, role, func(tx *sqlx.Tx, org Org, email string, _ Role) error {
		url, _, err = s.issueLink(ctx, tx, Link{Kind: CopiedInvitation, Email: email, Org: org.ID, CreatedBy: actor.Name})
		return err
	})
	return url, err
}

func (s *Store) invite(ctx context.Context, actor Actor, orgID, email string, role Role, tell func(*sqlx.Tx, Org, string, Role) error) (err error) {
	if email, err = mail.CleanAddress("email", email); err != nil {
		return err
	}
	if role, err = role.clean(MemberRoles); err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		org, err := lockOrg(ctx, tx, orgID)
		if err != nil {
			return err
		}
		var joined bool
		err = getOr(ctx, tx, nil, "read member", &joined, `SELECT joined_at IS NOT NULL FROM kurier.members WHERE org_id = $1 AND email = $2`, orgID, email)
		if err != nil {
			return err
		}
		if joined {
			return problem.New(problem.Conflict, "account.already_member").At("email")
		}
		if err := revokeLinks(ctx, tx, `org_id = $1 AND email = $2 AND kind <> 'portal'`, orgID, email); err != nil {
			return err
		}
		if err := s.putMember(ctx, tx, orgID, email, role); err != nil {
			return err
		}
		if err := tell(tx, org, email, role); err != nil {
			return err
		}
		return s.audit(ctx, tx, orgID, actor, "member.invited", email, string(role))
	})
}

// SetRole changes a member's role. The last owner stays one.
func (s *Store) SetRole(ctx context.Context, actor Actor, org, email string, role Role) error {
	role, err := role.clean(MemberRoles)
	if err != nil {
		return err
	}
	return s.changeMember(ctx, org, email, func(tx *sqlx.Tx, email string, held Role) error {
		if held == role {
			return nil
		}
		if err := s.putMember(ctx, tx, org, email, role); err != nil {
			return err
		}
		return s.audit(ctx, tx, org, actor, "member.role_changed", email, string(held)+" → "+string(role))
	})
}

// RemoveMember ends a membership, which holds from the member's next request. The last owner stays.
func (s *Store) RemoveMember(ctx context.Context, actor Actor, org, email string) error {
	return s.changeMember(ctx, org, email, func(tx *sqlx.Tx, email string, held Role) error {
		if err := revokeLinks(ctx, tx, `org_id = $1 AND email = $2`, org, email); err != nil {
			return err
		}
		if err := shutOut(ctx, tx, org, email); err != nil {
			return err
		}
		err := exec(ctx, tx, "remove member", `DELETE FROM kurier.members WHERE org_id = $1 AND email = $2`, org, email)
		if err != nil {
			return err
		}
		if err := stepDown(ctx, tx, org, email); err != nil {
			return err
		}
		return s.audit(ctx, tx, org, actor, "member.removed", email, string(held))
	})
}

func (s *Store) changeMember(ctx context.Context, org, email string, change func(tx *sqlx.Tx, email string, held Role) error) error {
	email, err := mail.CleanAddress("email", email)
	if err != nil {
		return errNoMember
	}
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if _, err := lockOrg(ctx, tx, org); err != nil {
			return err
		}
		var held Role
		err := getOr(ctx, tx, errNoMember, "read member", &held, `SELECT role FROM kurier.members WHERE org_id = $1 AND email = $2`, org, email)
		if err != nil {
			return err
		}
		return change(tx, email, held)
	})
}

// putMember adds a member or sets their role. The caller holds the organisation's lock.
func (s *Store) putMember(ctx context.Context, tx *sqlx.Tx, org, email string, role Role) error {
	err := exec(ctx, tx, "store member", `
		INSERT INTO kurier.members (org_id, email, role, created_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (org_id, email) DO UPDATE SET role = excluded.role`, org, email, role, s.db.Now())
	if err != nil || role == Owner {
		return err
	}
	return stepDown(ctx, tx, org, email)
}

// stepDown follows a change after which the person is no owner. Another must remain, and the links
// that the person copied end, since they could come back in through one.
func stepDown(ctx context.Context, tx *sqlx.Tx, org, email string) error {
	err := getOr(ctx, tx, errLastOwner, "find an owner", new(string), `SELECT email FROM kurier.members WHERE org_id = $1 AND role = 'owner' LIMIT 1`, org)
	if err != nil {
		return err
	}
	return revokeLinks(ctx, tx, `org_id = $1 AND created_by = $2 AND kind = 'copied_invitation'`, org, email)
}
