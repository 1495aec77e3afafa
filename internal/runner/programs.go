package runner

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/engine/install"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// StartEngine installs and configures the engine. Later calls do nothing. A run with nothing to plan never calls it.
func (s *Session) StartEngine(ctx context.Context) error {
	if s.engine != nil {
		return nil
	}
	scratchDir, err := s.GetScratchDir()
	if err != nil {
		return err
	}
	// Start the OIDC session before any working directory is copied from the checkout, because the session rewrites
	// Google's credentials file in the checkout.
	if _, _, err := s.getJobEnvironment(ctx); err != nil {
		return err
	}
	if err := s.openDirectoryPool(); err != nil {
		return err
	}
	config := s.Project.Spec
	options := engine.Options{
		Binary:               config.GetBinary(),
		RunDir:               filepath.Join(scratchDir, "engine"),
		CacheDir:             s.Home.CacheDir,
		ResumeDir:            filepath.Join(s.Home.RunsDir, "resume"),
		HeldFiles:            []*os.File{s.directories.LockFile()},
		DisableProviderProxy: os.Getenv("SLUICE_PLAIN") != "",
		OnNotice:             func(message string) { s.Logf("%s", message) },
	}
	if options.EnginePath, err = InstallEngine(ctx, s.Project); err != nil {
		return err
	}
	if s.needsTerragrunt || s.WorkTree.hasTerragruntUnits() {
		if options.TerragruntPath, err = InstallTool(ctx, s.Project, spec.Terragrunt); err != nil {
			return err
		}
	}
	s.engine, err = engine.New(ctx, options)
	return err
}

// GetEngineVersion returns the version of the engine, which must be started.
func (s *Session) GetEngineVersion() string { return s.engine.Version() }

// InstallEngine returns the path of the project's engine, which it downloads if necessary.
func InstallEngine(ctx context.Context, project *checkout.Project) (string, error) {
	return installProgram(ctx, project, string(project.Spec.GetBinary()), project.Spec.Version)
}

// InstallTool returns the path of tool, which it downloads if necessary.
func InstallTool(ctx context.Context, project *checkout.Project, tool spec.Tool) (string, error) {
	return installProgram(ctx, project, string(tool), project.Spec.Tools[tool])
}

// installProgram returns the path of the program name at version, which it downloads if necessary. version is "" if any
// version is acceptable. An executable that the user's own configuration sets takes precedence, and must have that
// version.
func installProgram(ctx context.Context, project *checkout.Project, name, version string) (string, error) {
	homeConfig, err := home.Load()
	if err != nil {
		return "", err
	}
	executable := homeConfig.Executables[name]
	if executable == "" {
		options := install.Options{Dir: homeConfig.ToolsDir, Mirror: os.Getenv("SLUICE_MIRROR"), Progress: project.Log}
		return install.EnsureProgram(ctx, options, name, version)
	}
	if version != "" && install.GetProgramVersion(ctx, executable) != version {
		return "", usage.Errorf("executables.%s in your sluice/config.yml is %s, which is not version %s as %s "+
			"requires; change the path or the version", name, executable, version, spec.FileName)
	}
	return executable, nil
}

// buildScriptPath returns the value of PATH for scripts. It prepends the directory of each program whose version
// sluice.yml pins, so that scripts use the same versions as the run.
func (s *Session) buildScriptPath(ctx context.Context) (string, error) {
	config := s.Project.Spec
	versions := map[string]string{string(config.GetBinary()): config.Version}
	for tool, version := range config.Tools {
		versions[string(tool)] = version
	}
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		if versions[name] == "" {
			continue
		}
		executable, err := installProgram(ctx, s.Project, name, versions[name])
		if err != nil {
			return "", err
		}
		if dir := filepath.Dir(executable); !slices.Contains(dirs, dir) {
			dirs = slices.Insert(dirs, 0, dir)
		}
	}
	return strings.Join(dirs, string(os.PathListSeparator)), nil
}
