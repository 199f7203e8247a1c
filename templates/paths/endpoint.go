package paths

// NewEndpoint is the form that adds an endpoint.
func NewEndpoint(org string) string { return Endpoints(org) + "/new" }

// EditEndpoint is the form of an endpoint's settings.
func EditEndpoint(org, id string) string { return Endpoint(org, id) + "/edit" }

// PauseEndpoint holds an endpoint's deliveries.
func PauseEndpoint(org, id string) string { return Endpoint(org, id) + "/pause" }

// ResumeEndpoint lets them go out again.
func ResumeEndpoint(org, id string) string { return Endpoint(org, id) + "/resume" }

// DeleteEndpoint removes an endpoint.
func DeleteEndpoint(org, id string) string { return Endpoint(org, id) + "/delete" }

// TestEndpoint sends a test event.
func TestEndpoint(org, id string) string { return Endpoint(org, id) + "/test" }

// EndpointSecret explains how to verify an endpoint's webhooks, and reveals its secret.
func EndpointSecret(org, id string) string { return Endpoint(org, id) + "/secret" }

// RotateSecret replaces an endpoint's secret.
func RotateSecret(org, id string) string { return Endpoint(org, id) + "/rotate-secret" }

// RevokeOldSecret ends a rotation's overlap.
func RevokeOldSecret(org, id string) string { return Endpoint(org, id) + "/revoke-old-secret" }

// EndpointEmails takes an owner's choice of emails about an endpoint.
func EndpointEmails(org, id string) string { return Endpoint(org, id) + "/emails" }

// EndpointOptions holds the settings that most endpoints do without.
func EndpointOptions(org, id string) string { return Endpoint(org, id) + "/options" }

// PreviewFilter tries a filter on recent events.
func PreviewFilter(org, id string) string { return Endpoint(org, id) + "/filter-preview" }
