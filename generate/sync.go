package generate

import (
	"context"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
)

// Report lists the changes that [Init] or [Sync] made to a checkout, or that [Check] found to be necessary.
type Report struct {
	// Version is the version of the JSON format.
	Version  int        `json:"version"`
	Forge    forge.Kind `json:"forge"`
	Changes  []Change   `json:"changes"`
	Warnings []string   `json:"warnings,omitempty"`
	// Steps lists the remaining manual setup steps.
	Steps []string `json:"steps,omitempty"`
}

// Sync writes the workflows of the sluice.yml in dir or its closest parent. If forgeKind is empty, the forge comes from
// sluice.yml or the URL of origin.
func Sync(ctx context.Context, dir string, forgeKind forge.Kind) (*Report, error) {
	return syncDirectory(ctx, dir, forgeKind, (*Output).Write)
}

// Check is like [Sync], but only reports the changes.
func Check(ctx context.Context, dir string, forgeKind forge.Kind) (*Report, error) {
	return syncDirectory(ctx, dir, forgeKind, (*Output).Compare)
}

// syncFunc is [Output.Write] or [Output.Compare].
type syncFunc func(output *Output, repositoryDir string) ([]Change, error)

// syncDirectory implements [Sync] and [Check]. It opens the project in dir, lints its sluice.yml, and passes the
// generated workflows to syncFiles.
func syncDirectory(ctx context.Context, dir string, forgeKind forge.Kind, syncFiles syncFunc) (*Report, error) {
	project, err := checkout.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	options, err := detectOptions(ctx, project, forgeKind)
	if err != nil {
		return nil, err
	}
	lintWarnings, err := lintPipeline(ctx, project)
	if err != nil {
		return nil, err
	}
	report, err := syncProject(project, options, syncFiles)
	if err != nil {
		return nil, err
	}
	report.Warnings = append(report.Warnings, lintWarnings...)
	return report, nil
}

// detectOptions returns the options for project. It fails only if forgeKind is empty and the forge cannot be detected.
func detectOptions(ctx context.Context, project *checkout.Project, forgeKind forge.Kind) (Options, error) {
	forgeKind, err := project.DetectForge(forgeKind)
	if err != nil {
		return Options{}, err
	}
	return Options{Forge: forgeKind, Dir: project.Prefix, DefaultBranch: project.GuessDefaultBranch(ctx)}, nil
}

// syncProject generates the workflows of project, passes them to syncFiles, and returns a report of the changes.
func syncProject(project *checkout.Project, options Options, syncFiles syncFunc) (*Report, error) {
	output, err := Generate(project.Spec, options)
	if err != nil {
		return nil, err
	}
	changes, err := syncFiles(output, project.Repo.Dir)
	if err != nil {
		return nil, err
	}
	return &Report{
		Version:  1,
		Forge:    options.Forge,
		Changes:  append([]Change{}, changes...), // Not nil, so that JSON has [] instead of null.
		Warnings: output.Warnings,
		Steps:    output.Steps,
	}, nil
}
