package account

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/i18n"
)

// Recipient is someone to write to.
type Recipient struct {
	Email    string        `db:"email"`
	Language i18n.Language `db:"language"` // their own choice, else the organisation's
}

// Owners returns who gets an organisation's alerts, whether or not they accepted their invitation.
func Owners(ctx context.Context, q sqlx.QueryerContext, org string) ([]Recipient, error) {
	var owners []Recipient
	err := sqlx.SelectContext(ctx, q, &owners, `
		SELECT m.email, coalesce(nullif(u.language, ''), nullif(m.guest_language, ''), o.language) AS language
		FROM kurier.members m JOIN kurier.orgs o ON o.id = m.org_id LEFT JOIN kurier.users u ON u.email = m.email
		WHERE m.org_id = $1 AND m.role = 'owner' ORDER BY m.email`, org)
	if err != nil {
		return nil, fmt.Errorf("list owners: %w", err)
	}
	return owners, nil
}

// OperatorRecipients returns who gets the alerts of [Operations].
func OperatorRecipients(ctx context.Context, q sqlx.QueryerContext) (operators []Recipient, _ error) {
	err := sqlx.SelectContext(ctx, q, &operators, `
		SELECT email, coalesce(nullif(language, ''), 'en') AS language FROM kurier.users WHERE operator ORDER BY email`)
	if err != nil {
		return nil, fmt.Errorf("list operators: %w", err)
	}
	return operators, nil
}
