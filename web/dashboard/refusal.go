package dashboard

import (
	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

const refusalsPerPage = 50

var refusalRoutes = []Route{{get, paths.OperatorRefusals, account.Operator, showRefusals}}

func showRefusals(v *visit) error {
	refusals, next, err := v.app.Intake.Refusals(v.ctx, v.language, v.field("cursor"), refusalsPerPage)
	if err != nil {
		return err
	}
	return v.render(templates.RefusalsPage(refusals, next))
}
