package demo

import (
	"context"
	"net/http"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/i18n"
)

type org struct {
	id, name string
	language i18n.Language
}

type person struct {
	email string
	role  account.Role
	org   org // zero for the operator
}

var (
	acme       = org{"acme", "Acme Payments", i18n.English}
	musterbank = org{"musterbank", "Musterbank AG", i18n.German}

	owner       = person{"owner@acme.example", account.Owner, acme}
	admin       = person{"admin@acme.example", account.Admin, acme}
	viewer      = person{"viewer@acme.example", account.Viewer, acme}
	germanOwner = person{"inhaber@musterbank.example", account.Owner, musterbank}
	operator    = person{"operator@platform.example", account.Operator, org{}}

	people = []person{owner, admin, viewer, germanOwner, operator}
)

// addSamples makes the organisations and endpoints, and gives the log a start.
func (d *demo) addSamples(ctx context.Context) error {
	for _, p := range []person{owner, germanOwner} {
		if err := d.addOrg(ctx, p.org, p.email); err != nil {
			return err
		}
	}
	for number := range requestsAtStart {
		for _, step := range journey(number) {
			if err := d.call(ctx, step, nil); err != nil {
				return err
			}
		}
	}
	// Passwords are slow to hash, so they come last, while the first retries already run.
	for _, p := range people {
		user := account.NewUser{Email: p.email, Role: p.role, Org: p.org.id, Password: d.password}
		if err := d.app.Accounts.AddUser(ctx, account.CommandLine, user); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) addOrg(ctx context.Context, o org, ownerEmail string) error {
	body := object{"id": o.id, "name": o.name, "owner_email": ownerEmail, "language": o.language}
	if err := d.call(ctx, apiCall{http.MethodPost, "/orgs", body}, nil); err != nil {
		return err
	}
	for _, r := range d.receivers {
		var added struct{ ID string }
		body := object{"url": r.url + "/" + o.id, "event_types": r.eventTypes, "description": o.language.T("demo.receiver." + r.name + "_name")}
		if err := d.call(ctx, apiCall{http.MethodPost, "/orgs/" + o.id + "/endpoints", body}, &added); err != nil {
			return err
		}
		if o == acme {
			r.acmeEndpoint = added.ID
		}
	}
	return nil
}
