package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/internal/graph/draw"
	"github.com/sluice-ci/sluice/ops"
)

func (a *app) newGraphCommand() *cobra.Command {
	var flags graphFlags
	runInProject := a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
		if flags.format == "" {
			return a.printDependencyOrder(ctx, session, flags)
		}
		graph, err := session.BuildGraph(ctx, flags.GraphOptions)
		if err != nil {
			return err
		}
		return a.printGraph(ctx, graph, flags)
	})
	command := &cobra.Command{
		Use:   "graph [DIRECTORY]",
		Short: "Draw Ops, roots, resources and pipelines as one graph",
		Long: "With no flags, print the dependencies between Ops. --stacks prints the order of the roots.\n" +
			"--format draws every resource, Op and CI job, with no init, credentials or network.",
		Example: joinExamples(
			"sluice graph --stacks",
			"sluice graph --format html > graph.html",
			"sluice graph --format mermaid --lens blast:live/network/aws_vpc.main --down",
			"sluice graph --format svg --live --overlay --env prod > prod.svg"),
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := flags.validate(command); err != nil {
				return ops.UsageError{Err: err}
			}
			if err := flags.completeOptions(a.stdin); err != nil {
				return ops.UsageError{Err: err}
			}
			if len(args) > 0 {
				a.dir = resolvePath(a.dir, args[0])
			}
			return runInProject(command, nil)
		},
	}
	flags.addFlags(command)
	return a.addJSONFlag(command)
}

// printDependencyOrder prints the order of the Ops or, with --stacks, of the roots. It fails if the roots have a cycle.
func (a *app) printDependencyOrder(ctx context.Context, session session, flags graphFlags) error {
	if !flags.Components {
		return printResult(a, session.SortOps(), view.PrintOpOrder)
	}
	order, err := session.SortRoots(ctx, flags.GraphOptions)
	if err != nil {
		return err
	}
	return printResultWithExitCode(a, order, view.PrintRootOrder, len(order.Cycles) > 0)
}

// printGraph writes graph to stdout in the format that flags select.
func (a *app) printGraph(ctx context.Context, graph *ops.Graph, flags graphFlags) error {
	switch {
	case flags.format == formatIR:
		return a.printJSON(graph)
	case flags.format == formatLayout && flags.layoutEngine == engineGraphviz:
		layout, err := draw.ComputeGraphvizLayout(ctx, graph, flags.nodeSizes)
		if err != nil {
			return err
		}
		return a.printJSON(layout)
	case flags.format == formatLayout:
		return a.printJSON(draw.ComputeLayout(graph, flags.nodeSizes))
	}
	drawing, err := a.renderDrawing(graph, flags.format)
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(drawing)
	return err
}

// renderDrawing renders graph as Mermaid, DOT, SVG or HTML, according to format. It prints a warning if a Mermaid chart
// exceeds Mermaid's default size limits.
func (a *app) renderDrawing(graph *ops.Graph, format graphFormat) ([]byte, error) {
	switch format {
	case formatMermaid:
		drawing, isWithinLimits := draw.RenderMermaid(graph)
		if !isWithinLimits {
			fmt.Fprintln(a.stderr, "sluice: this chart exceeds Mermaid's default size limits and may not render; "+
				"reduce it with --lens or --detail, or use --format html")
		}
		return drawing, nil
	case formatDOT:
		return draw.RenderDOT(graph), nil
	case formatSVG:
		return draw.RenderSVG(graph), nil
	default:
		return draw.RenderPage(graph)
	}
}

func (a *app) newSnapshotCommand() *cobra.Command {
	var workspace, namespace string
	command := &cobra.Command{
		Use:   "snapshot",
		Short: "Record the IDs of the deployed resources, for graph --at",
		Example: joinExamples(
			"sluice snapshot --env prod",
			"sluice graph --format html --at latest --env prod > prod.html"),
		Args: cobra.NoArgs,
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
			snapshot, err := session.TakeSnapshot(ctx, workspace, namespace)
			if err != nil {
				return err
			}
			return printResultWithExitCode(a, snapshot, view.PrintSnapshot, len(snapshot.Unread) > 0)
		}),
	}
	command.Flags().StringVar(&workspace, "env", "", envFlagUsage)
	command.Flags().StringVar(&namespace, "namespace", "", namespaceFlagUsage)
	return a.addJSONFlag(command)
}
