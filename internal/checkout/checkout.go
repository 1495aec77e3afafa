// Package checkout opens the repository that a command works on, and reads its sluice.yml and roots at any commit.
//
// It never changes the work tree or the index.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Project is a checkout with its configuration and ledger. [Project.Connect] adds the job and the forge.
type Project struct {
	Repo *git.Repo
	// Spec is the work tree's configuration. It is nil for a project from [OpenRemote].
	Spec *spec.Spec
	// Prefix is the directory of sluice.yml relative to the top of the checkout, or ".".
	Prefix string
	// Origin is the URL of the remote origin without its credentials, or "".
	Origin string
	// OriginSecrets are the credentials that were removed from Origin.
	OriginSecrets []string
	Ledger        *ledger.Store

	Job   Job
	Event forge.Event
	// ForgeKind is "" if neither the job, sluice.yml nor origin identifies the forge.
	ForgeKind forge.Kind
	// Log receives progress.
	Log io.Writer

	// isSpecFromFile means that each commit has its own sluice.yml. If it is false, Spec was built in Go code, and is
	// used for every commit.
	isSpecFromFile bool
	getForge       func() (Forge, error)

	// mu guards writes to Log, and openTrees.
	mu        sync.Mutex
	openTrees []*git.Tree
}

// Open loads the sluice.yml in dir or the nearest directory above it.
func Open(ctx context.Context, dir string) (*Project, error) {
	dir, err := spec.FindDirectory(dir)
	if err != nil {
		return nil, err
	}
	config, err := spec.Load(dir)
	if err != nil {
		return nil, err
	}
	project, err := openRepository(ctx, dir, config)
	if err != nil {
		return nil, err
	}
	project.isSpecFromFile = true
	return project, nil
}

// OpenWithSpec opens the project in dir with config as its configuration, instead of a sluice.yml. The paths in config
// are relative to dir.
func OpenWithSpec(ctx context.Context, dir string, config *spec.Spec) (*Project, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return openRepository(ctx, dir, config)
}

// OpenRemote opens the project in the directory dir of the repository at address, through an empty repository that it
// creates in scratchDir. The project has commits and a ledger, but no work tree and no Spec.
func OpenRemote(ctx context.Context, scratchDir, address, dir string) (*Project, error) {
	repo, err := git.NewScratchRepo(ctx, scratchDir, address)
	if err != nil {
		return nil, err
	}
	project := newProject(repo, path.Clean(dir), address)
	project.isSpecFromFile = true
	return project, nil
}

func openRepository(ctx context.Context, dir string, config *spec.Spec) (*Project, error) {
	repo, prefix, err := git.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	project := newProject(repo, prefix, repo.GetOriginURL(ctx))
	project.Spec = config
	return project, nil
}

func newProject(repo *git.Repo, prefix, originURL string) *Project {
	return &Project{
		Repo:          repo,
		Prefix:        prefix,
		Origin:        origin.StripCredentials(originURL),
		OriginSecrets: origin.ListSecrets(originURL),
		Ledger:        ledger.NewStore(repo),
		Log:           io.Discard,
		getForge:      func() (Forge, error) { return nil, errNoToken },
	}
}

// Close stops the git processes that read the project's trees.
func (p *Project) Close() error {
	var errs []error
	for _, tree := range p.openTrees {
		errs = append(errs, tree.Close())
	}
	return errors.Join(errs...)
}

// Logf writes one line of progress. It is safe for concurrent use.
func (p *Project) Logf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.Log, "sluice: "+format+"\n", args...)
}

// GetRepositoryPath converts a path from sluice.yml to one relative to the top of the checkout.
func (p *Project) GetRepositoryPath(name string) string { return path.Join(p.Prefix, name) }

// GetDiskPath converts a path relative to the top of the checkout to an absolute one.
func (p *Project) GetDiskPath(name string) string {
	return filepath.Join(p.Repo.Dir, filepath.FromSlash(name))
}

// GetDirectory returns the absolute directory of sluice.yml. Saved plans and recovery files identify a project by it.
func (p *Project) GetDirectory() string { return p.GetDiskPath(p.Prefix) }

// GetIdentity returns a name of the repository that is the same over SSH and HTTPS: HOST/PATH, or Origin itself if
// that is not a forge's address.
func (p *Project) GetIdentity() string {
	remote, err := origin.Parse(p.Origin)
	if err != nil {
		return p.Origin
	}
	host, _, _ := strings.Cut(remote.Host, ":")
	return strings.ToLower(host + "/" + remote.Repository)
}

// GetGatedOp returns the Op with the given name. It returns a usage error if that Op applies nothing, and so has no
// gate.
func (p *Project) GetGatedOp(name string) (spec.Op, error) {
	op, err := p.Spec.GetOp(name)
	if err == nil && !op.IsGated() {
		err = usage.Errorf("the Op %s applies nothing, and so has no gate; "+
			"name an Op that has one, such as an Op of kind apply", name)
	}
	return op, err
}

// LoadLedger reads the ledger from origin. If the checkout has no origin, it returns an empty ledger.
func (p *Project) LoadLedger(ctx context.Context) (*ledger.Ledger, error) {
	if p.Origin == "" {
		return ledger.New(), nil
	}
	return p.Ledger.Load(ctx)
}
