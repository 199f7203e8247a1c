// Package paths names the dashboard's addresses. Given wildcards such as "{org}", the functions
// return the routes' patterns. IDs hold only characters that are safe in a path.
package paths

import "net/url"

// Addresses outside any organisation.
const (
	Home           = "/"
	Login          = "/login"
	LoginLink      = "/login/link"
	LoginCode      = "/login/code"
	LoginSSO       = "/login/sso"
	Logout         = "/logout"
	ForgotPassword = "/forgot-password"
	Profile        = "/profile"
	Password       = "/profile/password"
	LogoutOthers   = "/profile/sign-out-elsewhere"
	TwoStep        = "/profile/two-step"
	TwoStepOff     = "/profile/two-step/off"
	RecoveryCodes  = "/profile/two-step/recovery-codes"
)

// The operators' area.
const (
	Operator              = "/operator"
	OperatorOrgs          = "/operator/orgs"
	OperatorNewOrg        = "/operator/orgs/new"
	OperatorKeys          = "/operator/keys"
	OperatorBacklog       = "/operator/backlog"
	OperatorMail          = "/operator/mail"
	OperatorResend        = "/operator/resend"
	OperatorResendPreview = "/operator/resend/preview"
	OperatorRefusals      = "/operator/refusals"
	OperatorAudit         = "/operator/audit"
	Operators             = "/operator/operators"
	RemoveOperator        = "/operator/operators/remove"
)

// Link is where a single-use link leads.
func Link(token string) string { return "/links/" + token }

// Org leads on to the organisation's webhooks.
func Org(org string) string { return "/orgs/" + org }

// Requests lists the KYC requests.
func Requests(org string) string { return Org(org) + "/kyc/requests" }

// Request shows one KYC request.
func Request(org, id string) string { return Requests(org) + "/" + id }

// EraseRequest removes the personal data of a request and of all its events.
func EraseRequest(org, id string) string { return Request(org, id) + "/erase" }

// Settings holds the organisation's name and language.
func Settings(org string) string { return Org(org) + "/kyc/settings" }

// DeleteOrg asks whether to delete an organisation, and does so.
func DeleteOrg(org string) string { return Settings(org) + "/delete" }

// Members lists the members.
func Members(org string) string { return Settings(org) + "/members" }

// Invite adds a member.
func Invite(org string) string { return Members(org) + "/invite" }

// InvitationLink shows a link to pass on, once.
func InvitationLink(org string) string { return Invite(org) + "/link" }

// MemberRole changes a member's role.
func MemberRole(org string) string { return Members(org) + "/role" }

// RemoveMember ends a membership.
func RemoveMember(org string) string { return Members(org) + "/remove" }

// Keys lists an organisation's API keys, and without one the platform's.
func Keys(org string) string {
	if org == "" {
		return OperatorKeys
	}
	return Settings(org) + "/keys"
}

// NewKey makes a key.
func NewKey(org string) string { return Keys(org) + "/new" }

// CreatedKey shows a new key, once.
func CreatedKey(org, id string) string { return Keys(org) + "/" + id + "/created" }

// RevokeKey ends a key.
func RevokeKey(org, id string) string { return Keys(org) + "/" + id + "/revoke" }

// Audit is the organisation's audit log.
func Audit(org string) string { return Settings(org) + "/audit" }

// Mail lists an organisation's emails, and without one everyone's.
func Mail(org string) string {
	if org == "" {
		return OperatorMail
	}
	return Settings(org) + "/mail"
}

// OneMail shows an email.
func OneMail(org, id string) string { return Mail(org) + "/" + id }

// SendMail ends an email's wait.
func SendMail(id string) string { return OneMail("", id) + "/send" }

// Webhooks lists the endpoints.
func Webhooks(org string) string { return Settings(org) + "/webhooks" }

// Endpoints takes new endpoints.
func Endpoints(org string) string { return Webhooks(org) + "/endpoints" }

// Endpoint shows one endpoint.
func Endpoint(org, id string) string { return Endpoints(org) + "/" + id }

// Deliveries is the delivery log.
func Deliveries(org string) string { return Webhooks(org) + "/deliveries" }

// DeliveriesCSV exports the delivery log.
func DeliveriesCSV(org string) string { return Deliveries(org) + ".csv" }

// BulkRetry retries many deliveries.
func BulkRetry(org string) string { return Deliveries(org) + "/retry" }

// Delivery shows one delivery.
func Delivery(org, id string) string { return Deliveries(org) + "/" + id }

// Retry is Retry now.
func Retry(org, id string) string { return Delivery(org, id) + "/retry" }

// Payload downloads the body of a delivery's webhook.
func Payload(org, id string) string { return Delivery(org, id) + "/payload" }

// EraseEvent removes the personal data of one event.
func EraseEvent(org, id string) string { return Webhooks(org) + "/events/" + id + "/erase" }

// BulkProgress shows a bulk retry.
func BulkProgress(org, id string) string { return Webhooks(org) + "/bulk-retries/" + id }

// CancelBulk stops a bulk retry.
func CancelBulk(org, id string) string { return BulkProgress(org, id) + "/cancel" }

// With adds a query to a path. It takes pairs of name and value, and leaves out empty values.
func With(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Add(pairs[i], pairs[i+1])
		}
	}
	return WithValues(path, query)
}

// WithValues adds a query to a path, unless it is empty.
func WithValues(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
