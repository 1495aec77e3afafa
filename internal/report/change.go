package report

import (
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/ops/result"
)

// FormatDiff returns root.Text or, if that is empty, a line for each of root.Changes.
func FormatDiff(root result.Root) string {
	if root.Text != "" {
		return root.Text
	}
	var diff strings.Builder
	for _, change := range root.Changes {
		diff.WriteString(formatChangeHeading(change))
	}
	return diff.String()
}

// actionText is the text with which an action is shown.
type actionText struct {
	// sign precedes the address in a diff, and description follows it. Both are inputs of [ComputeDriftKey].
	sign, description string
	// label precedes the address in the list of destructive changes.
	label string
}

func getActionText(action changeset.Action) actionText {
	switch action {
	case changeset.Create:
		return actionText{"  +", "will be created", "Create"}
	case changeset.Update:
		return actionText{"  ~", "will be updated in place", "Update"}
	case changeset.Replace:
		return actionText{"-/+", "must be replaced", "Replace"}
	case changeset.Delete:
		return actionText{"  -", "will be destroyed", "Destroy"}
	case changeset.Move:
		return actionText{"  ~", "has moved", "Move"}
	case changeset.Import:
		return actionText{"  +", "will be imported", "Import"}
	case changeset.Forget:
		return actionText{"  -", "will be forgotten", "Forget"}
	case changeset.Output:
		return actionText{"  ~", "will change", "Output"}
	case changeset.Invoke:
		return actionText{"  ~", "will be invoked", "Invoke"}
	default:
		return actionText{"  ~", "will change in an unknown way", "Unknown action on"}
	}
}

// formatAddress returns change.Address, followed by the key of the deposed object if change has one.
func formatAddress(change changeset.Change) string {
	if change.Deposed != "" {
		return change.Address + " (deposed " + change.Deposed + ")"
	}
	return change.Address
}

// formatChangeHeading returns the line that introduces change in a diff, including its newline.
func formatChangeHeading(change changeset.Change) string {
	action := getActionText(change.Action)
	heading := formatAddress(change) + " " + action.description
	if change.Action == changeset.Move {
		heading += " from " + change.From
	} else if change.From != "" {
		heading += ", and has moved from " + change.From
	}
	if change.Imported && change.Action != changeset.Import {
		heading += ", after its import"
	}
	heading += prefixNonEmpty(": ", change.Reason)
	return action.sign + " " + sanitizeLine(heading) + "\n"
}
