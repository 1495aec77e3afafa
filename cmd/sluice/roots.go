package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops/result"
)

func (a *app) newRootsCommand() *cobra.Command {
	var affectedOnly, showReasons bool
	var baseRef string
	command := &cobra.Command{
		Use:     "roots",
		Short:   "List all roots in dependency order, or the roots that a change affects",
		Example: joinExamples("sluice roots", "sluice roots --affected --base origin/main --why"),
		Args:    cobra.NoArgs,
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
			if affectedOnly && baseRef == "" {
				baseRef = session.GetDefaultBase(ctx)
			}
			roots, err := session.ListRoots(ctx, baseRef)
			if err != nil {
				return err
			}
			view.PrintRootWarnings(a.stderr, roots, showReasons)
			return printResult(a, roots, func(output io.Writer, roots *result.RootList) {
				view.PrintRoots(output, roots, showReasons)
			})
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&affectedOnly, "affected", false, "list only the roots that the changes since --base may affect")
	flags.StringVar(&baseRef, "base", "",
		"the `ref` to compare with; implies --affected (default: origin's default branch)")
	flags.BoolVar(&showReasons, "why", false, "also print each root's wave, its dependencies and why it is listed")
	return a.addJSONFlag(command)
}

func (a *app) newStatusCommand() *cobra.Command {
	return a.addJSONFlag(&cobra.Command{
		Use:     "status",
		Short:   "Show whether each root is up to date, out of date, waiting for approval or failed",
		Example: joinExamples("git pull && sluice status"),
		Args:    cobra.NoArgs,
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
			report, err := session.GetStatus(ctx)
			if err != nil {
				return err
			}
			return printResult(a, report, view.PrintStatus)
		}),
	})
}

func (a *app) newBaselineCommand() *cobra.Command {
	var rootPatterns []string
	var reason string
	command := &cobra.Command{
		Use:     "baseline OP",
		Short:   "Record this commit as applied, for the roots that have no ledger record yet",
		Example: joinExamples(`sluice baseline apply --reason "applied by our earlier pipeline"`),
		Args:    cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			recorded, err := session.RecordBaseline(ctx, args[0], rootPatterns, reason)
			if err != nil {
				return err
			}
			return printResult(a, recorded, view.PrintBaseline)
		}),
	}
	command.Flags().StringArrayVar(&rootPatterns, "root", nil,
		"record only the roots that match this `name` or glob; may be repeated")
	addReasonFlag(command, &reason)
	return a.addJSONFlag(command)
}

func (a *app) newAbandonCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:     "abandon ROOT",
		Short:   "Stop tracking a removed root, without destroying its resources",
		Example: joinExamples(`sluice abandon live/old --reason "moved to another repository"`),
		Args:    cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			recorded, err := session.Abandon(ctx, args[0], reason)
			if err != nil {
				return err
			}
			return printResult(a, recorded, view.PrintAbandonedRoots)
		}),
	}
	addReasonFlag(command, &reason)
	return a.addJSONFlag(command)
}
