package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

const exampleRunID = "20270104-093000-k3v9q2xa"

// reportManualRun prints run, the result of a manual command such as "sluice plan", as JSON or with printText. It
// returns runErr or a print error if there is one, and otherwise the run's exit code. Unlike reportRun, it sets no job
// outputs.
func (a *app) reportManualRun(run *result.Run, runErr error, printText func(io.Writer, *result.Run)) error {
	if run == nil {
		return runErr
	}
	if err := errors.Join(printResult(a, run, printText), runErr); err != nil {
		return err
	}
	return exitCodesByStatus[run.Status]
}

func (a *app) newPlanCommand() *cobra.Command {
	var intent result.Intent
	command := &cobra.Command{
		Use:   "plan ROOT",
		Short: "Plan one root, and save the plan for a later apply",
		Example: joinExamples(
			"sluice plan live/app",
			"sluice plan live/app --replace aws_instance.web",
			"sluice plan live/app --destroy"),
		Args: cobra.ExactArgs(1),
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, args []string) error {
			run, err := session.Plan(ctx, args[0], intent)
			return a.reportManualRun(run, err, view.PrintPlan)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&intent.Destroy, "destroy", false, "plan to destroy all resources that the root manages")
	flags.StringArrayVar(&intent.Replace, "replace", nil, "replace the resource at this `address`; may be repeated")
	flags.StringArrayVar(&intent.Target, "target", nil,
		"plan only this `address` and its dependencies; may be repeated")
	return a.addJSONFlag(command)
}

func (a *app) newApplyCommand() *cobra.Command {
	return a.configureApplyCommand(ops.ApplyOptions{}, &cobra.Command{
		Use:   "apply --plan RUN_ID",
		Short: "Apply a saved plan once, if none of its inputs has changed",
		Example: joinExamples(
			"sluice apply --plan "+exampleRunID,
			"sluice apply --plan "+exampleRunID+` --break-glass "the site is down, and no approver is available"`),
	})
}

func (a *app) newDestroyCommand() *cobra.Command {
	return a.configureApplyCommand(ops.ApplyOptions{Destroy: true}, &cobra.Command{
		Use:     "destroy --plan RUN_ID",
		Short:   "Apply a saved plan that was created with --destroy",
		Example: joinExamples("sluice plan live/app --destroy", "sluice destroy --plan "+exampleRunID),
	})
}

// configureApplyCommand sets the arguments, flags and RunE function of apply or destroy, and returns command.
func (a *app) configureApplyCommand(options ops.ApplyOptions, command *cobra.Command) *cobra.Command {
	var runID string
	command.Args = cobra.NoArgs
	command.RunE = a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
		run, err := session.Apply(ctx, runID, options)
		return a.reportManualRun(run, err, view.PrintRun)
	})
	addRunIDFlag(command, &runID, "plan")
	command.Flags().StringVar(&options.BreakGlass, "break-glass", "",
		"bypass the approval gate, and record this `reason` in the ledger")
	return a.addJSONFlag(command)
}

func (a *app) newLogsCommand() *cobra.Command {
	var runID string
	var errorsOnly, isRaw, skipsPrompt bool
	command := &cobra.Command{
		Use:     "logs --run RUN_ID",
		Short:   "Show the event log of a saved plan",
		Example: joinExamples("sluice logs --run " + exampleRunID + " --errors"),
		Args:    cobra.NoArgs,
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
			if isRaw {
				return a.printRawLog(ctx, session, runID, skipsPrompt)
			}
			log, err := session.GetLog(runID, errorsOnly)
			if err != nil {
				return err
			}
			return printResult(a, log, view.PrintSavedPlanLog)
		}),
	}
	addRunIDFlag(command, &runID, "run")
	flags := command.Flags()
	flags.BoolVar(&errorsOnly, "errors", false, "show only refusals, failures and interruptions")
	flags.BoolVar(&isRaw, "raw", false, "print the engine's unredacted output")
	flags.BoolVar(&skipsPrompt, "yes", false, "with --raw, skip the confirmation prompt")
	a.addJSONFlag(command)
	command.MarkFlagsMutuallyExclusive("raw", "errors")
	command.MarkFlagsMutuallyExclusive("raw", "json")
	return command
}

// printRawLog prints the engine's unredacted output for runID. Unless skipsPrompt is true, the user must confirm first.
func (a *app) printRawLog(ctx context.Context, session session, runID string, skipsPrompt bool) error {
	output, err := session.GetRawLog(runID)
	if err != nil {
		return err
	}
	fmt.Fprintln(a.stderr, "The engine's output is not redacted, and may show secrets.")
	if !skipsPrompt && !a.promptForConfirmation(ctx) {
		return ops.UsageError{Err: errors.New(
			"the log was not printed: --raw requires confirmation at a terminal, or --yes")}
	}
	_, err = a.stdout.Write(output)
	return err
}

func (a *app) newPruneCommand() *cobra.Command {
	// maxDays prevents an overflow of time.Duration.
	const maxDays = 100_000
	var runIDs []string
	var days uint
	command := &cobra.Command{
		Use:     "prune",
		Short:   "Delete old saved plans, except those that still require inspection",
		Example: joinExamples("sluice prune --days 7", "sluice prune --run "+exampleRunID),
		Args:    cobra.NoArgs,
		RunE: a.withOptionalSpec(func(_ context.Context, session session, _ []string) error {
			maxAge := time.Duration(min(days, maxDays)) * 24 * time.Hour
			report, err := session.Prune(maxAge, runIDs)
			if err != nil {
				return err
			}
			return printResult(a, report, view.PrintPruneReport)
		}),
	}
	command.Flags().UintVar(&days, "days", 30, "delete the saved plans that are older than this number of `days`")
	command.Flags().StringArrayVar(&runIDs, "run", nil,
		"delete only the saved plan with this run `id`, even if it requires inspection; may be repeated")
	return a.addJSONFlag(command)
}
