package account

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

const (
	maxNextLength = 4096
	// linkRequestTime is the least that a request for a link takes, which hides the work of queueing a mail.
	linkRequestTime = 50 * time.Millisecond
)

// FirstOperatorLink returns a link that creates the first operator, or "" once there is one.
func (s *Store) FirstOperatorLink(ctx context.Context) (url string, err error) {
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		var exists bool
		err := getOr(ctx, tx, nil, "find an operator", &exists, `SELECT true FROM kurier.users WHERE operator LIMIT 1`)
		if err != nil || exists {
			return err
		}
		url, _, err = s.issueLink(ctx, tx, Link{Kind: FirstOperator})
		return err
	})
	return url, err
}

// PortalGuest is the person whom a portal link signs in, as the platform names them.
type PortalGuest struct {
	Email    string // Email or Name is needed
	Name     string
	Role     Role   // Viewer unless set
	Language string // optional
}

// CreatePortalLink returns a short-lived link into the organisation's delivery log. The session that
// it starts has this one role in this one organisation, whatever else the address is entitled to.
func (s *Store) CreatePortalLink(ctx context.Context, actor Actor, org string, guest PortalGuest) (url string, expiresAt time.Time, err error) {
	link, err := guest.link(org)
	if err != nil {
		return "", time.Time{}, err
	}
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if _, err := lockOrg(ctx, tx, org); err != nil {
			return err
		}
		if url, expiresAt, err = s.issueLink(ctx, tx, link); err != nil {
			return err
		}
		return s.audit(ctx, tx, org, actor, "portal_link.created", cmp.Or(link.Email, link.Name), string(link.Role))
	})
	return url, expiresAt, err
}

func (g PortalGuest) link(org string) (link Link, err error) {
	link = Link{Kind: Portal, Org: org, Next: deliveryLogPath(org)}
	if link.Name, err = problem.CleanLine("name", g.Name, maxNameLength); err != nil {
		return link, err
	}
	if link.Name == "" || strings.TrimSpace(g.Email) != "" {
		if link.Email, err = mail.CleanAddress("email", g.Email); err != nil {
			return link, err
		}
	}
	if link.Role, err = cmp.Or(g.Role, Viewer).clean(MemberRoles); err != nil {
		return link, err
	}
	link.Language, err = cleanLanguage(g.Language)
	return link, err
}

func deliveryLogPath(org string) string { return "/orgs/" + org + "/kyc/settings/webhooks/deliveries" }

// LinkRequest asks for a link by mail.
type LinkRequest struct {
	Email    string
	Next     string        // the page that was asked for; dropped unless it is a [LocalPath]
	Language i18n.Language // the browser's, used unless the person chose one
	Client   netip.Addr
}

// MailSignInLink mails a sign-in link to a user or member, also to one who never accepted their
// invitation. For an unknown address it answers alike and sends nothing.
func (s *Store) MailSignInLink(ctx context.Context, request LinkRequest) error {
	return s.mailRequestedLink(ctx, SignInLink, request)
}

// MailPasswordReset is like [Store.MailSignInLink], for a link that sets a new password.
func (s *Store) MailPasswordReset(ctx context.Context, request LinkRequest) error {
	return s.mailRequestedLink(ctx, PasswordReset, request)
}

func (s *Store) mailRequestedLink(ctx context.Context, kind LinkKind, request LinkRequest) error {
	email, err := mail.CleanAddress("email", request.Email)
	if err != nil {
		return err
	}
	defer func(start time.Time) { time.Sleep(linkRequestTime - time.Since(start)) }(time.Now())
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := s.countLinkMail(ctx, tx, email, request.Client); err != nil {
			return err
		}
		var known bool
		err := getOr(ctx, tx, nil, "find account", &known, `
			SELECT true FROM kurier.users WHERE email = $1 UNION ALL SELECT true FROM kurier.members WHERE email = $1 LIMIT 1`, email)
		if err != nil || !known {
			return err
		}
		// Requests must not pile up while the mail server is away.
		err = revokeLinks(ctx, tx, `email = $1 AND kind = $2
			AND EXISTS (SELECT FROM kurier.mails WHERE link_id = links.id AND sent_at IS NULL AND NOT leased)`, email, kind)
		if err != nil {
			return err
		}
		link := Link{Kind: kind, Email: email, Next: LocalPath(request.Next), Language: request.Language}
		return s.mailLink(ctx, tx, link)
	})
}

func (s *Store) mailInvitation(ctx context.Context, tx *sqlx.Tx, actor Actor, org Org, email string, role Role) error {
	return s.mailLink(ctx, tx, Link{
		Kind: Invitation, Email: email, Org: org.ID, OrgName: org.Name, Role: role, Language: org.Language, CreatedBy: actor.Name,
	})
}

// mailLink stores a link without a token. [Store.MintLink] adds that when the mail is sent.
func (s *Store) mailLink(ctx context.Context, tx *sqlx.Tx, link Link) error {
	err := getOr(ctx, tx, nil, "read language", &link.Language, `SELECT language FROM kurier.users WHERE email = $1 AND language <> ''`, link.Email)
	if err != nil {
		return err
	}
	if link.ID, err = s.insertLink(ctx, tx, link); err != nil {
		return err
	}
	return mail.Enqueue(ctx, tx, s.db.Now(), mail.Message{
		Org: link.Org, Kind: string(link.Kind), To: link.Email, Language: link.Language, Bulk: link.Kind == Invitation, Content: link.content(),
	})
}

func (l Link) content() mail.Content {
	life := linkLives[l.Kind]
	text := func(part string) string {
		return l.Language.T("account_mail."+string(l.Kind)+"_"+part,
			"Org", l.OrgName, "Email", l.Email, "Minutes", int(life.Minutes()), "Days", int(life.Hours()/24))
	}
	content := mail.Content{
		Subject:    text("subject"),
		Paragraphs: []string{text("body")},
		Button:     &mail.Button{Label: text("button"), Link: l.ID},
		Notes:      []string{text("note")},
	}
	if l.Kind == Invitation {
		content.Paragraphs = append(content.Paragraphs, text(string(l.Role)))
	}
	return content
}

// LocalPath returns path if a browser would take it for a page of this site, and otherwise "".
func LocalPath(path string) string {
	path, err := problem.CleanLine("next", path, maxNextLength)
	route, _, _ := strings.Cut(path, "?")
	if err != nil || !strings.HasPrefix(route, "/") || strings.HasPrefix(route, "//") || strings.Contains(route, `\`) {
		return ""
	}
	return path
}
