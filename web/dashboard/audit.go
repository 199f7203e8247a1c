package dashboard

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// viewWindow is how long one audit entry stands for an operator's views of a page. Live updates
// ask for a page every few seconds.
const viewWindow = 15 * time.Minute

var auditRoutes = []Route{
	{get, paths.Audit(anyOrg), account.Admin, showAudit},
	{get, paths.OperatorAudit, account.Operator, showFullAudit},
}

func showAudit(v *visit) error {
	entries, next, err := v.app.Accounts.AuditLog(v.ctx, v.org.ID, v.page())
	if err != nil {
		return err
	}
	return v.render(templates.AuditPage(entries, next))
}

func showFullAudit(v *visit) error {
	entries, next, err := v.app.Accounts.FullAuditLog(v.ctx, v.page())
	if err != nil {
		return err
	}
	return v.render(templates.AuditPage(entries, next))
}

// auditOperatorView records that an operator looks at an organisation's page, before they see it.
// What they change, the features record.
func (v *visit) auditOperatorView() error {
	if !v.visitor.Operator || v.org.ID == "" || v.r.Method == http.MethodPost {
		return nil
	}
	seen, now := view{v.visitor.Email, v.r.URL.Path}, v.app.DB.Now()
	if v.views.covers(seen, now) {
		return nil
	}
	err := v.audit(account.Entry{Org: v.org.ID, Actor: v.actor(), Action: "page.viewed", Target: seen.path, At: now})
	if err == nil {
		v.views.add(seen, now)
	}
	return err
}

// audit records a look at something, which has no write whose transaction it could share.
func (v *visit) audit(entry account.Entry) error {
	return v.app.DB.Tx(v.ctx, func(tx *sqlx.Tx) error { return account.Audit(v.ctx, tx, entry) })
}

type view struct{ operator, path string }

// viewLog remembers the views that this process has audited lately.
type viewLog struct {
	mu        sync.Mutex
	auditedAt map[view]time.Time
}

func (l *viewLog) covers(seen view, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return now.Sub(l.auditedAt[seen]) < viewWindow
}

func (l *viewLog) add(seen view, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.auditedAt == nil {
		l.auditedAt = map[view]time.Time{}
	}
	maps.DeleteFunc(l.auditedAt, func(_ view, at time.Time) bool { return now.Sub(at) >= viewWindow })
	l.auditedAt[seen] = now
}
