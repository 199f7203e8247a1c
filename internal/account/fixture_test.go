package account_test

import (
	"net/netip"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

const (
	publicURL   = "https://kurier.example"
	platformKey = "a-platform-key-from-the-settings-of-this-test"
	owner       = "owner@acme.example"
	colleague   = "colleague@acme.example"
	password    = "correct horse"
	newPassword = "battery staple"
)

func init() { i18n.OnFault = func(err error) { panic(err) } }

var (
	cli    = account.CommandLine
	client = netip.MustParseAddr("192.0.2.1")
)

// fixture is a store with the organisation "acme", whose owner's invitation is still unsent.
type fixture struct {
	*account.Store
	t      *testing.T
	db     *postgres.DB
	smtp   *mailtest.Server
	sender *mail.Sender
}

func setUp(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, db: pgtest.Open(t), smtp: mailtest.Start(t)}
	box, err := secret.NewBox(secret.NewKey())
	require.NoError(t, err)
	f.Store = account.NewStore(f.db, box, publicURL+"/", platformKey)
	server, err := mail.ParseSMTPURL(f.smtp.URL())
	require.NoError(t, err)
	f.sender, err = mail.NewSender(f.db, server, "", f.MintLink)
	require.NoError(t, err)
	f.createOrg("acme", owner)
	return f
}

func (f *fixture) createOrg(id, ownerEmail string) {
	f.t.Helper()
	_, err := f.CreateOrg(f.t.Context(), cli, account.NewOrg{ID: id, Name: strings.ToUpper(id) + " Ltd", OwnerEmail: ownerEmail})
	require.NoError(f.t, err)
}

func (f *fixture) addUser(email string, role account.Role, org string) {
	f.t.Helper()
	require.NoError(f.t, f.AddUser(f.t.Context(), cli, account.NewUser{Email: email, Role: role, Org: org, Password: password}))
}

// mailTo sends what is due, and returns the address's last mail whose subject contains the text.
func (f *fixture) mailTo(email, subject string) inbox.Message {
	f.t.Helper()
	require.NoError(f.t, f.sender.SendDue(f.t.Context()))
	messages := f.smtp.WaitFor(f.t, 1, func(m inbox.Message) bool { return m.To == email && strings.Contains(m.Subject, subject) })
	return messages[len(messages)-1]
}

func (f *fixture) token(url string) string {
	f.t.Helper()
	require.Equal(f.t, publicURL+"/links/"+path.Base(url), url)
	return path.Base(url)
}

func (f *fixture) copyInvitation(org, email string) (token string) {
	f.t.Helper()
	url, err := f.InviteByLink(f.t.Context(), account.Actor{Kind: account.ByUser, Name: owner}, org, email, account.Admin)
	require.NoError(f.t, err)
	return f.token(url)
}

func (f *fixture) use(token string, form account.LinkForm) account.Session {
	f.t.Helper()
	session, err := f.UseLink(f.t.Context(), token, form)
	require.NoError(f.t, err)
	return session
}

func (f *fixture) signIn(email, password string) account.Session {
	f.t.Helper()
	session, err := f.SignIn(f.t.Context(), email, password, client)
	require.NoError(f.t, err)
	return session
}

func (f *fixture) visitor(session account.Session) account.Visitor {
	f.t.Helper()
	visitor, err := f.Visitor(f.t.Context(), session.Token)
	require.NoError(f.t, err)
	return visitor
}

func (f *fixture) requireSignedOut(session account.Session) {
	f.t.Helper()
	_, err := f.Visitor(f.t.Context(), session.Token)
	require.ErrorIs(f.t, err, account.ErrSignedOut)
}

func (f *fixture) requireDead(token string) {
	f.t.Helper()
	_, err := f.UseLink(f.t.Context(), token, account.LinkForm{Email: owner, Password: password})
	require.ErrorIs(f.t, err, account.ErrBadLink)
}

func (f *fixture) rows(table string) (count int) {
	f.t.Helper()
	require.NoError(f.t, f.db.GetContext(f.t.Context(), &count, `SELECT count(*) FROM kurier.`+table))
	return count
}

func requireProblem(t *testing.T, err error, kind problem.Kind, field string) {
	t.Helper()
	require.True(t, problem.Is(err, kind), "want a problem of kind %d, got %v", kind, err)
	require.Equal(t, field, problem.From(err).Field)
	require.NotEmpty(t, err.Error())
}

// race runs the calls at once. It returns the errors of those that lost, which must all be of the given kind.
func race(t *testing.T, losing problem.Kind, calls ...func() error) (lost []error) {
	t.Helper()
	errs := make([]error, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() { errs[i] = call() })
	}
	running.Wait()
	for _, err := range errs {
		if err != nil {
			require.True(t, problem.Is(err, losing), "%v", err)
			lost = append(lost, err)
		}
	}
	return lost
}
