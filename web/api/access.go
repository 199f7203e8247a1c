package api

import (
	"context"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const orgLookupLimit = 3 * time.Second

// access says which keys may call a route. An organisation key never reaches another organisation.
type access int

const (
	platformKey access = iota
	manageKey          // or a platform key
	anyKey
	orgKey // the path names no organisation, so the key must
)

func (c *call) authorize() (err error) {
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return problem.New(problem.Unauthenticated, "api.no_key")
	}
	if c.key, err = c.Accounts.Authenticate(c.ctx, strings.TrimSpace(token)); err != nil {
		return err
	}
	if c.key.IsPlatform() {
		return c.authorizePlatform()
	}
	if err := c.limits.take(c.key.ID, c.DB.Now(), c.w.Header()); err != nil {
		return err
	}
	c.org = c.key.Org
	switch named := c.r.PathValue("org"); {
	case named != "" && named != c.org:
		return account.ErrNoOrg
	case c.route.access == platformKey:
		return problem.New(problem.Forbidden, "api.needs_platform_key")
	case c.route.access == manageKey && !c.key.Manage:
		return problem.New(problem.Forbidden, "api.needs_manage")
	}
	return nil
}

// authorizePlatform asks the cache that publishing uses whether the organisation exists.
func (c *call) authorizePlatform() error {
	if c.route.access == orgKey {
		return problem.New(problem.Forbidden, "api.needs_org_key")
	}
	if c.org = c.r.PathValue("org"); c.org == "" || c.Endpoints.Peek(c.org) != nil {
		return nil
	}
	if !ident.Valid(c.org) {
		return account.ErrNoOrg
	}
	set, err := postgres.Within(c.ctx, orgLookupLimit, func(ctx context.Context) (*endpoint.Set, error) {
		return c.Endpoints.Cached(ctx, c.org)
	})
	if err == nil && set == nil {
		return account.ErrNoOrg
	}
	return err
}
