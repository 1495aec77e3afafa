package changeset

import (
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// classifyAction maps the engine's list of actions to one [Action]. It reads change.Imported and change.From.
func (r *resourceChange) classifyAction(change Change) Action {
	switch actions := r.Change.Actions; {
	case actions.NoOp() && change.Imported:
		return Import
	case actions.NoOp() && change.From != "":
		return Move
	case actions.NoOp():
		return actionNoOp
	case r.Mode == tfjson.DataResourceMode && actions.Delete():
		return actionNoOp // Older engines list a data source that is removed from the state.
	case r.Mode == "ephemeral" && r.Change.joinActions() == "open":
		return actionNoOp // An ephemeral resource is opened in every run, and is never stored.
	case actions.Read() && r.Mode != tfjson.ManagedResourceMode:
		return actionRead
	case actions.Create():
		return Create
	case actions.Update():
		return Update
	case actions.Replace(), r.Change.isReplaceWithForget():
		return Replace
	case actions.Delete():
		return Delete
	case actions.Forget():
		return Forget
	}
	return Unknown
}

// isReplaceWithForget reports whether a replacement forgets the old object instead of destroying it. It accepts both
// orders of the two actions, because OpenTofu lists "forget" first and Terraform lists "create" first.
func (c *valueChange) isReplaceWithForget() bool {
	actions := c.joinActions()
	return actions == "forget, create" || actions == "create, forget"
}

// classifyOutput returns the change of the output with the given name.
func (c *valueChange) classifyOutput(name string) Change {
	if c.Actions.Create() || c.Actions.Update() || c.Actions.Delete() {
		return Change{Address: "output." + name, Action: Output}
	}
	return Change{Address: "output." + name, Action: Unknown, Reason: c.describeUnknownActions()}
}

func (c *valueChange) describeUnknownActions() string {
	return "Sluice does not know the action [" + c.joinActions() + "]"
}

// describeReason returns the text of [Change.Reason] for entry, which was built from r. The text is the cause of the
// action, followed by a note if a replacement forgets the old object.
func (r *resourceChange) describeReason(entry *entry) string {
	cause := r.describeCause(entry)
	if !r.Change.isReplaceWithForget() {
		return cause
	}
	return strings.TrimPrefix(cause+"; the old object leaves the state, and is not destroyed", "; ")
}

// describeCause returns a phrase that explains why the engine plans the action of entry, or "" if the plan gives no
// reason.
func (r *resourceChange) describeCause(entry *entry) string {
	isForcedByAttributes := r.Reason == "" || r.Reason == tfjson.ActionReasonReplaceBecauseCannotUpdate
	switch {
	case entry.Action == Unknown:
		return r.Change.describeUnknownActions()
	case entry.Deposed != "":
		return "left over from a failed replacement"
	case entry.Action == Forget:
		return "leaves the state, and is not destroyed"
	case len(entry.forcingAttributes) > 0 && isForcedByAttributes:
		return strings.Join(entry.forcingAttributes, ", ") + " cannot change in place"
	}
	switch r.Reason {
	case tfjson.ActionReasonReplaceBecauseCannotUpdate:
		return "cannot change in place"
	case tfjson.ActionReasonReplaceBecauseTainted:
		return "tainted"
	case tfjson.ActionReasonReplaceByRequest:
		return "requested with -replace"
	case tfjson.ActionReasonReplaceByTriggers:
		return "replace_triggered_by fired"
	case tfjson.ActionReasonDeleteBecauseNoResourceConfig:
		return "no longer in the configuration"
	case tfjson.ActionReasonDeleteBecauseNoModule:
		return "its module is no longer in the configuration"
	case tfjson.ActionReasonDeleteBecauseWrongRepetition:
		return "count or for_each was added or removed"
	case tfjson.ActionReasonDeleteBecauseCountIndex:
		return "its index is beyond count"
	case tfjson.ActionReasonDeleteBecauseEachKey:
		return "its key is no longer in for_each"
	case tfjson.ActionReasonDeleteBecauseNoMoveTarget:
		return "moved to an address that is not in the configuration"
	}
	return strings.ReplaceAll(string(r.Reason), "_", " ")
}
