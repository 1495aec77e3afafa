package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops"
)

func (a *app) newInitCommand() *cobra.Command {
	options := generate.InitOptions{Release: generate.Release{URL: jobURL, SHA256: jobSHA256}}
	command := &cobra.Command{
		Use:   "init",
		Short: "Create a sluice.yml with a plan Op and an apply Op, and generate their workflows",
		Example: joinExamples(
			"sluice init",
			"sluice init --forge forgejo --approver ana,ben",
			"sluice init --forge gitlab --source https://git.example.com/tools/sluice.git"),
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			report, err := generate.Init(command.Context(), a.dir, options)
			if err != nil {
				return ops.UsageError{Err: err}
			}
			return printResult(a, report, view.PrintGeneratedFiles)
		},
	}
	addEnumFlag(command, &options.Forge, "forge", "the forge (default: detected from origin)")
	addEnumFlag(command, &options.Binary, "binary", "the engine (default: detected from the files)")
	flags := command.Flags()
	flags.StringVar(&options.Source, "source", "", "the git `URL` from which jobs build sluice")
	flags.StringVar(&options.Ref, "ref", "", "the branch, tag or `commit` of --source to pin (default HEAD)")
	flags.StringSliceVar(&options.Approvers, "approver", nil,
		"the `logins` that may approve; required on Forgejo (default: everyone with write access)")
	return a.addJSONFlag(command)
}

func (a *app) newGenerateCommand() *cobra.Command {
	var forgeKind forge.Kind
	var checkOnly bool
	command := &cobra.Command{
		Use:   "generate",
		Short: "Generate the workflow files from sluice.yml",
		Example: joinExamples(
			"sluice generate",
			"sluice generate --check   # in CI: fail if the files are out of date"),
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if checkOnly {
				return a.checkWorkflows(command.Context(), forgeKind)
			}
			report, err := generate.Sync(command.Context(), a.dir, forgeKind)
			if err != nil {
				return ops.UsageError{Err: err}
			}
			return printResult(a, report, view.PrintGeneratedFiles)
		},
	}
	command.Flags().BoolVar(&checkOnly, "check", false, "write nothing; print a diff, and exit 1 if it is not empty")
	addEnumFlag(command, &forgeKind, "forge", "the forge (default: from sluice.yml, or detected from origin)")
	return a.addJSONFlag(command)
}

// checkWorkflows implements "sluice generate --check". It prints the diff of each workflow file that is out of date,
// and returns exitFailed if there is any.
func (a *app) checkWorkflows(ctx context.Context, forgeKind forge.Kind) error {
	report, err := generate.Check(ctx, a.dir, forgeKind)
	if err != nil {
		return ops.UsageError{Err: err}
	}
	if err := printResult(a, report, view.PrintWorkflowDiffs); err != nil || len(report.Changes) == 0 {
		return err
	}
	view.PrintStaleWorkflows(a.stderr, report)
	return exitFailed
}
