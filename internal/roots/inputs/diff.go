package inputs

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
)

// Change is a file that differs between the inputs of a root in two trees.
type Change struct {
	Path string
	// Description is "changed", "added", "removed", [NowRead] or [NoLongerRead].
	Description string
	Provenance  *Provenance
}

// The descriptions of a file that has the same content in both trees, but is an input in only one.
const (
	NowRead      = "is now read"
	NoLongerRead = "is no longer read"
)

// DiffInputs returns the files that differ between old and the receiver, with each path at most once. If any file was
// added, removed or changed, it omits the files that only started or stopped being read.
func (in *Inputs) DiffInputs(old *Inputs) []Change {
	seen := map[string]bool{}
	changes := slices.Concat(
		in.listChangesAgainst(old, "added", NowRead, seen),
		old.listChangesAgainst(in, "removed", NoLongerRead, seen),
	)
	// A file usually starts or stops being an input because of an edit to another file. If so, report only the edits.
	edits := slices.DeleteFunc(slices.Clone(changes), func(change Change) bool {
		return change.Description == NowRead || change.Description == NoLongerRead
	})
	if len(edits) > 0 {
		return edits
	}
	return changes
}

// listChangesAgainst compares the receiver's input files with other. It returns a change for each file that is missing
// from other's tree, differs there, or is not an input of other. It skips the paths in seen, and adds the returned
// paths to seen. ifMissing is the description for a file that is not in the tree of other. ifUnread is the description
// for an identical file that other does not read.
func (in *Inputs) listChangesAgainst(other *Inputs, ifMissing, ifUnread string, seen map[string]bool) []Change {
	describeChange := func(entry git.Entry) string {
		otherEntry, exists := other.FindEntry(entry.Path)
		switch {
		case !exists:
			return ifMissing
		case otherEntry.ID != entry.ID || otherEntry.Executable != entry.Executable:
			return "changed"
		case !other.MayRead(entry.Path):
			return ifUnread
		}
		return ""
	}
	var changes []Change
	otherUses := other.listAllUses()
	for _, use := range in.listAllUses() {
		if slices.ContainsFunc(otherUses, func(otherUse groupUse) bool { return otherUse.digest == use.digest }) {
			continue
		}
		for _, entry := range use.entries {
			if description := describeChange(entry); description != "" && !seen[entry.Path] {
				seen[entry.Path] = true
				changes = append(changes, Change{entry.Path, description, use.provenance})
			}
		}
	}
	return changes
}
