package dashboard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

var operatorRoutes = []Route{
	{get, paths.OperatorOrgs, account.Operator, showOrgs},
	{get, paths.OperatorBacklog, account.Operator, showBacklog},
	{get, paths.Operators, account.Operator, showOperators},
	{get, paths.RemoveOperator, account.Operator, askRemoveOperator},
	{post, paths.RemoveOperator, account.Operator, removeOperator},
}

// numberedPage cuts out the page that the query asks for, or the last one if the list has shrunk.
func numberedPage[Row any](v *visit, rows []Row) ([]Row, templates.Paging) {
	const size = 25
	number, _ := strconv.Atoi(v.field("page")) // Nonsense means the first.
	number = max(min(number, (len(rows)+size-1)/size), 1)
	end := min(number*size, len(rows))
	return rows[(number-1)*size : end], templates.Paging{Number: number, More: end < len(rows)}
}

func showOrgs(v *visit) error {
	queues, err := v.app.Deliveries.Queues(v.ctx)
	if err != nil {
		return err
	}
	queuesOf := map[string][]delivery.Queue{}
	for _, q := range queues {
		queuesOf[q.Org] = append(queuesOf[q.Org], q)
	}
	rows, err := v.orgRows(queuesOf)
	if err != nil {
		return err
	}
	slices.SortStableFunc(rows, func(a, b templates.OrgRow) int { return cmp.Compare(trouble(b), trouble(a)) })
	list := templates.OrgList{All: len(rows), OnlyTroubled: v.field("show") == "troubled"}
	for list.Troubled < len(rows) && trouble(rows[list.Troubled]) > 0 {
		list.Troubled++
	}
	if list.OnlyTroubled {
		rows = rows[:list.Troubled]
	}
	list.Rows, list.Paging = numberedPage(v, rows)

	groups := make([][]delivery.Queue, len(list.Rows))
	for i, row := range list.Rows {
		groups[i] = queuesOf[row.ID]
	}
	sizes, err := v.app.Deliveries.CountQueues(v.ctx, groups...)
	if err != nil {
		return err
	}
	for i, size := range sizes {
		list.Rows[i].Backlog = size
	}
	return v.render(templates.OperatorOrgsPage(list, templates.Form{Values: v.r.Form}))
}

// orgRows returns all organisations that match the search, since any of them may be the most troubled.
func (v *visit) orgRows(queuesOf map[string][]delivery.Queue) ([]templates.OrgRow, error) {
	const orgsPerQuery = 1000
	orgs, err := v.app.Accounts.OrgsByName(v.ctx, v.field("q"))
	if err != nil {
		return nil, err
	}
	rows, now := make([]templates.OrgRow, 0, len(orgs)), v.app.DB.Now()
	for chunk := range slices.Chunk(orgs, orgsPerQuery) {
		ids := make([]string, len(chunk))
		for i, org := range chunk {
			ids[i] = org.ID
		}
		summaries, err := v.app.Health.Summaries(v.ctx, ids)
		if err != nil {
			return nil, err
		}
		for _, org := range chunk {
			row := templates.OrgRow{Org: org, Health: summaries[org.ID]}
			if queues := queuesOf[org.ID]; queues != nil && queues[0].Overdue(now) >= delivery.LateAfter {
				row.Overdue = queues[0].Overdue(now)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// trouble ranks how much an organisation needs attention; 0 means not at all.
func trouble(row templates.OrgRow) int {
	signs := []bool{
		row.Health.ByStatus[health.Failing] > 0, row.Overdue > 0,
		row.Health.ByStatus[health.Paused] > 0, row.Health.ByStatus[health.Degraded] > 0,
	}
	if worst := slices.Index(signs, true); worst >= 0 {
		return len(signs) - worst
	}
	return 0
}

func showBacklog(v *visit) error {
	queues, err := v.app.Deliveries.Queues(v.ctx)
	if err != nil {
		return err
	}
	backlog := templates.Backlog{Org: strings.ToValidUTF8(v.field("org"), "")}
	if backlog.Org != "" {
		queues = slices.DeleteFunc(queues, func(q delivery.Queue) bool { return q.Org != backlog.Org })
	}
	if backlog.Endpoints = len(queues); backlog.Endpoints > 0 {
		backlog.Oldest = queues[0].Overdue(v.app.DB.Now())
	}
	total, err := v.app.Deliveries.CountQueues(v.ctx, queues)
	if err != nil {
		return err
	}
	backlog.Total = total[0]
	queues, backlog.Paging = numberedPage(v, queues)
	sizes, err := v.app.Deliveries.CountQueues(v.ctx, slices.Collect(slices.Chunk(queues, 1))...)
	if err != nil {
		return err
	}
	addresses, err := v.app.Deliveries.Addresses(v.ctx, queues)
	if err != nil {
		return err
	}
	for i, q := range queues {
		backlog.Rows = append(backlog.Rows, templates.BacklogRow{Queue: q, Address: addresses[i], QueueSize: sizes[i]})
	}
	return v.render(templates.BacklogPage(backlog))
}

func showOperators(v *visit) error {
	operators, err := v.app.Accounts.Operators(v.ctx)
	if err != nil {
		return err
	}
	return v.render(templates.OperatorsPage(operators))
}

func askRemoveOperator(v *visit) error {
	operators, err := v.app.Accounts.Operators(v.ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(operators, func(operator account.Staff) bool { return operator.Email == v.field("email") }) {
		return account.ErrNoOperator
	}
	return v.render(templates.RemoveOperatorPage(v.field("email")))
}

func removeOperator(v *visit) error {
	email := strings.TrimSpace(v.field("email"))
	if err := v.app.Accounts.RemoveOperator(v.ctx, v.actor(), email); err != nil {
		return err
	}
	next := paths.Operators
	if strings.EqualFold(email, v.visitor.Email) {
		next = paths.Home
	}
	return v.done(next, "operator.staff.removed", "Email", email)
}
