package account

import (
	"context"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/problem"
)

// ErrNoOrg says that an organisation does not exist, or no longer does.
var ErrNoOrg = problem.New(problem.NotFound, "account.no_org")

// Operations is the organisation whose endpoints get the operational webhooks. It always exists
// and is in no list. It can have no members, keys or portal links, so only operators and platform
// keys reach it.
const Operations = "_kurier"

var errReserved = problem.New(problem.Forbidden, "operational.reserved")

// Org is one of the platform's customers.
type Org struct {
	ID             string        `db:"id"`
	Name           string        `db:"name"`
	Language       i18n.Language `db:"language"`
	CreatedAt      time.Time     `db:"created_at"`
	RequireTwoStep bool          `db:"require_two_step"`
}

const selectOrgs = `SELECT id, name, language, created_at, require_two_step FROM kurier.orgs WHERE deleted_at IS NULL `

// NewOrg is an organisation as typed.
type NewOrg struct {
	ID         string
	Name       string
	OwnerEmail string
	Language   string // English unless set
}

// CreateOrg makes an organisation and invites its owner, who is a member and gets alerts at once.
func (s *Store) CreateOrg(ctx context.Context, actor Actor, input NewOrg) (Org, error) {
	org := Org{ID: strings.TrimSpace(input.ID), Language: i18n.English, CreatedAt: s.db.Now()}
	if err := ident.Check("id", org.ID); err != nil {
		return Org{}, err
	}
	if err := org.apply(OrgChange{Name: &input.Name, Language: &input.Language}); err != nil {
		return Org{}, err
	}
	owner, err := mail.CleanAddress("owner_email", input.OwnerEmail)
	if err != nil {
		return Org{}, err
	}
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := insertOrg(ctx, tx, org); err != nil {
			return err
		}
		if err := s.putMember(ctx, tx, org.ID, owner, Owner); err != nil {
			return err
		}
		if err := s.mailInvitation(ctx, tx, actor, org, owner, Owner); err != nil {
			return err
		}
		if err := s.audit(ctx, tx, org.ID, actor, "org.created", org.Name, owner); err != nil {
			return err
		}
		return Revise(ctx, tx, org.ID)
	})
	return org, err
}

func insertOrg(ctx context.Context, tx *sqlx.Tx, org Org) error {
	taken := problem.New(problem.Conflict, "account.org_exists").At("id")
	return getOr(ctx, tx, taken, "create organisation", new(string), `
		INSERT INTO kurier.orgs (id, name, language, version, created_at) VALUES ($1, $2, $3, 0, $4)
		ON CONFLICT (id) DO NOTHING RETURNING id`, org.ID, org.Name, org.Language, org.CreatedAt)
}

// Org returns an organisation, or [ErrNoOrg].
func (s *Store) Org(ctx context.Context, id string) (Org, error) { return GetOrg(ctx, s.db, id) }

// GetOrg is [Store.Org] for use in a transaction.
func GetOrg(ctx context.Context, q sqlx.QueryerContext, id string) (Org, error) {
	return readOrg(ctx, q, id, "")
}

// lockOrg makes changes to an organisation's members and keys take turns, with each other and with its deletion.
// It refuses [Operations], which allows none of these.
func lockOrg(ctx context.Context, tx *sqlx.Tx, id string) (Org, error) {
	if id == Operations {
		return Org{}, errReserved
	}
	return readOrg(ctx, tx, id, "FOR NO KEY UPDATE")
}

func readOrg(ctx context.Context, q sqlx.QueryerContext, id, lock string) (Org, error) {
	if !ident.Valid(id) {
		return Org{}, ErrNoOrg
	}
	var org Org
	err := getOr(ctx, q, ErrNoOrg, "read organisation", &org, selectOrgs+`AND id = $1 `+lock, id)
	return org, err
}

// OrgChange holds what an edit sets. A nil field stays as it is.
type OrgChange struct {
	Name           *string
	Language       *string
	RequireTwoStep *bool
}

func (o *Org) apply(change OrgChange) (err error) {
	if change.Name != nil {
		if o.Name, err = requiredName(*change.Name); err != nil {
			return err
		}
	}
	if change.Language != nil {
		language, err := cleanLanguage(*change.Language)
		if err != nil {
			return err
		}
		o.Language = language.Or(o.Language)
	}
	if change.RequireTwoStep != nil {
		o.RequireTwoStep = *change.RequireTwoStep
	}
	return nil
}

// UpdateOrg edits an organisation.
func (s *Store) UpdateOrg(ctx context.Context, actor Actor, id string, change OrgChange) (org Org, err error) {
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if org, err = lockOrg(ctx, tx, id); err != nil {
			return err
		}
		stored := org
		if err := org.apply(change); err != nil || org == stored {
			return err
		}
		err := exec(ctx, tx, "edit organisation", `UPDATE kurier.orgs SET name = $2, language = $3, require_two_step = $4 WHERE id = $1`,
			id, org.Name, org.Language, org.RequireTwoStep)
		if err != nil {
			return err
		}
		return s.auditOrgChange(ctx, tx, actor, stored, org)
	})
	return org, err
}

func (s *Store) auditOrgChange(ctx context.Context, tx *sqlx.Tx, actor Actor, before, after Org) error {
	if before.Name != after.Name || before.Language != after.Language {
		if err := s.audit(ctx, tx, after.ID, actor, "org.updated", after.Name, string(after.Language)); err != nil {
			return err
		}
	}
	switch after.RequireTwoStep {
	case before.RequireTwoStep:
		return nil
	case true:
		return s.audit(ctx, tx, after.ID, actor, "org.two_step_required", after.Name, "")
	default:
		return s.audit(ctx, tx, after.ID, actor, "org.two_step_optional", after.Name, "")
	}
}

// DeleteOrg ends an organisation's keys, memberships and links at once. Its row stays as a
// tombstone, and its ID taken, until retention has removed its data.
func (s *Store) DeleteOrg(ctx context.Context, actor Actor, id string) error {
	if id == Operations {
		return errReserved
	}
	defer s.keys.clear()
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if err := Revise(ctx, tx, id); err != nil {
			return err
		}
		if err := revokeLinks(ctx, tx, `org_id = $1`, id); err != nil {
			return err
		}
		if err := shutOut(ctx, tx, id, ""); err != nil {
			return err
		}
		var name string
		err := getOr(ctx, tx, ErrNoOrg, "delete organisation", &name, `
			WITH keys AS (DELETE FROM kurier.api_keys WHERE org_id = $1),
			     members AS (DELETE FROM kurier.members WHERE org_id = $1)
			UPDATE kurier.orgs SET deleted_at = $2 WHERE id = $1 RETURNING name`, id, s.db.Now())
		if err != nil {
			return err
		}
		// The entry belongs to no organisation, so that it outlives this one's data.
		return s.audit(ctx, tx, Platform, actor, "org.deleted", id, name)
	})
}
