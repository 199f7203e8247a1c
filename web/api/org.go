package api

import (
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/account"
)

func orgRoutes() []route {
	return tagged("Organisations",
		takes(createOrg, on("POST /orgs", "createOrg", platformKey, route{
			summary: "Create an organisation", about: "The owner is invited, and gets alerts from then on.", status: http.StatusCreated,
			also: map[int]string{http.StatusConflict: "The ID is taken."},
		})),
		gives(listOrgs, on("GET /orgs", "listOrgs", platformKey, route{
			summary: "List organisations", query: paged(parameter{name: "q", about: "A part of the ID or name."}),
		})),
		gives(getOrg, on("GET /orgs/{org}", "getOrg", anyKey, route{summary: "Read an organisation"})),
		takes(updateOrg, on("PATCH /orgs/{org}", "updateOrg", platformKey, route{summary: "Edit an organisation"})),
		does(deleteOrg, on("DELETE /orgs/{org}", "deleteOrg", platformKey, route{
			summary: "Delete an organisation", about: "Its keys, members and deliveries end at once. Its ID stays taken until its data is removed.",
		})),
		takes(createPortalLink, on("POST /orgs/{org}/portal-links", "createPortalLink", platformKey, route{
			summary: "Make a portal link", status: http.StatusCreated,
			about: "A short-lived link that signs one person in to the delivery log, once. It needs an email or a name, and is audited.",
		})),
	)
}

type newOrg struct {
	ID         string `json:"id" pattern:"^[A-Za-z0-9_:-]{1,128}$" example:"acme"`
	Name       string `json:"name" example:"Acme Ltd"`
	OwnerEmail string `json:"owner_email" example:"owner@acme.example"`
	Language   string `json:"language,omitzero" doc:"Of its emails: en, the default, or de."`
}

type orgChange struct {
	Name           *string `json:"name,omitempty" example:"Acme GmbH"`
	Language       *string `json:"language,omitempty" example:"de"`
	RequireTwoStep *bool   `json:"require_two_step,omitempty" doc:"Whether members and operators need two-step sign-in to see it in the dashboard."`
}

type orgView struct {
	ID             string    `json:"id" example:"acme"`
	Name           string    `json:"name" example:"Acme Ltd"`
	Language       string    `json:"language" example:"en"`
	RequireTwoStep bool      `json:"require_two_step"`
	CreatedAt      time.Time `json:"created_at"`
}

func showOrg(o account.Org) orgView {
	return orgView{ID: o.ID, Name: o.Name, Language: string(o.Language), RequireTwoStep: o.RequireTwoStep, CreatedAt: o.CreatedAt}
}

func createOrg(c *call, in *newOrg) (orgView, error) {
	org, err := c.Accounts.CreateOrg(c.ctx, c.key.Actor(), account.NewOrg(*in))
	return showOrg(org), err
}

func listOrgs(c *call) (page[orgView], error) {
	return list(c, showOrg, func(p account.Page) ([]account.Org, string, error) { return c.Accounts.Orgs(c.ctx, c.text("q"), p) })
}

func getOrg(c *call) (orgView, error) {
	org, err := c.Accounts.Org(c.ctx, c.org)
	return showOrg(org), err
}

func updateOrg(c *call, in *orgChange) (orgView, error) {
	org, err := c.Accounts.UpdateOrg(c.ctx, c.key.Actor(), c.org, account.OrgChange(*in))
	return showOrg(org), err
}

func deleteOrg(c *call) error {
	defer c.Endpoints.Forget(c.org) // So that this process stops sending at once.
	return c.Accounts.DeleteOrg(c.ctx, c.key.Actor(), c.org)
}

type portalGuest struct {
	Email    string       `json:"email,omitzero" example:"support@acme.example"`
	Name     string       `json:"name,omitzero"`
	Role     account.Role `json:"role,omitzero" enum:"viewer,admin,owner" doc:"viewer unless set." example:"viewer"`
	Language string       `json:"language,omitzero" doc:"en or de."`
}

type portalLink struct {
	URL       string    `json:"url" example:"https://kurier.example/…"`
	ExpiresAt time.Time `json:"expires_at"`
}

func createPortalLink(c *call, in *portalGuest) (link portalLink, err error) {
	link.URL, link.ExpiresAt, err = c.Accounts.CreatePortalLink(c.ctx, c.key.Actor(), c.org, account.PortalGuest(*in))
	return link, err
}
