package api

import (
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/account"
)

func keyRoutes() []route {
	const all, one = "/orgs/{org}/keys", "/orgs/{org}/keys/{id}"
	return tagged("Keys",
		takes(createKey, on("POST "+all, "createKey", platformKey, route{summary: "Create an organisation key", status: http.StatusCreated})),
		gives(listKeys, on("GET "+all, "listKeys", platformKey, route{summary: "List keys", query: paged()})),
		gives(getKey, on("GET "+one, "getKey", platformKey, route{summary: "Read a key"})),
		does(revokeKey, on("DELETE "+one, "revokeKey", platformKey, route{
			summary: "Revoke a key", about: "It ends at once in this process, and within a second in any other.",
		})),
	)
}

type newKey struct {
	Name   string          `json:"name" example:"Backend"`
	Scopes []account.Scope `json:"scopes,omitzero" enum:"read,manage" doc:"Every key reads. With manage it also edits endpoints." example:"[\"manage\"]"`
}

// Key describes an organisation key.
type Key struct {
	ID         string          `json:"id" example:"key_35k1u6tq8a1vc"`
	Name       string          `json:"name" example:"Backend"`
	Hint       string          `json:"hint" doc:"The key's prefix and last characters." example:"kur_org_…7Qx2"`
	Scopes     []account.Scope `json:"scopes" enum:"read,manage" example:"[\"read\",\"manage\"]"`
	CreatedAt  time.Time       `json:"created_at"`
	LastUsedAt *time.Time      `json:"last_used_at" doc:"May lag by some seconds."`
}

type createdKey struct {
	Key
	Token string `json:"key" doc:"Shown only here." example:"kur_org_…"`
}

func showKey(k account.Key) Key {
	return Key{ID: k.ID.String(), Name: k.Name, Hint: k.Hint, Scopes: k.Scopes(), CreatedAt: k.CreatedAt, LastUsedAt: k.LastUsedAt}
}

func createKey(c *call, in *newKey) (createdKey, error) {
	key, token, err := c.Accounts.CreateKey(c.ctx, c.key.Actor(), c.org, in.Name, in.Scopes)
	return createdKey{showKey(key), token}, err
}

func listKeys(c *call) (page[Key], error) {
	return list(c, showKey, func(p account.Page) ([]account.Key, string, error) { return c.Accounts.Keys(c.ctx, c.org, p) })
}

func getKey(c *call) (Key, error) {
	key, err := c.Accounts.Key(c.ctx, c.org, c.r.PathValue("id"))
	return showKey(key), err
}

func revokeKey(c *call) error {
	return c.Accounts.RevokeKey(c.ctx, c.key.Actor(), c.org, c.r.PathValue("id"))
}
