package api

import (
	"net/http"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

func memberRoutes() []route {
	const all, one = "/orgs/{org}/members", "/orgs/{org}/members/{email}"
	lastOwner := map[int]string{http.StatusConflict: "The last owner stays."}
	find := func(c *call) error {
		_, err := getMember(c)
		return err
	}
	return tagged("Members",
		takes(inviteMember, on("POST "+all, "inviteMember", platformKey, route{
			summary: "Invite a member", about: "Mails the person a link. Inviting again replaces the earlier link.", status: http.StatusCreated,
			also: map[int]string{http.StatusConflict: "The person has already joined."},
		})),
		gives(listMembers, on("GET "+all, "listMembers", platformKey, route{summary: "List members", query: paged()})),
		gives(getMember, on("GET "+one, "getMember", platformKey, route{summary: "Read a member"})),
		takes(updateMember, on("PATCH "+one, "updateMember", platformKey, route{summary: "Change a member's role", also: lastOwner, find: find})),
		does(removeMember, on("DELETE "+one, "removeMember", platformKey, route{summary: "Remove a member", also: lastOwner})),
	)
}

type memberChange struct {
	Role account.Role `json:"role" enum:"viewer,admin,owner" example:"admin"`
}

type invitation struct {
	Email string       `json:"email" example:"dev@acme.example"`
	Role  account.Role `json:"role" enum:"viewer,admin,owner" example:"admin"`
}

type memberView struct {
	Email     string       `json:"email" example:"dev@acme.example"`
	Name      string       `json:"name" doc:"Empty until the person has joined."`
	Role      account.Role `json:"role" enum:"viewer,admin,owner" example:"admin"`
	InvitedAt time.Time    `json:"invited_at"`
	JoinedAt  *time.Time   `json:"joined_at"`
	TwoStep   bool         `json:"two_step" doc:"Whether the person has turned on two-step sign-in."`
}

func (c *call) member(typed string) (memberView, error) {
	members, err := c.Accounts.Members(c.ctx, c.org)
	if err != nil {
		return memberView{}, err
	}
	email, _ := mail.CleanAddress("email", typed) // No member has a malformed address.
	at := slices.IndexFunc(members, func(m account.Member) bool { return m.Email == email })
	if at < 0 {
		return memberView{}, problem.New(problem.NotFound, "account.no_member")
	}
	return memberView(members[at]), nil
}

func inviteMember(c *call, in *invitation) (memberView, error) {
	if err := c.Accounts.Invite(c.ctx, c.key.Actor(), c.org, in.Email, in.Role); err != nil {
		return memberView{}, err
	}
	return c.member(in.Email)
}

func listMembers(c *call) (page[memberView], error) {
	all, err := c.Accounts.Members(c.ctx, c.org)
	if err != nil {
		return page[memberView]{}, err
	}
	return listWhole(c, func(m account.Member) memberView { return memberView(m) },
		func(m account.Member) string { return ident.Floor(m.InvitedAt).Text("") + m.Email }, all)
}

func getMember(c *call) (memberView, error) { return c.member(c.r.PathValue("email")) }

func updateMember(c *call, in *memberChange) (memberView, error) {
	if err := c.Accounts.SetRole(c.ctx, c.key.Actor(), c.org, c.r.PathValue("email"), in.Role); err != nil {
		return memberView{}, err
	}
	return getMember(c)
}

func removeMember(c *call) error {
	return c.Accounts.RemoveMember(c.ctx, c.key.Actor(), c.org, c.r.PathValue("email"))
}
