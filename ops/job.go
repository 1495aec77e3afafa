package ops

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Install downloads, where necessary, the engine and every program that the "tools" key of sluice.yml lists, and
// returns their paths.
func (p *Project) Install(ctx context.Context) ([]string, error) {
	enginePath, err := runner.InstallEngine(ctx, p.project)
	paths, errs := []string{enginePath}, []error{err}
	for _, tool := range slices.Sorted(maps.Keys(p.Spec().Tools)) {
		toolPath, err := runner.InstallTool(ctx, p.project, tool)
		paths, errs = append(paths, toolPath), append(errs, err)
	}
	return paths, errors.Join(errs...)
}

// WriteCredentials writes the OIDC token files for the cloud identities of the Op called name. It returns the
// environment variables through which the job's later steps find those files.
func (p *Project) WriteCredentials(ctx context.Context, name string) ([]string, error) {
	auth, dir, err := p.createAuthDir(name)
	if err != nil {
		return nil, err
	}
	return p.project.Job.CreateCredentials(ctx, auth, dir)
}

// RecordSignIn records that the cloud providers' own CI actions have just signed in with the cloud identities of the Op
// called name, and returns the variables to export. A later run replaces those credentials with renewable ones, but
// keeps any credentials that a later step set.
func (p *Project) RecordSignIn(_ context.Context, name string) ([]string, error) {
	auth, dir, err := p.createAuthDir(name)
	if err != nil {
		return nil, err
	}
	variable, err := oidc.RecordActionSignIn(auth, dir, os.Getenv)
	if err != nil {
		return nil, err
	}
	return []string{variable}, nil
}

// createAuthDir returns the auth of the Op opName, and a new directory that the CI runner deletes after the job.
func (p *Project) createAuthDir(opName string) (auth spec.Auth, dir string, err error) {
	op, err := p.Spec().GetOp(opName)
	if err != nil {
		return auth, "", err
	}
	dir, err = os.MkdirTemp(os.Getenv("RUNNER_TEMP"), "sluice-auth-")
	return op.Auth, dir, err
}
