package roots

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// VolatileInputs returns the inputs that can change the root's plan without changing its fingerprint. The result
// depends on the committed files, on the TF_VAR_* environment variables, and on the git-ignored files in the
// directories that the root reads.
func (r *Root) VolatileInputs() []inputs.VolatileInput { return r.volatileInputs }

// IsVolatile reports whether the root has a volatile input, so that only a plan can show whether it has changes.
func (r *Root) IsVolatile() bool { return len(r.volatileInputs) > 0 }

// HasMovingSource reports whether one of the root's module sources is not pinned to one version, so that the module's
// code can change without a commit to this repository.
func (r *Root) HasMovingSource() bool {
	return slices.ContainsFunc(r.volatileInputs, func(input inputs.VolatileInput) bool {
		return input.Kind == inputs.MovingSource
	})
}

// DescribeVolatileInputs returns each volatile input in the form of [SelectedRoot.Reasons].
func (r *Root) DescribeVolatileInputs() []string {
	var reasons []string
	for _, input := range r.volatileInputs {
		reasons = append(reasons, input.String()+", so it is always planned -> "+r.Name)
	}
	return truncateReasons(reasons)
}

// PossibleSources returns the roots that may own a state which r reads, for the state reads whose owner cannot be
// determined.
func (r *Root) PossibleSources() []*Root { return r.possibleSources }

// collectVolatileInputs sets d.volatileInputs to the volatile inputs that were recorded from the root's files. It adds
// one for each state read or Terragrunt dependency whose state is not known before the plan.
func (d *rootDraft) collectVolatileInputs() {
	for _, read := range d.stateReads {
		if !read.Address.IsObjectKnown() {
			d.inputs.AddVolatile(inputs.UnknownState, inputs.Position{File: read.File, Line: read.Line},
				"%s reads a state whose key is not known before the plan", read.Name)
		}
	}
	for _, dependency := range d.unitDependencies {
		if dependency.Dir == "" && dependency.ReadsOutputs() {
			d.inputs.AddVolatile(inputs.UnknownState, inputs.Position{File: dependency.File, Line: dependency.Line},
				"%s has a path that is not known before the plan", dependency.Name)
		}
	}
	d.volatileInputs = d.inputs.ListVolatile()
}

// inheritLocalInputs copies, from each root of workTreeSet to the root of s with the same name, the volatile inputs
// that are caused by git-ignored files on disk. An apply loads its roots from a commit, which lacks those files, but
// the engine still reads them.
func (s *Set) inheritLocalInputs(workTreeSet *Set) {
	for _, workTreeRoot := range workTreeSet.Roots {
		root := s.rootsByName[workTreeRoot.Name]
		if root == nil {
			continue
		}
		for _, input := range workTreeRoot.volatileInputs {
			if workTreeRoot.inputs.IsCausedByLocalFile(input) && !slices.Contains(root.volatileInputs, input) {
				root.volatileInputs = append(root.volatileInputs, input)
			}
		}
	}
}
