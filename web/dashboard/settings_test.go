package dashboard_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/templates/paths"
)

func TestMembersComeAndGoAndTheLastOwnerStays(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, withoutSMTP)
	email := s.AddOrg(t, "acme")
	owner, guest := signedIn(t, s, account.Owner, "acme"), stranger(t, s)

	assert.Contains(t, owner.post(paths.Invite("acme"), "email", email, "role", "admin").text, "a member already")
	assert.Contains(t, owner.follow(owner.post(paths.Invite("acme"), "email", "new@acme.example", "role", "viewer")).text, "no mail server is set")
	invited := owner.post(paths.Invite("acme"), "email", "new@acme.example", "role", "viewer", "by", "link")
	link := regexp.MustCompile(`/links/\w+`).FindString(owner.follow(invited).text)
	assert.Contains(t, owner.follow(owner.follow(invited)).text, "An invitation link is shown only once.")
	guest.post(link, "password", "a longer password")
	assert.NotContains(t, guest.get(paths.Members("acme")).html, paths.Invite("acme"))
	assert.Equal(t, http.StatusForbidden, guest.get(paths.Keys("acme")).status)

	owner.post(paths.MemberRole("acme"), "email", "new@acme.example", "role", "admin")
	assert.Equal(t, http.StatusOK, guest.get(paths.Keys("acme")).status)
	for _, action := range []string{paths.MemberRole("acme"), paths.RemoveMember("acme")} {
		refused := owner.post(action, "email", email, "role", "viewer")
		assert.Equal(t, http.StatusConflict, refused.status)
		assert.Contains(t, refused.text, "needs an owner")
	}

	owner.post(paths.RemoveMember("acme"), "email", "new@acme.example")
	assert.Regexp(t, `^/login`, guest.get(paths.Members("acme")).location())
}

func TestAnOwnerWhoLeavesIsToldSo(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	email := s.AddOrg(t, "acme")
	s.AddUser(t, "second@acme.example", account.Owner, "acme")
	owner := signedIn(t, s, account.Owner, "acme")

	home := owner.follow(owner.post(paths.RemoveMember("acme"), "email", email))

	assert.Contains(t, home.text, "You have left acme Ltd.")
	assert.Contains(t, home.text, "not a member of any organisation")
}

func TestAKeyIsShownOnceAndRevokedOnlyWhereItBelongs(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "globex")
	operator := signedIn(t, s, account.Operator, "")

	for org, p := range map[string]*person{"acme": signedIn(t, s, account.Admin, "acme"), account.Platform: operator} {
		assert.Contains(t, p.post(paths.NewKey(org), "name", " ").text, "This field is required.")
		created := p.post(paths.NewKey(org), "name", "Backend", "scopes", "manage")
		token := regexp.MustCompile(`kur_\w{40,}`).FindString(p.follow(created).text)
		require.NotEmpty(t, token)
		reloaded := p.follow(created)
		list := p.follow(reloaded).text
		assert.Contains(t, list, "A key is shown only once.")
		assert.NotContains(t, list, token)
		assert.Equal(t, org == account.Platform, strings.Contains(list, "KURIER_PLATFORM_KEY"))
		id := regexp.MustCompile(`key_\w+`).FindString(list)

		assert.Equal(t, http.StatusNotFound, operator.post(paths.RevokeKey("globex", id)).status)
		assert.Contains(t, p.get(paths.RevokeKey(org, id)).text, "“Backend”")
		assert.Contains(t, p.follow(p.post(paths.RevokeKey(org, id))).text, "No keys yet")
	}
}

func TestOrganisationFormsKeepTheirInput(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	operator := signedIn(t, s, account.Operator, "")

	taken := operator.post(paths.OperatorNewOrg, "id", "acme", "name", "Another", "owner_email", "a@example.com", "language", "de")
	assert.Equal(t, http.StatusConflict, taken.status)
	assert.Regexp(t, `value="acme"[^>]* aria-invalid="true"`, taken.html)
	assert.Contains(t, taken.html, `value="de" selected`)

	assert.Equal(t, http.StatusUnprocessableEntity, operator.post(paths.Settings("acme"), "name", "").status)
	assert.Contains(t, operator.follow(operator.post(paths.Settings("acme"), "name", "Acme AG", "language", "de")).text, "Acme AG")
}

func TestAnOperatorDeletesAnOrganisationByTypingItsID(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	owner, operator := signedIn(t, s, account.Owner, "acme"), signedIn(t, s, account.Operator, "")
	assert.NotContains(t, owner.get(paths.Settings("acme")).html, paths.DeleteOrg("acme"))
	assert.Contains(t, operator.get(paths.Settings("acme")).html, paths.DeleteOrg("acme"))
	assert.Contains(t, operator.get(paths.DeleteOrg("acme")).text, "removes all data of acme Ltd")

	for _, typed := range []string{"", "globex"} {
		assert.Contains(t, operator.post(paths.DeleteOrg("acme"), "id", typed).text, "Nothing was deleted.")
	}
	assert.Equal(t, http.StatusOK, owner.get(paths.Settings("acme")).status)
	assert.Equal(t, 4, operator.post(paths.DeleteOrg(account.Operations), "id", account.Operations).status/100)

	assert.Contains(t, operator.follow(operator.post(paths.DeleteOrg("acme"), "id", " Acme ")).text, "is deleted.")
	assert.Equal(t, http.StatusNotFound, owner.get(paths.Settings("acme")).status)
}

// queueAlert puts a mail like an alert into the organisation's outbox.
func queueAlert(t *testing.T, s *apptest.Server, org, to string) {
	t.Helper()
	require.NoError(t, s.DB.Tx(t.Context(), func(tx *sqlx.Tx) error {
		return mail.Enqueue(t.Context(), tx, s.DB.Now(), mail.Message{Org: org, Kind: "alert", To: to,
			Content: mail.Content{Subject: "A webhook could not be delivered", Paragraphs: []string{"Request req_1 was not delivered."}}})
	}))
}

func TestUnsentAlertsAreShownToTheirOrganisationsAdmins(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, withoutSMTP)
	email := s.AddOrg(t, "acme")
	s.AddOrg(t, "globex")
	admin, viewer, outsider := signedIn(t, s, account.Admin, "acme"), signedIn(t, s, account.Viewer, "acme"), signedIn(t, s, account.Admin, "globex")
	assert.NotContains(t, admin.get(paths.Members("acme")).text, "unsent", "a waiting invitation is no alert")

	queueAlert(t, s, "acme", email)

	assert.Contains(t, admin.get(paths.Members("acme")).text, "1 alert email is unsent.")
	assert.NotContains(t, viewer.get(paths.Members("acme")).text, "unsent")
	list := admin.get(paths.Mail("acme")).text
	assert.Contains(t, list, "KURIER_SMTP_URL")
	id := regexp.MustCompile(`/mail/(\d+)`).FindStringSubmatch(list)[1]
	assert.Contains(t, admin.get(paths.OneMail("acme", id)).text, "Request req_1 was not delivered.")
	assert.Equal(t, http.StatusNotFound, outsider.get(paths.OneMail("globex", id)).status)
}
