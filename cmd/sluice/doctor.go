package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/result"
)

func (a *app) newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the forge token, the ledger, the signing keys, the engine and the workflows",
		Example: joinExamples("sluice doctor"),
		Args:    cobra.NoArgs,
		RunE: a.withProject(func(ctx context.Context, session session, _ []string) error {
			report := session.Diagnose(ctx, func() ([]string, error) { return a.listStaleWorkflows(ctx) })
			return a.printDoctorReport(report)
		}),
	}
	command.AddCommand(a.newDoctorRunCommand())
	return a.addJSONFlag(command)
}

func (a *app) newDoctorRunCommand() *cobra.Command {
	return a.addJSONFlag(&cobra.Command{
		Use:     "run RUN_ID",
		Short:   "Check whether a saved plan can be applied, or list what to inspect after a failed apply",
		Example: joinExamples("sluice doctor run " + exampleRunID),
		Args:    cobra.ExactArgs(1),
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, args []string) error {
			report, err := session.DiagnoseSavedPlan(ctx, args[0])
			if err != nil {
				return err
			}
			return a.printDoctorReport(report)
		}),
	})
}

// listStaleWorkflows returns the paths of the files that "sluice generate" would change.
func (a *app) listStaleWorkflows(ctx context.Context) ([]string, error) {
	report, err := generate.Check(ctx, a.dir, "")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, change := range report.Changes {
		paths = append(paths, change.Path)
	}
	return paths, nil
}

// printDoctorReport prints report, and returns exitFailed if one of its checks failed.
func (a *app) printDoctorReport(report *result.DoctorReport) error {
	isFailed := func(check result.DoctorCheck) bool { return check.Status == result.CheckFailed }
	return printResultWithExitCode(a, report, view.PrintDoctorReport, slices.ContainsFunc(report.Checks, isFailed))
}
