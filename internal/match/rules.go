package match

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
)

var functions = []string{"all", "any", "none", "count", "len", "lower", "upper", "trim"}

// rules keeps an expression to what takes time in proportion to the payload, since the library
// limits memory but not steps. It also lets a path through a missing field give nil.
type rules struct {
	loopTerms int
	broken    string // the message of the first rule that was broken
	at        file.Location
}

// Visit implements [ast.Visitor].
func (r *rules) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.MemberNode:
		n.Optional = true
		ast.Patch(node, &ast.ChainNode{Node: n})
	case *ast.PredicateNode:
		ast.Walk(&n.Node, loopRules{r})
	case *ast.BuiltinNode:
		if !slices.Contains(functions, n.Name) {
			r.refuse(n, "filter.function")
		}
	case *ast.CallNode:
		r.refuse(n, "filter.function")
	case *ast.BinaryNode:
		if n.Operator == ".." || n.Operator == "matches" {
			r.refuse(n, "filter.unsupported")
		}
	case *ast.VariableDeclaratorNode, *ast.SequenceNode:
		r.refuse(n, "filter.unsupported")
	}
}

func (r *rules) refuse(node ast.Node, message string) {
	if r.broken == "" {
		r.broken, r.at = message, node.Location()
	}
}

// loopRules lets a loop's condition see nothing but its element, so no work is done twice over.
type loopRules struct{ *rules }

// Visit implements [ast.Visitor].
func (r loopRules) Visit(node *ast.Node) {
	r.loopTerms++
	switch n := (*node).(type) {
	case *ast.IdentifierNode, *ast.PredicateNode:
		r.refuse(n, "filter.loop")
	}
}
