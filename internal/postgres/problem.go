package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"

	"github.com/kurier/kurier/internal/problem"
)

// Problem returns what to tell a user about err: the problem in its chain, or the one that a database
// failure amounts to. It returns nil for any other error, which is then Kurier's own fault.
func Problem(err error) *problem.Error {
	if found := problem.From(err); found != nil {
		return found
	}
	if isOutage(err) {
		return problem.New(problem.Unavailable, "problem.unavailable")
	}
	if pq.As(err, pqerror.CharacterNotInRepertoire, pqerror.UntranslatableCharacter) != nil {
		return problem.New(problem.Invalid, "problem.bad_text")
	}
	return nil
}

func isOutage(err error) bool {
	for _, outage := range []error{errUnreachable, errNoReplica, driver.ErrBadConn, sql.ErrConnDone, context.DeadlineExceeded} {
		if errors.Is(err, outage) {
			return true
		}
	}
	refusal := pq.As(err)
	if refusal == nil {
		return false
	}
	switch refusal.Code {
	case pqerror.ReadOnlySQLTransaction, pqerror.LockNotAvailable:
		return true
	case pqerror.ProtocolViolation:
		// PgBouncer uses this code for its time-outs. PostgreSQL, which names its routine, means a bad statement.
		return refusal.Routine == ""
	default:
		class := refusal.Code.Class()
		return class == pqerror.ClassConnectionException ||
			class == pqerror.ClassInsufficientResources ||
			class == pqerror.ClassOperatorIntervention
	}
}
