// Package runner runs engines and scripts for the roots of one run.
//
// A [Session] owns what the roots share: the engine, the cloud credentials, the secret masks and the worker pool. A
// [Task] is one root in a session, with its private working directory. Text leaves the package only after redaction,
// unless a comment says otherwise. The package never writes the ledger, and never decides whether a plan may be
// applied.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Purpose states what a session's plans are used for.
type Purpose int

// The purposes of a session.
const (
	// ForReading reads state or makes plans that are never applied, as for a graph or steps without an apply.
	ForReading Purpose = iota
	// ForPreview plans a pull request. A root may be deferred, or planned with mock outputs.
	ForPreview
	// ForWatch plans to find drift. Its plans have no digest.
	ForWatch
	// ForApply makes plans that the same run applies.
	ForApply
	// ForManualApply works on one root for a command that a person runs. Its plan is saved for a later command.
	ForManualApply
)

// canApply reports whether the session's plans may be applied.
func (p Purpose) canApply() bool { return p == ForApply || p == ForManualApply }

// Options configure a [Session].
type Options struct {
	// Op supplies the identity, the timeouts and the level of detail. It is zero for a command that runs no Op.
	Op      spec.Op
	Purpose Purpose
	Intent  engine.Intent
	// Parallel is the number of roots to work on at once. Default: derived from the cores and the memory.
	Parallel int
}

// Check evaluates a plan. It runs right after planning, so that the plan's JSON, which is large and secret, can be
// released before the gate.
type Check interface {
	Evaluate(ctx context.Context, planJSON []byte) ([]result.Finding, error)
}

// Session is one run of an Op or a command. Call [Session.Close] when it ends.
type Session struct {
	Options
	Project *checkout.Project
	// RunID is in every ledger record of the run.
	RunID string
	// Head is the checked-out commit, or "" if the repository has none.
	Head  string
	Masks *redact.Masks
	Home  home.Config
	// WorkTree is the checkout. Its Snapshot must be loaded before any task is created.
	WorkTree *SourceTree
	// Rules select the unstable attributes of digests, and the recovery keys.
	Rules gate.Rules
	// Checks run on every plan that has changes.
	Checks []Check

	// scratchDir is private, and holds tokens and policy files until the run ends.
	scratchDir  string
	credentials credentials
	engine      *engine.Engine
	directories *workdir.Pool
	// needsTerragrunt means that a source tree other than WorkTree has Terragrunt units.
	needsTerragrunt bool
	// hasWithheldScriptOutput means that a script's output may have held secrets that the masks lack.
	hasWithheldScriptOutput bool
	specCheck               specCheck
	// stateReads is the cache of [readOnce].
	stateReads sync.Map

	// mu guards cleanups, and the tasks of every source tree.
	mu       sync.Mutex
	cleanups []func()
	notes    []string
}

// NewSession returns a session for one run in project, with a new run ID and the initial secret masks. It does not
// start the engine or load the work tree.
func NewSession(ctx context.Context, project *checkout.Project, options Options) (*Session, error) {
	masks, err := NewMasks(project)
	if err != nil {
		return nil, err
	}
	homeConfig, err := home.Load()
	if err != nil {
		return nil, usage.Error{Err: err}
	}
	s := &Session{Options: options, Project: project, RunID: ledger.NewID(), Masks: masks, Home: homeConfig}
	// Ignore the error, because a plan can be saved and applied in a repository without commits.
	s.Head, _ = project.Repo.ResolveRevision(ctx, "HEAD")
	s.WorkTree = s.newSourceTree(project.Repo.Dir)
	return s, nil
}

// NewMasks returns the masks for the secrets that are known before any engine runs.
func NewMasks(project *checkout.Project) (*redact.Masks, error) {
	config := project.Spec
	masks, err := redact.New(config.Mask.Patterns)
	if err != nil {
		return nil, err
	}
	masks.Add(environ.ListSecrets(os.Environ())...)
	masks.Add(project.OriginSecrets...)
	variableNames := slices.Concat(config.Mask.Variables, config.ListProjectTokenVariables())
	for _, op := range config.Ops {
		for name, variable := range op.Variables {
			if variable.Secret != "" {
				variableNames = append(variableNames, name)
			}
		}
	}
	for _, name := range variableNames {
		masks.Add(os.Getenv(name))
	}
	return masks, nil
}

// Close stops the session's processes, removes its files and calls the registered cleanups. It joins its own errors
// with *runErr, and stores the redacted result in *runErr.
func (s *Session) Close(runErr *error) {
	errs := []error{*runErr}
	s.credentials.close()
	if s.engine != nil {
		errs = append(errs, s.engine.Close())
	}
	if s.scratchDir != "" {
		errs = append(errs, os.RemoveAll(s.scratchDir))
	}
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	*runErr = s.RedactError(errors.Join(errs...))
}

// AddCleanup registers a function for [Session.Close] to call.
func (s *Session) AddCleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// Logf writes one line of progress. The caller redacts the arguments.
func (s *Session) Logf(format string, args ...any) { s.Project.Logf(format, args...) }

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

// RedactError returns err with the known secrets masked in its text, or nil for nil.
func (s *Session) RedactError(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{text: s.Masks.Redact(err.Error()), cause: err}
}

// GetScratchDir returns a private directory that is removed when the session closes.
func (s *Session) GetScratchDir() (dir string, err error) {
	if s.scratchDir != "" {
		return s.scratchDir, nil
	}
	if err := os.MkdirAll(s.Home.RunsDir, 0o700); err != nil {
		return "", explainHomeError(err)
	}
	s.scratchDir, err = os.MkdirTemp(s.Home.RunsDir, savedplan.ScratchPrefix)
	return s.scratchDir, err
}

func explainHomeError(err error) error {
	return fmt.Errorf("%w; set SLUICE_HOME to a directory that can be written", err)
}

// GetRunStore returns this machine's store of saved plans and run locks.
func (s *Session) GetRunStore() savedplan.Store { return savedplan.Store{Dir: s.Home.RunsDir} }

// AcquireRunLock lets other processes on this machine see that the run is active, until the session closes.
func (s *Session) AcquireRunLock() error {
	release, err := s.GetRunStore().AcquireRunLock(s.RunID)
	if err != nil {
		return explainHomeError(err)
	}
	s.AddCleanup(release)
	return nil
}
