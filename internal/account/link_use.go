package account

import (
	"cmp"
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

var errSignInFirst = problem.New(problem.Conflict, "account.sign_in_first")

// LinkForm is what a person typed on a link's page. What the link does not ask for is ignored.
type LinkForm struct {
	Email    string
	Name     string
	Password string
}

// linkAnswers is a checked [LinkForm].
type linkAnswers struct{ email, name, passwordHash string }

// UseLink does what a link stands for, uses it up and signs the person in. A form with a mistake
// leaves the link usable.
func (s *Store) UseLink(ctx context.Context, token string, form LinkForm) (session Session, err error) {
	link, err := s.PeekLink(ctx, token)
	if err != nil {
		return Session{}, err
	}
	answers, err := s.checkLinkForm(ctx, link, form)
	if err != nil {
		return Session{}, err
	}
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if link, err = s.spendLink(ctx, tx, link, token); err != nil {
			return err
		}
		switch link.Kind {
		case Portal:
			session, err = s.startSession(ctx, tx, sessionRow{
				Kind: PortalSession, Email: link.Email, Orgs: []string{link.Org}, Role: link.Role, Name: link.Name, Language: link.Language,
			})
		case CopiedInvitation:
			session, err = s.joinAsGuest(ctx, tx, link, answers)
		default:
			session, err = s.enterAsUser(ctx, tx, link, answers)
		}
		return err
	})
	if err != nil {
		return Session{}, err
	}
	session.Next = link.Next
	if link.Org != "" {
		session.Next = cmp.Or(link.Next, deliveryLogPath(link.Org))
	}
	return session, nil
}

func (s *Store) checkLinkForm(ctx context.Context, link Link, form LinkForm) (answers linkAnswers, err error) {
	answers.email = link.Email
	if link.AsksEmail() {
		if answers.email, err = mail.CleanAddress("email", form.Email); err != nil {
			return answers, err
		}
	}
	if link.AsksName() {
		if answers.name, err = problem.CleanLine("name", form.Name, maxNameLength); err != nil {
			return answers, err
		}
	}
	if link.NeedsPassword() || link.AsksPassword() && form.Password != "" {
		answers.passwordHash, err = s.hasher.hash(ctx, form.Password)
	}
	return answers, err
}

// spendLink returns the link as it is once no one else can use it, and deletes it. Each start of a
// server without an operator makes a link, and those take turns too.
func (s *Store) spendLink(ctx context.Context, tx *sqlx.Tx, link Link, token string) (Link, error) {
	const rivals = `id = $1 OR kind = 'first_operator' AND kind = $2`
	err := exec(ctx, tx, "lock link", `SELECT FROM kurier.links WHERE `+rivals+` ORDER BY id FOR UPDATE`, link.ID, link.Kind)
	if err != nil {
		return link, err
	}
	current, err := s.readLink(ctx, tx, token)
	if err != nil {
		return link, err
	}
	if current.SignInFirst {
		return link, errSignInFirst
	}
	return current, revokeLinks(ctx, tx, rivals, link.ID, link.Kind)
}

func (s *Store) joinAsGuest(ctx context.Context, tx *sqlx.Tx, link Link, answers linkAnswers) (Session, error) {
	err := exec(ctx, tx, "join organisation", `UPDATE kurier.members SET guest_name = $3, joined_at = $4 WHERE org_id = $1 AND email = $2`,
		link.Org, link.Email, answers.name, s.db.Now())
	if err != nil {
		return Session{}, err
	}
	if err := s.audit(ctx, tx, link.Org, Actor{Kind: ByUser, Name: link.Email}, "member.joined_by_link", link.Email, link.CreatedBy); err != nil {
		return Session{}, err
	}
	return s.setGuestPassword(ctx, tx, link.Email, []string{link.Org}, answers.passwordHash)
}

// linkActions names what the audit log says of a link's use, beside the sign-in.
var linkActions = map[LinkKind]string{
	FirstOperator: "user.first_operator",
	Invitation:    "member.joined",
}

// enterAsUser serves the links that only the address's holder or the server's console can have seen.
func (s *Store) enterAsUser(ctx context.Context, tx *sqlx.Tx, link Link, answers linkAnswers) (Session, error) {
	if err := s.putUser(ctx, tx, answers.email, answers.name, link.Kind == FirstOperator); err != nil {
		return Session{}, err
	}
	if action, audited := linkActions[link.Kind]; audited {
		if err := s.audit(ctx, tx, link.Org, Actor{Kind: ByUser, Name: answers.email}, action, answers.email, string(link.Role)); err != nil {
			return Session{}, err
		}
	}
	return s.admitUser(ctx, tx, answers.email, answers.passwordHash)
}
