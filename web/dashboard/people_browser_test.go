package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/templates/paths"
)

func TestFromTheFirstOperatorToAnInvitedMemberInChromium(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	const ownerEmail = "owner@acme.example"
	operator := setUpPlatform(t, s, ownerEmail)

	owner := browsertest.New(t, s.URL)
	owner.Tour("invitation", s.Inbox.Wait(t, ownerEmail, "invited").Link())
	owner.Fill("Your name", "Acme Compliance")
	owner.Fill("New password", apptest.Password)
	owner.Click("Accept invitation")
	inviteAMember(t, s, owner)
	createAndRevokeAKey(t, owner)
	mendAStuckAlert(t, s, owner, operator, ownerEmail)

	owner.Tour("audit", paths.Audit("acme"))
	owner.WaitText("API key revoked")
	assert.Regexp(t, `just now|ago`, owner.Text("td time"))
	owner.Tour("organisation", paths.Settings("acme"))
	owner.Tour("profile", paths.Profile)
	owner.Fill("Language", "Deutsch")
	owner.Click("Save")
	owner.WaitText("Ihr Profil ist gespeichert.")

	owner.Resize(browsertest.Phone)
	owner.Click("Menü öffnen")
	owner.Click("Acme Compliance")
	owner.Check("menu")
	owner.Click("Abmelden")
	owner.Tour("sign-in", paths.Members("acme"))
	owner.SignIn(ownerEmail, apptest.Password)
	assert.Equal(t, paths.Members("acme"), owner.Location())
}

func setUpPlatform(t *testing.T, s *apptest.Server, ownerEmail string) *browsertest.Browser {
	t.Helper()
	link, err := s.Accounts.FirstOperatorLink(t.Context())
	require.NoError(t, err)
	operator := browsertest.New(t, s.URL)
	operator.Open(link)
	operator.Fill("Email address", "operator@platform.example")
	operator.Fill("New password", apptest.Password)
	operator.Click("Create account")

	operator.Open(paths.OperatorNewOrg)
	operator.Fill("Name", "Acme Payments")
	operator.Fill("Organisation ID", "acme payments")
	operator.Fill("owner_email", ownerEmail)
	operator.Click("Create organisation")
	operator.WaitText("An ID has 1 to 128 characters")
	operator.Check("new-organisation")
	operator.Fill("Organisation ID", "acme")
	operator.Click("Create organisation")
	operator.WaitText("Acme Payments is created.")
	return operator
}

func inviteAMember(t *testing.T, s *apptest.Server, owner *browsertest.Browser) {
	t.Helper()
	owner.Tour("invite", paths.Invite("acme"))
	owner.Fill("Email address", "developer@acme.example")
	owner.Click("Admin")
	owner.Click("Send invitation")
	s.Inbox.Wait(t, "developer@acme.example", "As an admin")
	owner.Fill("Role of developer@acme.example", "Viewer")
	owner.ClickInRow("developer@acme.example", "Save")
	owner.WaitText("The role of developer@acme.example is saved.")
	owner.Tour("members", paths.Members("acme"))
}

func createAndRevokeAKey(t *testing.T, owner *browsertest.Browser) {
	t.Helper()
	owner.Click("API keys")
	owner.Click("Create key")
	owner.Fill("Name", "Production backend")
	owner.Click("Create key")
	assert.Regexp(t, `^kur_org_\w+$`, owner.Text("pre"))
	owner.Click("Copy Key")
	owner.WaitFor(`document.querySelector(".copied")`)
	owner.Check("new-key")
	owner.Tour("keys", paths.Keys("acme"))
	owner.ClickInRow("Production backend", "Revoke")
	owner.Check("revoke-key")
	owner.Click("Revoke key")
	owner.WaitText("The key is revoked.")
}

func mendAStuckAlert(t *testing.T, s *apptest.Server, owner, operator *browsertest.Browser, ownerEmail string) {
	t.Helper()
	s.Inbox.SetRefused(ownerEmail, true)
	queueAlert(t, s, "acme", ownerEmail)
	operator.Open(paths.OperatorMail)
	operator.WaitText("The mail server refused it")
	operator.Tour("mail-queue", paths.OperatorMail)
	owner.Tour("unsent-alerts", paths.Mail("acme"))
	owner.WaitText("1 alert email is unsent.")

	operator.Click("A webhook could not be delivered")
	assert.Regexp(t, `^in \d+ (min|sec)`, operator.Text("[data-countdown]"))
	operator.Check("mail")
	s.Inbox.SetRefused(ownerEmail, false)
	operator.Click("Try now")
	owner.WaitText("No email is waiting")

	operator.Open(paths.OperatorMail)
	operator.Click("Send test email")
	s.Inbox.Wait(t, "operator@platform.example", "Test email")
}
