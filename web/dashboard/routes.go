package dashboard

import (
	"net/http"
	"slices"

	"github.com/kurier/kurier/internal/account"
)

// What a route may need in place of a role.
const (
	Anyone   account.Role = "anyone"
	SignedIn account.Role = "signed in"
)

const (
	get  = http.MethodGet
	post = http.MethodPost
	// anyOrg makes a route's pattern of a function in package paths.
	anyOrg = "{org}"
)

// Route is one page or action.
type Route struct {
	Method string
	Path   string
	Least  account.Role // in the path's organisation; without one, only an operator has a role
	handle func(*visit) error
}

// Routes lists all that the dashboard serves, assets aside.
func Routes() []Route {
	return slices.Concat(
		signInRoutes,
		twoStepRoutes,
		ssoRoutes,
		linkRoutes,
		profileRoutes,
		orgRoutes,
		endpointRoutes,
		deliveryRoutes,
		memberRoutes,
		keyRoutes,
		auditRoutes,
		mailRoutes,
		resendRoutes,
		operatorRoutes,
		refusalRoutes,
		requestRoutes,
		erasureRoutes,
	)
}
