package account

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/problem"
)

// Operations is the organisation whose endpoints get the operational webhooks. It always exists
// and is in no list. It can have no members, keys or portal links, so only operators and platform
// keys reach it.
const Operations = "_kurier"

var errReserved = problem.New(problem.Forbidden, "operational.reserved")

// OperatorRecipients returns who gets the alerts of [Operations].
func OperatorRecipients(ctx context.Context, q sqlx.QueryerContext) (operators []Recipient, _ error) {
	err := sqlx.SelectContext(ctx, q, &operators, `
		SELECT email, coalesce(nullif(language, ''), 'en') AS language FROM kurier.users WHERE operator ORDER BY email`)
	if err != nil {
		return nil, fmt.Errorf("list operators: %w", err)
	}
	return operators, nil
}
