package runner

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/internal/objectstore"
	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/spec"
)

// credentials holds a run's OIDC session, which starts on first use.
type credentials struct {
	mu      sync.Mutex
	session *oidc.Session
}

func (c *credentials) close() {
	if c.session != nil {
		// Ignore the error, because it can affect only the credentials of the job's later steps, and not this run's
		// result.
		_ = c.session.Close()
	}
}

// buildEnvironment returns the environment, including cloud credentials, for an engine or a script that runs for root.
// root is nil for a hook or a step of the Op.
func (s *Session) buildEnvironment(ctx context.Context, root *roots.Root) ([]string, error) {
	env, oidcSession, err := s.getJobEnvironment(ctx)
	switch {
	case oidcSession == nil:
		return env, err
	case root != nil && !root.Auth[s.Op.Name].IsZero():
		return oidcSession.AddIdentity(ctx, environ.RemoveCloudIdentities(env), root.Auth[s.Op.Name])
	}
	return oidcSession.AddOpIdentity(ctx, env, s.Op.Auth)
}

// OpenReportBucket opens the bucket that reports configures. It authenticates with the Op's own cloud role, never with
// a root's role or with a selected profile.
func (s *Session) OpenReportBucket(ctx context.Context, reports spec.Reports) (*objectstore.Bucket, error) {
	if !s.Op.Auth.IsZero() {
		// Create the scratch directory, which holds the OIDC tokens. It does not exist yet if the run has started no
		// program.
		if _, err := s.GetScratchDir(); err != nil {
			return nil, err
		}
	}
	env, oidcSession, err := s.getJobEnvironment(ctx)
	if err == nil && oidcSession != nil {
		env, err = oidcSession.AddIdentity(ctx, env, s.Op.Auth)
	}
	if err != nil {
		return nil, err
	}
	settings := objectstore.ParseEnviron(env).WithEndpoint(reports.Endpoint, reports.Region)
	return objectstore.Open(reports.Bucket, settings)
}

// getJobEnvironment returns the job's environment variables that may be passed to child processes, and the OIDC session
// that can add cloud credentials to those variables. It starts the OIDC session on first use. Outside CI the OIDC
// session is nil, because the user's own credentials apply.
func (s *Session) getJobEnvironment(ctx context.Context) ([]string, *oidc.Session, error) {
	project := s.Project
	env := environ.FilterForEngine(os.Environ(), s.Op.PassEnv, project.Spec.ListProjectTokenVariables()...)
	// Start no OIDC session outside CI or without a scratch directory. A run that lacks that directory has no auth
	// setting and has started no program, so it needs no tokens.
	if !project.Event.InCI() || s.scratchDir == "" {
		return env, nil, nil
	}
	s.credentials.mu.Lock()
	defer s.credentials.mu.Unlock()
	if s.credentials.session != nil {
		return env, s.credentials.session, nil
	}
	oidcSession, err := oidc.StartSession(ctx, oidc.SessionOptions{
		Files: oidc.TokenFiles{
			Source: project.Job.RequestIDToken,
			Dir:    filepath.Join(s.scratchDir, "tokens"),
			RunID:  project.Event.RunID,
		},
		Getenv:      os.Getenv,
		Mask:        s.Masks.Add,
		ReportError: func(err error) { s.Logf("cannot renew an OIDC token: %v", s.RedactError(err)) },
	})
	s.credentials.session = oidcSession
	return env, oidcSession, err
}
