package dashboard

import (
	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

func showSecretPage(v *visit, e *endpoint.Endpoint) error { return v.renderSecretPage(e, "") }

// renderSecretPage masks the secret if none is given.
func (v *visit) renderSecretPage(e *endpoint.Endpoint, secret signing.Secret) error {
	row, err := v.endpointRow(e)
	if err != nil {
		return err
	}
	return v.render(templates.EndpointSecretPage(row, secret, v.app.Brand, v.app.Sending.Timeout))
}

func revealSecret(v *visit, e *endpoint.Endpoint) error {
	secret, err := v.app.Endpoints.RevealSecret(v.ctx, v.actor(), e.Ref())
	if err != nil {
		return err
	}
	return v.renderSecretPage(e, secret)
}

func askRotateSecret(v *visit, e *endpoint.Endpoint) error {
	return v.render(templates.RotateSecretPage(e, filled("revoke_old", "0")))
}

// rotateSecret redirects in place of showing the new secret: a reload would rotate again, and so
// end the secret that the receiver still uses.
func rotateSecret(v *visit, e *endpoint.Endpoint) error {
	var revokeOld bool
	if err := v.readFlags(map[string]*bool{"revoke_old": &revokeOld}); err != nil {
		return err
	}
	if _, err := v.app.Endpoints.RotateSecret(v.ctx, v.actor(), e.Ref(), v.field("secret"), revokeOld); err != nil {
		return v.refuse(err, func(form templates.Form) templ.Component { return templates.RotateSecretPage(e, form) })
	}
	page := paths.EndpointSecret(e.Org, e.ID.String())
	if revokeOld {
		return v.done(page, "endpoints.secret.rotated_and_revoked")
	}
	return v.done(page, "endpoints.secret.rotated")
}

func askRevokeOldSecret(v *visit, e *endpoint.Endpoint) error {
	return v.render(templates.RevokeOldSecretPage(e))
}

func revokeOldSecret(v *visit, e *endpoint.Endpoint) error {
	if _, err := v.app.Endpoints.RevokeOldSecret(v.ctx, v.actor(), e.Ref()); err != nil {
		return err
	}
	return v.done(paths.EndpointSecret(e.Org, e.ID.String()), "endpoints.secret.revoked")
}
