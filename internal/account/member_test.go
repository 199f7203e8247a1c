package account_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

func TestRoleChangesHoldFromTheNextRequest(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(colleague, " Admin", "acme")
	session := f.signIn(" COLLEAGUE@acme.example", password)
	assert.True(t, f.visitor(session).RoleIn("acme").AtLeast(account.Admin))

	require.NoError(t, f.SetRole(ctx, cli, "acme", colleague, account.Viewer))
	assert.False(t, f.visitor(session).RoleIn("acme").AtLeast(account.Admin))
	requireProblem(t, f.SetRole(ctx, cli, "acme", colleague, account.Operator), problem.Invalid, "role")
	requireProblem(t, f.Invite(ctx, cli, "acme", colleague, account.Owner), problem.Conflict, "email")

	require.NoError(t, f.RemoveMember(ctx, cli, "acme", colleague))
	assert.False(t, f.visitor(session).RoleIn("acme").AtLeast(account.Viewer))
	requireProblem(t, f.RemoveMember(ctx, cli, "acme", colleague), problem.NotFound, "")
}

func TestTheLastOwnerStays(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	requireProblem(t, f.Invite(ctx, cli, "acme", owner, account.Viewer), problem.Conflict, "")
	for range 10 {
		require.NoError(t, f.Invite(ctx, cli, "acme", owner, account.Owner))
		require.NoError(t, f.Invite(ctx, cli, "acme", colleague, account.Owner))

		lost := race(t, problem.Conflict,
			func() error { return f.RemoveMember(ctx, cli, "acme", owner) },
			func() error { return f.SetRole(ctx, cli, "acme", colleague, account.Admin) })

		require.Len(t, lost, 1)
		require.Equal(t, 1, f.rows("members WHERE role = 'owner'"))
	}
}

func TestAddUserCompletesAnInvitedOwner(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(owner, account.Owner, "acme")
	earlier := f.signIn(owner, password)
	require.NoError(t, f.AddUser(ctx, cli, account.NewUser{Email: owner, Role: account.Operator, Password: newPassword}))

	f.requireSignedOut(earlier)
	visitor := f.visitor(f.signIn(owner, newPassword))
	assert.Equal(t, account.Operator, visitor.RoleIn("any"))
	assert.Len(t, visitor.Orgs, 1)
	members, err := f.Members(ctx, "acme")
	require.NoError(t, err)
	assert.NotNil(t, members[0].JoinedAt)

	err = f.AddUser(ctx, cli, account.NewUser{Email: colleague, Role: account.Admin, Org: "nope", Password: password})
	requireProblem(t, err, problem.NotFound, "org")
	require.ErrorContains(t, err, "nope")
	requireProblem(t, f.AddUser(ctx, cli, account.NewUser{Email: colleague, Role: account.Admin, Password: password}), problem.Invalid, "org")
	requireProblem(t, f.AddUser(ctx, cli, account.NewUser{Email: colleague, Role: account.Operator, Password: "short"}), problem.Invalid, "password")
	assert.Equal(t, 1, f.rows("users"))
}

func TestACopiedLinkOpensNoExistingAccount(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.addUser(colleague, account.Operator, "")
	require.NoError(t, f.UpdateProfile(ctx, f.visitor(f.signIn(colleague, password)), "Private Name", ""))
	token := f.copyInvitation("acme", colleague)

	link, err := f.PeekLink(ctx, token)
	require.NoError(t, err)
	assert.True(t, link.SignInFirst)
	_, err = f.UseLink(ctx, token, account.LinkForm{Password: newPassword})
	requireProblem(t, err, problem.Conflict, "")
	_, err = f.SignIn(ctx, colleague, newPassword, client)
	requireProblem(t, err, problem.Unauthenticated, "")
	members, err := f.Members(ctx, "acme")
	require.NoError(t, err)
	assert.Empty(t, members[0].Name)

	assert.Len(t, f.visitor(f.signIn(colleague, password)).Orgs, 1)
}

func TestACopiedLinkReachesNoOtherOrg(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	f.createOrg("earlier", colleague)
	guest := f.use(f.copyInvitation("acme", colleague), account.LinkForm{Name: "Guest", Password: password})
	f.createOrg("later", colleague)

	onlyAcme := []account.Membership{{Org: "acme", Name: "ACME Ltd", Role: account.Admin}}
	assert.Equal(t, onlyAcme, f.visitor(guest).Orgs)
	assert.Equal(t, onlyAcme, f.visitor(f.signIn(colleague, password)).Orgs)
	require.NoError(t, f.UpdateProfile(ctx, f.visitor(guest), "Guest", "de"))
	owners, err := account.Owners(ctx, f.db, "later")
	require.NoError(t, err)
	assert.EqualValues(t, "en", owners[0].Language)
	guest, err = f.ChangePassword(ctx, f.visitor(guest), password, newPassword, client)
	require.NoError(t, err)
	assert.Equal(t, onlyAcme, f.visitor(guest).Orgs)

	holder := f.visitor(f.use(f.token(f.mailTo(colleague, "LATER").Link()), account.LinkForm{}))

	assert.Len(t, holder.Orgs, 3)
	assert.Empty(t, holder.Name)
	f.requireSignedOut(guest)
	_, err = f.SignIn(ctx, colleague, newPassword, client)
	requireProblem(t, err, problem.Unauthenticated, "")
}

func TestAGuestsPasswordOpensTheOrgsItWasSetFor(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.createOrg("globex", owner)
	f.createOrg("initech", owner)
	for org, password := range map[string]string{"acme": password, "globex": password, "initech": newPassword} {
		f.use(f.copyInvitation(org, colleague), account.LinkForm{Password: password})
	}
	assert.Len(t, f.visitor(f.signIn(colleague, password)).Orgs, 2)
	session := f.signIn(colleague, newPassword)
	assert.Len(t, f.visitor(session).Orgs, 1)

	require.NoError(t, f.RemoveMember(t.Context(), cli, "initech", colleague))
	f.copyInvitation("initech", colleague)
	f.requireSignedOut(session)
}

func TestRemovalEndsAMembersLinksAndThoseTheyCopied(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	own, copied := f.token(f.mailTo(owner, "invited").Link()), f.copyInvitation("acme", "spare@acme.example")
	require.NoError(t, f.Invite(ctx, cli, "acme", colleague, account.Owner))

	require.NoError(t, f.RemoveMember(ctx, cli, "acme", owner))

	f.requireDead(own)
	f.requireDead(copied)
}
