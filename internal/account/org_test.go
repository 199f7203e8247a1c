package account_test

import (
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
)

func TestANewOrgsOwnerIsInvitedAndAlertedAtOnce(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()

	_, err := f.CreateOrg(ctx, cli, account.NewOrg{ID: "werk", Name: " Werk <AG> ", OwnerEmail: " Chef@Werk.example ", Language: "de-AT"})
	require.NoError(t, err)

	owners, err := account.Owners(ctx, f.db, "werk")
	require.NoError(t, err)
	assert.Equal(t, []account.Recipient{{Email: "chef@werk.example", Language: i18n.German}}, owners)

	invitation := f.mailTo("chef@werk.example", "Einladung zu Werk <AG>")
	visitor := f.visitor(f.use(f.token(invitation.Link()), account.LinkForm{Name: "Chef"}))
	assert.Equal(t, []account.Membership{{Org: "werk", Name: "Werk <AG>", Role: account.Owner}}, visitor.Orgs)

	require.NoError(t, f.UpdateProfile(ctx, visitor, "Chef", "en"))
	owners, err = account.Owners(ctx, f.db, "werk")
	require.NoError(t, err)
	assert.Equal(t, i18n.English, owners[0].Language)
}

func TestABadOrgNamesTheFieldAndStoresNothing(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	for field, input := range map[string]account.NewOrg{
		"id":          {ID: "a/b", Name: "N", OwnerEmail: owner},
		"name":        {ID: "new", Name: "N\x00", OwnerEmail: owner},
		"owner_email": {ID: "new", Name: "N", OwnerEmail: "nobody"},
		"language":    {ID: "new", Name: "N", OwnerEmail: owner, Language: "fr"},
	} {
		_, err := f.CreateOrg(ctx, cli, input)
		requireProblem(t, err, problem.Invalid, field)
	}
	_, err := f.CreateOrg(ctx, cli, account.NewOrg{ID: "acme", Name: "N", OwnerEmail: colleague})
	requireProblem(t, err, problem.Conflict, "id")
	_, err = f.Org(ctx, "\xff\x00")
	require.ErrorIs(t, err, account.ErrNoOrg)
	assert.Equal(t, []int{1, 1, 1}, []int{f.rows("orgs WHERE id <> '_kurier'"), f.rows("members"), f.rows("mails")})
}

func TestOrgsAreEditedSearchedAndPaged(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.createOrg("globex", owner)
	f.createOrg("initech", owner)
	edited, err := f.UpdateOrg(ctx, cli, "globex", account.OrgChange{Name: new("100% Globex"), Language: new("DE")})
	require.NoError(t, err)
	assert.Equal(t, i18n.German, edited.Language)

	first, next, err := f.Orgs(ctx, "", account.Page{Limit: 2})
	require.NoError(t, err)
	rest, next, err := f.Orgs(ctx, "", account.Page{Limit: 2, Cursor: next})
	require.NoError(t, err)
	assert.Equal(t, []string{"initech", "globex", "acme", ""}, []string{first[0].ID, first[1].ID, rest[0].ID, next})

	found, _, err := f.Orgs(ctx, " % gLOB", account.Page{})
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, "globex", found[0].ID)
	_, _, err = f.Orgs(ctx, "", account.Page{Cursor: "zz.\x00"})
	requireProblem(t, err, problem.Invalid, "cursor")
}

func TestDeletingAnOrgEndsAllAccess(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Owner, "acme")
	session, invitation := f.signIn(owner, password), f.copyInvitation("acme", colleague)
	portalURL, _, err := f.CreatePortalLink(ctx, cli, "acme", account.PortalGuest{Name: "Support"})
	require.NoError(t, err)
	portal := f.use(f.token(portalURL), account.LinkForm{})
	_, key, err := f.CreateKey(ctx, cli, "acme", "backend", nil)
	require.NoError(t, err)
	_, err = f.Authenticate(ctx, key)
	require.NoError(t, err)

	require.NoError(t, f.DeleteOrg(ctx, cli, "acme"))

	_, err = f.Authenticate(ctx, key)
	require.ErrorIs(t, err, account.ErrBadKey)
	assert.Empty(t, f.visitor(session).Orgs)
	f.requireSignedOut(portal)
	assert.Zero(t, f.rows("sessions WHERE kind <> 'user'"), "no name or address of a portal's visitor stays")
	f.requireDead(invitation)
	assert.Zero(t, f.rows("mails"))
	assert.Equal(t, 1, f.rows("orgs WHERE version = 2"), "creation and deletion each revised it")
	require.ErrorIs(t, f.db.Tx(ctx, func(tx *sqlx.Tx) error { return account.Revise(ctx, tx, "acme") }), account.ErrNoOrg)
}

func TestARemovedGuestLeavesNoSession(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.use(f.copyInvitation("acme", colleague), account.LinkForm{Password: password})
	require.Equal(t, 1, f.rows("sessions"))

	require.NoError(t, f.RemoveMember(t.Context(), cli, "acme", colleague))

	assert.Zero(t, f.rows("sessions"))
}

func TestTheAuditLogIsPagedPerOrgAndWorded(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.createOrg("globex", owner)
	require.NoError(t, f.Invite(ctx, account.Key{Name: "backend"}.Actor(), "acme", colleague, account.Viewer))
	require.NoError(t, f.SendTestMail(ctx, cli, colleague, i18n.German))
	f.mailTo(colleague, "Test-E-Mail")

	newest, next, err := f.AuditLog(ctx, "acme", account.Page{Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, "API key “backend”", newest[0].Actor.String())
	assert.Equal(t, "Mitglied eingeladen", i18n.German.T(newest[0].MessageID()))
	rest, next, err := f.AuditLog(ctx, "acme", account.Page{Cursor: next})
	require.NoError(t, err)
	require.Len(t, rest, 1)
	assert.Equal(t, []string{"acme", "org.created", ""}, []string{rest[0].Org, rest[0].Action, next})

	all, _, err := f.FullAuditLog(ctx, account.Page{})
	require.NoError(t, err)
	assert.Len(t, all, 4)
}
