package hclread

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Usage describes how a plan depends on a path.
type Usage uint8

// The usages of a path.
const (
	// Required means that the path is read, and the plan fails if it does not exist.
	Required Usage = iota
	// Optional means that the path is read only if it exists, or only under a condition.
	Optional
	// Passed means that the path is passed to a provider or a module, which may read it.
	Passed
	// Written means that the configuration itself creates the path.
	Written
	// PlanIndependent means that the path's content cannot change a plan, because it is a credential or is used only
	// during an apply.
	PlanIndependent
)

// Guards are the conditions under which an expression is evaluated.
type Guards []Expr

// HasFalseGuard reports whether one of guards is known to be false.
func (s *Scope) HasFalseGuard(guards Guards) bool {
	return slices.ContainsFunc(guards, func(guard Expr) bool { return s.Evaluate(guard).RawEquals(cty.False) })
}

// findGuards returns the conditions of the blocks and conditional expressions around span.
func (s *scanner) findGuards(span hcl.Range) Guards {
	var guards Guards
	for _, node := range s.ancestors {
		guards = s.appendGuard(guards, node, span)
	}
	return guards
}

// appendGuard appends to guards the condition under which node evaluates the code at span. If node is a conditional
// expression, the guard is its condition, negated for the false branch. If node is a block with count or for_each, the
// guard is true when the block has an instance. For any other node, guards is returned unchanged.
func (s *scanner) appendGuard(guards Guards, node hclsyntax.Node, span hcl.Range) Guards {
	var operand hclsyntax.Expression
	var prefix, suffix string
	switch node := node.(type) {
	case *hclsyntax.ConditionalExpr:
		operand = node.Condition
		if node.FalseResult.Range().Overlaps(span) {
			prefix = "!"
		}
	case *hclsyntax.Block:
		var loop Loop
		loop, operand = parseLoop(node)
		suffix = " != 0"
		if loop.Iterator != "count" {
			prefix = "length"
		}
	}
	if operand == nil || operand.Range().Overlaps(span) {
		return guards
	}
	guard := s.extractExpr(operand.Range())
	guard.Source = prefix + "(" + guard.Source + "\n)" + suffix
	return append(guards, guard)
}

// credentialNamePattern matches the name of a provider argument that holds a credential.
var credentialNamePattern = textutil.LazyPattern(`credential|token|key|cert|password|secret|pem|auth|(^|_)ca(_|$)`)

// classifyFileCall returns how a plan depends on the file that call reads. span is the position of the call.
func (s *scanner) classifyFileCall(call FileCall, span hcl.Range) Usage {
	usage := Required
	hasDefault := call.Function == "read_terragrunt_config" && !call.Args[1].IsZero()
	if len(call.Guards) > 0 || hasDefault || call.Function == "fileexists" || call.Function == "mark_as_read" {
		usage = Optional
	}
	isInProvider := false
	for _, node := range s.ancestors {
		switch node := node.(type) {
		case *hclsyntax.Block:
			if s.isPlanIndependentBlock(node) {
				return PlanIndependent
			}
			isInProvider = isInProvider || node.Type == "provider"
		case *hclsyntax.Attribute:
			if isInProvider && credentialNamePattern().MatchString(node.Name) {
				return PlanIndependent
			}
		case *hclsyntax.ObjectConsExpr:
			if isInProvider && credentialNamePattern().MatchString(findObjectKey(node, span)) {
				return PlanIndependent
			}
		case *hclsyntax.FunctionCallExpr:
			if name := getFunctionName(node); name == "try" || name == "can" {
				usage = Optional
			}
		case *hclsyntax.ForExpr:
			if node.CondExpr != nil {
				usage = Optional
			}
		}
	}
	return usage
}

// classifyPathReference returns how a plan depends on a path at the current node that is not an argument of a file
// function. The result is [PlanIndependent] or [Passed], according to the enclosing blocks.
func (s *scanner) classifyPathReference() Usage {
	for _, node := range s.ancestors {
		block, isBlock := node.(*hclsyntax.Block)
		if !isBlock {
			continue
		}
		onlyNamesPaths := slices.Contains([]string{"provider", "output", "extra_arguments", "generate"}, block.Type)
		if onlyNamesPaths || s.isPlanIndependentBlock(block) {
			return PlanIndependent
		}
	}
	return Passed
}

// isPlanIndependentBlock reports whether the files that block reads cannot change the planned actions.
func (s *scanner) isPlanIndependentBlock(block *hclsyntax.Block) bool {
	switch block.Type {
	case "provisioner", "connection", "action", "check", "variable", "precondition", "postcondition",
		"before_hook", "after_hook", "error_hook":
		return true
	}
	return block.Type == "terraform" && s.dialect == Terraform
}

// findObjectKey finds the item of object whose value contains span, and returns the item's key. It returns "" if there
// is no such item, or if the key is not a constant.
func findObjectKey(object *hclsyntax.ObjectConsExpr, span hcl.Range) string {
	for _, item := range object.Items {
		if item.ValueExpr.Range().Overlaps(span) {
			key, _ := ConvertToString(evaluateSyntax(item.KeyExpr, nil))
			return key
		}
	}
	return ""
}
