package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxSummarySize is slightly below GitHub's limit of 1 MiB for a step summary.
const maxSummarySize = 1_000_000

// runFlags holds the flag values of "sluice run" and "sluice report".
type runFlags struct {
	ops.RunOptions
	// gatedExitCode is nil without --gated-exit.
	gatedExitCode       *exitCode
	planTextFile        string
	terraformReportFile string
}

// addCommonFlags adds to command the flags that "sluice run" and "sluice report" share.
func (f *runFlags) addCommonFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Base, "base", "", "plan only the roots that the changes since this `ref` affect")
	flags.StringArrayVar(&f.Roots, "root", nil, "select only the roots that match this `name` or glob; may be repeated")
	flags.StringVar(&f.planTextFile, "text", "", "write the full redacted plans to this `file`")
	flags.StringVar(&f.terraformReportFile, "terraform-report", "", "write a GitLab Terraform report to this `file`")
}

// parseGatedExitCode sets f.gatedExitCode from value, the argument of --gated-exit.
func (f *runFlags) parseGatedExitCode(value string) error {
	code, err := strconv.ParseUint(value, 10, 8)
	f.gatedExitCode = new(exitCode(code))
	return err
}

// parseShard sets f.Shard from value, the I/N argument of --shard. It validates only the count N, because
// [ops.Project.Run] rejects an index that is out of range.
func (f *runFlags) parseShard(value string) error {
	index, count, _ := strings.Cut(value, "/")
	f.Shard.Index, _ = strconv.Atoi(index)
	f.Shard.Count, _ = strconv.Atoi(count)
	if f.Shard.Count == 0 {
		return errors.New("expected I/N, such as 2/4")
	}
	return nil
}

func (a *app) newRunCommand() *cobra.Command {
	var options runFlags
	command := &cobra.Command{
		Use:   "run OP",
		Short: "Run an Op, in a CI job or locally",
		Example: joinExamples(
			"sluice run plan --base main",
			"sluice run apply",
			"sluice run apply --root live/app   # plan and apply this root even if it is up to date"),
		Args: cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			return a.runOp(ctx, session, args[0], options)
		}),
	}
	options.addCommonFlags(command)
	flags := command.Flags()
	flags.Func("gated-exit", "exit with this `code` if the run waits for approval or a newer commit supersedes it",
		options.parseGatedExitCode)
	flags.IntVar(&options.Parallel, "parallel", 0,
		"the maximum `number` of roots to process concurrently (default: based on CPU cores and memory)")
	flags.Func("shard", "plan only shard `I/N` of the roots", options.parseShard)
	flags.StringVar(&options.Shard.Dir, "parts", "", "write the shard's redacted result to this `directory`")
	return a.addJSONFlag(command)
}

// runOp implements "sluice run". It runs the Op opName, and reports the result with reportRun.
func (a *app) runOp(ctx context.Context, session session, opName string, options runFlags) error {
	kind := session.Spec().Ops[opName].Kind
	writesPlanFiles := options.planTextFile != "" || options.terraformReportFile != ""
	if writesPlanFiles && (kind == spec.Rollout || kind == spec.Audit) {
		return ops.UsageError{Err: fmt.Errorf(
			"the Op %s is of kind %s and makes no plans; remove --text and --terraform-report", opName, kind)}
	}
	// Without --root, read the roots to destroy from SLUICE_ROOTS, because a forge's form for starting a job manually
	// can set an environment variable, but not a flag.
	if kind == spec.Destroy && len(options.Roots) == 0 {
		options.Roots = splitCommaList(os.Getenv("SLUICE_ROOTS"))
	}
	run, err := session.Run(ctx, opName, options.RunOptions)
	return a.reportRun(session.job, options, run, err)
}

// splitCommaList returns the non-empty items of a comma-separated list, without surrounding whitespace.
func splitCommaList(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			items = append(items, trimmed)
		}
	}
	return items
}

func (a *app) newReportCommand() *cobra.Command {
	var options runFlags
	var partsDir string
	command := &cobra.Command{
		Use:     "report OP --parts DIR",
		Short:   "Merge the results of an Op's shards, and publish them as one report",
		Example: joinExamples("sluice report plan --parts parts"),
		Args:    cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			run, err := session.JoinShards(ctx, args[0], partsDir, options.RunOptions)
			return a.reportRun(session.job, options, run, err)
		}),
	}
	options.addCommonFlags(command)
	command.Flags().StringVar(&partsDir, "parts", ".", "the `directory` that contains the shard results")
	return a.addJSONFlag(command)
}

// reportRun prints run, sets the job's outputs, and writes the plan files that options request. It returns runErr if
// that is not nil, and otherwise the run's exit code. A write error is only a warning, so that it cannot change the
// exit code of an apply.
func (a *app) reportRun(job *action.Job, options runFlags, run *result.Run, runErr error) error {
	if run == nil {
		return runErr
	}
	errs := []error{printResult(a, run, view.PrintRun), writeJobOutputs(job, run)}
	if options.planTextFile != "" {
		errs = append(errs, os.WriteFile(options.planTextFile, []byte(ops.FormatText(run)), 0o644))
	}
	if options.terraformReportFile != "" {
		errs = append(errs, os.WriteFile(options.terraformReportFile, ops.FormatTerraformReport(run), 0o644))
	}
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(a.stderr, "sluice: warning:", err)
	}
	if runErr != nil {
		return runErr
	}
	return getRunExitCode(run, options.gatedExitCode)
}

// writeJobOutputs sets the step outputs and the step summary for run. It does nothing outside CI.
func writeJobOutputs(job *action.Job, run *result.Run) error {
	if !job.Event.InCI() {
		return nil
	}
	var errs []error
	for name, value := range run.Outcomes {
		errs = append(errs, job.SetOutput(name, value))
	}
	request := cmp.Or(run.Gate, &result.Request{})
	errs = append(errs,
		job.SetOutput("status", string(run.Status)),
		job.SetOutput("op", run.Op),
		job.SetOutput("gated", strconv.FormatBool(run.Gate != nil)),
		job.SetOutput("gate", request.Name),
		job.SetOutput("approve", request.Approve),
		job.SetOutput("notice", strconv.FormatBool(run.NoticeDue)),
		job.AppendSummary(ops.FormatMarkdown(run, maxSummarySize)),
	)
	return errors.Join(errs...)
}
