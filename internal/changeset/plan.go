// Package changeset parses the JSON of a plan, and reports its changes, secrets and digest.
//
// Numbers stay exact, values are decoded only on demand, and an action that this package does not know counts as
// destructive. A nil or zero *Plan has no changes. No error contains a value from the plan.
package changeset

import "slices"

// Plan is a parsed plan. It is immutable, and so safe for concurrent use.
type Plan struct {
	// entries has the resources, sorted by address, then the invocations, then the outputs.
	entries   []entry
	variables []entry
	secrets   secretSet
}

// entry is an item whose values the digest covers: a resource change, an invocation, an output or a variable.
type entry struct {
	Change
	// kind is the resource type, or one of kindAction, kindOutput and kindVariable.
	kind string
	// identity has the other fields that distinguish the change in the digest, such as the exact list of actions.
	identity []string

	before, after rawValue
	// unknownMarks marks the parts of after that are known only after the apply.
	unknownMarks rawValue
	// sensitiveMarks marks the sensitive parts of before and of after.
	sensitiveMarks []rawValue
	// forcingAttributes lists the top-level attributes that force a replacement.
	forcingAttributes []string
	// ignored matches the attributes that [Plan.ApplyIgnoreRules] has removed from the diff.
	ignored patternList

	// isCheckRead marks a data source inside a check block, which every plan reads again.
	isCheckRead bool
	// hasDrifted means that the object was changed outside the engine.
	hasDrifted bool
}

// The kinds of entry that are not resources.
const (
	kindAction   = "action"
	kindOutput   = "output"
	kindVariable = "var"
)

// isReported reports whether e is listed to users as a change. It is false for a data source that is read during the
// apply, which only the digest covers.
func (e *entry) isReported() bool { return e.Action != actionRead }

// Action is the operation that a change performs.
type Action string

// The actions. Move and Import apply only to a resource that has no other change.
// Replace includes a replacement that forgets the old object.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Move    Action = "move"
	Import  Action = "import"
	Forget  Action = "forget"
	Output  Action = "output"
	Invoke  Action = "invoke"
	Unknown Action = "unknown"

	actionRead Action = "read"
	actionNoOp Action = "no-op"
)

// IsDestructive reports whether the action may lose data or infrastructure.
func (a Action) IsDestructive() bool {
	switch a {
	case Create, Update, Move, Import, Output:
		return false
	}
	return true
}

// Change is one change, without its values. An instance key in an address can still be a secret: see [Change.Redact].
type Change struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Reason explains the action, if the plan gives a reason.
	Reason string `json:"reason,omitempty"`
	// From is the previous address of a moved resource.
	From     string `json:"from,omitempty"`
	Imported bool   `json:"imported,omitempty"`
	// Deposed is the key of an object left over from a failed replacement.
	Deposed string `json:"deposed,omitempty"`
}

// Redact returns a copy of the change whose addresses and reason have passed through redact.
func (c Change) Redact(redact func(string) string) Change {
	c.Address, c.From, c.Reason = redact(c.Address), redact(c.From), redact(c.Reason)
	return c
}

// ListChanges returns the plan's changes: the resources, sorted by address, then the action invocations, then the
// outputs.
func (p *Plan) ListChanges() []Change {
	if p == nil || len(p.entries) == 0 {
		return nil
	}
	changes := make([]Change, 0, len(p.entries))
	for i := range p.entries {
		if entry := &p.entries[i]; entry.isReported() {
			changes = append(changes, entry.Change)
		}
	}
	return changes
}

// OnlyReadsChecks reports whether the plan's only actions are reads of data sources in check blocks. Callers need this
// test because the engine reports such a plan as having changes, although it changes nothing.
func (p *Plan) OnlyReadsChecks() bool {
	return len(p.entries) > 0 &&
		!slices.ContainsFunc(p.entries, func(entry entry) bool { return !entry.isCheckRead }) &&
		p.CountChanges().IsZero()
}

// HasDrift reports whether the plan changes a resource that was also changed outside the engine.
func (p *Plan) HasDrift() bool {
	return p != nil && slices.ContainsFunc(p.entries, func(entry entry) bool { return entry.hasDrifted })
}

// HasPriorValues reports whether the plan changes or deletes anything that already has a value.
func (p *Plan) HasPriorValues() bool {
	return p != nil && slices.ContainsFunc(p.entries, func(entry entry) bool { return !entry.before.isNull() })
}
