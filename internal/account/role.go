package account

import (
	"slices"
	"strings"

	"github.com/kurier/kurier/internal/problem"
)

// Role says what a person may do. The zero value may do nothing.
type Role string

// The roles, each with all rights of those before it. Operator holds in every organisation.
const (
	Viewer   Role = "viewer"
	Admin    Role = "admin"
	Owner    Role = "owner"
	Operator Role = "operator"
)

// MemberRoles lists the roles that an organisation can give, the lowest first.
var MemberRoles = []Role{Viewer, Admin, Owner}

var ranks = []Role{Viewer, Admin, Owner, Operator}

// AtLeast reports whether r has all rights of the needed role.
func (r Role) AtLeast(needed Role) bool {
	rank := slices.Index(ranks, r)
	return rank >= 0 && rank >= slices.Index(ranks, needed)
}

// clean returns the role as typed, without spaces and capitals, if it is one of those allowed.
func (r Role) clean(allowed []Role) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(string(r))))
	if slices.Contains(allowed, role) {
		return role, nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return "", problem.Field("role", "account.bad_role", "Roles", strings.Join(names, ", "))
}
