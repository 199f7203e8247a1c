package account

import "github.com/kurier/kurier/internal/i18n"

// ActorKind says in which capacity someone acts.
type ActorKind string

// The kinds of actor.
const (
	ByUser        ActorKind = "user"
	ByOperator    ActorKind = "operator"
	ByPortal      ActorKind = "portal" // a person whom the platform signed in with a portal link
	ByKey         ActorKind = "key"
	ByCommandLine ActorKind = "command_line"
	BySystem      ActorKind = "system"
)

// Actor is who does something.
type Actor struct {
	Kind ActorKind `db:"actor_kind"`
	Name string    `db:"actor_name"` // a person's email address, or a key's name
}

// The actors without a name.
var (
	System      = Actor{Kind: BySystem}
	CommandLine = Actor{Kind: ByCommandLine}
)

// String names the actor in English.
func (a Actor) String() string { return a.In(i18n.English) }

// In names the actor in the given language.
func (a Actor) In(language i18n.Language) string {
	if a.Kind == "" {
		return a.Name
	}
	return language.T("actor."+string(a.Kind), "Name", a.Name)
}
