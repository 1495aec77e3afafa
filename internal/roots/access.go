package roots

import (
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// ListInputPaths returns the sorted, distinct paths of every file or directory that the root is known to read or to
// refer to, whether or not it exists or git ignores it. It includes the symbolic links and submodules that those paths
// traverse, and their targets.
func (r *Root) ListInputPaths() []string { return r.inputs.ListPaths() }

// ListInputTrees returns the paths in [Root.ListInputPaths] that the root writes, or reads recursively or through a
// glob. A provider or a function may access any file below such a path.
func (r *Root) ListInputTrees() []string { return r.inputs.ListTrees() }

// ListInputEntries returns the git entries that the root may read, sorted by path. If the root runs programs and has no
// declared inputs, it returns every entry of the tree.
func (r *Root) ListInputEntries() []git.Entry { return r.inputs.ListReachableEntries() }

// ListUncommittedInputs returns the inputs that differ from HEAD, and the configuration files that git ignores but
// the engine would load. It returns nil for a root that was loaded from a commit.
func (r *Root) ListUncommittedInputs() []string { return r.inputs.ListUncommittedInputs() }

// RunsPrograms reports whether the root runs a program at plan or apply time, or reads an unknown path.
// It does not consider downloaded modules.
func (r *Root) RunsPrograms() bool { return r.inputs.RunsPrograms() }

// HasDeclaredInputs reports whether sluice.yml sets the root's inputs key, even to an empty list.
func (r *Root) HasDeclaredInputs() bool { return r.inputs.IsDeclared() }

// IsSourceInInputs reports whether the root is a Terragrunt unit whose module is in the repository, so that
// [Root.ComputeInputDigest] covers the module. That is true if the unit has a local source or no source.
func (r *Root) IsSourceInInputs() bool { return r.layout != nil && !r.layout.IsSourceDownloaded() }

// IsLockFileInInputs reports whether [Root.ComputeInputDigest] covers a dependency lock file in the root's directory.
func (r *Root) IsLockFileInInputs() bool {
	lockFile := path.Join(r.Path, inputs.LockFile)
	isLockFile := func(entry git.Entry) bool { return entry.Path == lockFile }
	return slices.ContainsFunc(r.inputs.ListKnownEntries(), isLockFile)
}

// HasExternalStateReads reports whether the root reads a state that belongs to no root of its set, or whose location is
// unknown. It also returns true if any root whose outputs r may read, directly or transitively, reads such a state.
func (r *Root) HasExternalStateReads() bool {
	sources := dag.ListReachable([]*Root{r}, (*Root).listDirectSources)
	return slices.ContainsFunc(sources, func(root *Root) bool {
		return root.readsExternalState || root.hasExternalDependency
	})
}

// HasExternalDependency reports whether the root is a Terragrunt unit that directly reads the outputs of a dependency
// which is not a root. A dependency whose path is unknown counts too, unless the root sets depends_on.
func (r *Root) HasExternalDependency() bool { return r.hasExternalDependency }
