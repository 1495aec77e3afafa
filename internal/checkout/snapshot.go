package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Snapshot is the project's files, configuration and roots at one commit, or in the work tree.
type Snapshot struct {
	*roots.Set
	Tree *git.Tree
	Spec *spec.Spec
}

// ErrNoCommit is returned by the commands that need a commit, in a repository that has none.
var ErrNoCommit = usage.Errorf("the checkout has no commit yet; make one first")

// OpenWorkTree returns the files of the work tree. [Project.Close] closes the tree.
func (p *Project) OpenWorkTree(ctx context.Context) (*git.Tree, error) {
	return p.trackTree(p.Repo.ReadWorkTree(ctx))
}

// OpenTree returns the files of commit, which it fetches if necessary. [Project.Close] closes the tree.
func (p *Project) OpenTree(ctx context.Context, commit string) (*git.Tree, error) {
	if err := p.Repo.FetchCommit(ctx, commit); err != nil {
		return nil, err
	}
	return p.trackTree(p.Repo.ReadTree(ctx, commit))
}

// trackTree registers tree for [Project.Close] and returns it. If err is not nil, it returns err instead.
func (p *Project) trackTree(tree *git.Tree, err error) (*git.Tree, error) {
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.openTrees = append(p.openTrees, tree)
	return tree, nil
}

// ReadSpec parses the project's sluice.yml in tree. For a project from [OpenWithSpec] it returns p.Spec instead.
func (p *Project) ReadSpec(tree *git.Tree) (*spec.Spec, error) {
	if !p.isSpecFromFile {
		return p.Spec, nil
	}
	data, err := tree.ReadFile(p.GetRepositoryPath(spec.FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the commit has no %s", spec.FileName)
	}
	if err != nil {
		return nil, err
	}
	return spec.Parse(spec.FileName, data)
}

// OpenCommit returns the files and the configuration of commit, without loading its roots.
func (p *Project) OpenCommit(ctx context.Context, commit string) (*git.Tree, *spec.Spec, error) {
	tree, err := p.OpenTree(ctx, commit)
	if err != nil {
		return nil, nil, err
	}
	config, err := p.ReadSpec(tree)
	return tree, config, err
}

// LoadWorkTree loads the roots of the work tree.
func (p *Project) LoadWorkTree(ctx context.Context) (Snapshot, error) {
	tree, err := p.OpenWorkTree(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	set, err := roots.Load(ctx, tree, p.Prefix, p.Spec)
	return Snapshot{Set: set, Tree: tree, Spec: p.Spec}, err
}

// LoadCommit loads the roots of commit. It parses only the files that differ from the files in base. base may be the
// zero Snapshot.
func (p *Project) LoadCommit(ctx context.Context, base Snapshot, commit string) (Snapshot, error) {
	tree, config, err := p.OpenCommit(ctx, commit)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Tree: tree, Spec: config}
	if base.Set == nil {
		snapshot.Set, err = roots.Load(ctx, tree, p.Prefix, config)
	} else {
		snapshot.Set, err = base.LoadAt(ctx, tree, config)
	}
	if err != nil {
		return Snapshot{}, err
	}
	return snapshot, nil
}

// LoadHead returns the snapshot of head, the checked-out commit. If the work tree has no uncommitted changes, it
// returns workTree instead of loading the commit.
func (p *Project) LoadHead(ctx context.Context, workTree Snapshot, head string) (Snapshot, error) {
	if len(workTree.Tree.ListChangedPaths()) == 0 {
		return workTree, nil
	}
	snapshot, err := p.LoadCommit(ctx, workTree, head)
	if err != nil {
		return Snapshot{}, usage.Errorf("reading the commit that is checked out: %w", err)
	}
	return snapshot, nil
}

// ComputeFingerprints returns the fingerprint (the hash of the inputs) of each root, keyed by state location. It is
// empty for the zero Snapshot.
func (s Snapshot) ComputeFingerprints() map[string]string {
	fingerprints := map[string]string{}
	if s.Set != nil {
		for _, root := range s.Roots {
			fingerprints[root.State] = root.ComputeFingerprint()
		}
	}
	return fingerprints
}
