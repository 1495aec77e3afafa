// Package engine runs OpenTofu, Terraform or choudoufu (the "engine"), directly or through Terragrunt.
//
// A plan is identical to the one that the engine would make without Sluice. Variable values and saved plans stay in
// owner-only files that [Engine.Close] removes. The package prints nothing: it returns all output, for the caller to
// redact. An apply is never killed and never retried.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice-ci/sluice/internal/engine/process"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Options selects the executables to run and the directories to use.
type Options struct {
	Binary spec.Binary
	// EnginePath and TerragruntPath are the executables. TerragruntPath is needed only for Terragrunt units.
	EnginePath, TerragruntPath string
	// RunDir holds secret files until [Engine.Close].
	RunDir string
	// CacheDir holds provider packages between runs. It has no secrets, and its content is verified before each use.
	CacheDir string
	// ResumeDir holds choudoufu's record of a failed apply for the next run. That record may contain secrets.
	ResumeDir string
	// DisableProviderProxy turns off the provider relay (see package provider), shared module downloads and garbage
	// collector tuning.
	DisableProviderProxy bool
	// HeldFiles stay open until every engine has exited, even if Sluice is killed.
	HeldFiles []*os.File
	// OnNotice, unless nil, is called once with each distinct message about how the engine is run.
	OnNotice func(string)
}

// Target describes one root to initialise.
type Target struct {
	Name string
	// Dir is an absolute path. The engine writes to it, so no other target may use it at the same time.
	Dir string
	// Workspace is empty for the default workspace.
	Workspace string
	// Terragrunt is set if the root is a Terragrunt unit.
	Terragrunt bool
	// VarFiles are absolute or relative to Dir.
	VarFiles      []string
	BackendConfig map[string]string
	// Vars are the root's literal values from sluice.yml. They override VarFiles.
	Vars map[string]json.RawMessage
	// RepositoryDirs are the top directories of the checkout and of its private mirror. A local module outside them
	// is hashed into [Root.ModulesDigest]. If the list is empty, every local module counts as inside the repository.
	RepositoryDirs []string
	// SourceInInputs is set if a unit has no source, or if all files of its source are among the root's input files.
	SourceInInputs bool
	// LockFileIgnored is set if the root's lock file is not among its input files. Sluice then treats every provider as
	// unpinned.
	LockFileIgnored bool
	// Upgrade and Reconfigure pass the flags -upgrade and -reconfigure to init.
	Upgrade, Reconfigure bool
	// HasPrivateDependencies is set if the root is a Terragrunt unit with dependencies, and no other root uses the
	// directories of those dependencies.
	HasPrivateDependencies bool
	// ReadOnly is set if no plan of this root will be applied. A missing state is then not created.
	ReadOnly bool
	// KeepUndeclaredTagged makes [Engine.Init] fail for a live root whose policy deletes resources that are removed
	// from its configuration.
	KeepUndeclaredTagged bool
	// GetEnvironment returns the whole environment. It is called before each command, so that it can renew tokens.
	GetEnvironment func(context.Context) ([]string, error)
}

// Engine runs the commands of one run. It is safe for concurrent use.
type Engine struct {
	options Options
	version string
	// hasSetCommands is set for a choudoufu release that can make a [planSet].
	hasSetCommands bool
	// scratchDir is an owner-only directory below Options.RunDir.
	scratchDir        string
	guard             *process.Guard
	initRetryInterval time.Duration
	// sentNotices has a key for each message that was passed to Options.OnNotice.
	sentNotices sync.Map

	providerInstallations lazyMap[providerInstallation]
	moduleDownloads       lazyMap[moduleDownload]
	providers             providerStore
	// servedProviders maps each *provider.Package to its installedProvider.
	servedProviders sync.Map
	terragruntCheck terragruntCheck
	unitWrapper     unitWrapper
}

// New creates a private directory below options.RunDir, and checks that the engine runs.
func New(ctx context.Context, options Options) (*Engine, error) {
	runDir, err := filepath.Abs(options.RunDir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(runDir, 0o700); err != nil {
		return nil, err
	}
	scratchDir, err := os.MkdirTemp(runDir, "engine-")
	if err != nil {
		return nil, err
	}
	guard, err := process.NewGuard(scratchDir, options.HeldFiles...)
	if err != nil {
		return nil, errors.Join(err, os.Remove(scratchDir))
	}
	engine := &Engine{
		options: options, scratchDir: scratchDir, guard: guard, initRetryInterval: defaultInitRetryInterval,
	}
	if err := engine.detectVersion(ctx); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return engine, nil
}

// Version returns the engine's version, such as 1.11.5.
func (e *Engine) Version() string { return e.version }

// Close removes saved plans and all other private files. Call it after every command has returned.
func (e *Engine) Close() error {
	e.guard.Close()
	return os.RemoveAll(e.scratchDir)
}

// sendNotice passes message to Options.OnNotice, unless it has done so before.
func (e *Engine) sendNotice(message string) {
	if _, wasSent := e.sentNotices.LoadOrStore(message, true); !wasSent && e.options.OnNotice != nil {
		e.options.OnNotice(message)
	}
}

// lazyMap is a concurrent map that creates a zero value for each key on first use.
type lazyMap[T any] struct{ values sync.Map }

func (m *lazyMap[T]) getOrCreate(key string) *T {
	value, _ := m.values.LoadOrStore(key, new(T))
	return value.(*T)
}
