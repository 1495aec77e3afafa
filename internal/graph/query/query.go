// Package query does the I/O of "sluice graph" and "sluice snapshot": it reads a project's source, states and
// snapshots, and builds graphs from them.
//
// Every graph that it returns is redacted. A root that cannot be read becomes an unread node, not an error. It takes no
// state lock and makes no plan. Only [TakeSnapshot] writes, and only to the ledger branch.
package query

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/behaviour"
	"github.com/sluice-ci/sluice/internal/graph/ci"
	"github.com/sluice-ci/sluice/internal/graph/declared"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// builder builds one graph of a project.
type builder struct {
	project *checkout.Project
	options Options
	// masks collects the secrets that are found while the source and the states are read.
	masks *redact.Masks
}

// SortOps returns the order in which the Ops of project can run, according to their "depends" settings.
func SortOps(project *checkout.Project) *graph.Order {
	opGraph := declared.BuildOpGraph(project.Spec, project.Prefix, func(opName string) string { return opName })
	opGraph.Normalize()
	return opGraph.ComputeOrder()
}

// SortRoots returns the order in which the roots of project can run. A dependency cycle is part of the result, and is
// not an error.
func SortRoots(ctx context.Context, project *checkout.Project, options Options) (*graph.Order, error) {
	builder := builder{project: project, options: options}
	source, err := builder.loadSource(ctx, roots.Inspect)
	if err != nil {
		return nil, err
	}
	for _, cycle := range source.ListCycles() {
		source.Problems = slices.DeleteFunc(source.Problems, func(problem spec.Problem) bool {
			return problem == cycle.Problem
		})
	}
	if err := builder.reportProblems(source.Problems); err != nil {
		return nil, err
	}
	rootGraph := declared.BuildRootGraph(source.Inspection, source.selectedRoots)
	rootGraph.Normalize()
	builder.logReadErrors(rootGraph)
	return rootGraph.ComputeOrder(), nil
}

// BuildGraph builds the graph of project as options specify, and returns it redacted, filtered and reduced to the
// requested level of detail.
func BuildGraph(ctx context.Context, project *checkout.Project, options Options) (*graph.Graph, error) {
	filter, err := graph.ParseFilter(options.Filter, options.Up, options.Down)
	if err != nil {
		return nil, usage.Error{Err: err}
	}
	masks, err := runner.NewMasks(project)
	if err := errors.Join(options.validate(), err); err != nil {
		return nil, err
	}
	builder := builder{project: project, options: options, masks: masks}
	view, err := builder.buildUnredactedGraph(ctx)
	if err != nil {
		return nil, err
	}
	builder.finalizeGraph(view)
	view.Meta.Env = options.Workspace

	if options.Traffic != "" {
		engine := os.Getenv(behaviour.EngineVariable)
		if failure := behaviour.AddPrediction(ctx, view, engine, options.Traffic); failure != nil {
			project.Logf("there is no prediction: %s; %s", failure.Reason, failure.Remedy)
		}
	}
	if err := view.ApplyFilter(filter); err != nil {
		return nil, usage.Error{Err: err}
	}
	if !options.Components {
		view.ReduceDetail(graph.Detail(options.Detail))
	}
	return view, ctx.Err()
}

// buildUnredactedGraph builds the declared graph, the deployed graph or an overlay of both, as b.options select.
func (b builder) buildUnredactedGraph(ctx context.Context) (*graph.Graph, error) {
	switch {
	case !b.options.readsDeployed():
		return b.buildDeclaredGraph(ctx)
	case !b.options.Overlay:
		return b.buildDeployedGraph(ctx)
	}
	declaredGraph, err := b.buildDeclaredGraph(ctx)
	if err != nil {
		return nil, err
	}
	deployedGraph, err := b.buildDeployedGraph(ctx)
	if err != nil {
		return nil, err
	}
	return deployed.BuildOverlay(declaredGraph, deployedGraph, b.options.Anchor), nil
}

func (b builder) buildDeployedGraph(ctx context.Context) (*graph.Graph, error) {
	if b.options.At != "" {
		return b.buildSnapshotGraph(ctx)
	}
	liveGraph, _, err := b.buildLiveGraph(ctx)
	return liveGraph, err
}

// buildDeclaredGraph builds the graph that the code in the work tree declares. If b.options.Components is set, the
// nodes are roots. Otherwise they are resources, Ops and CI jobs.
func (b builder) buildDeclaredGraph(ctx context.Context) (*graph.Graph, error) {
	source, err := b.loadSource(ctx, roots.InspectAllBlocks)
	if err != nil {
		return nil, err
	}
	if cycles := source.ListCycles(); b.options.Components && len(cycles) > 0 {
		return nil, errors.New(cycles[0].Problem.String())
	}
	if err := b.reportProblems(source.Problems); err != nil {
		return nil, err
	}
	config := b.project.Spec
	if b.options.Components {
		rootGraph := declared.BuildRootGraph(source.Inspection, source.selectedRoots)
		if b.options.Projection != "" {
			rootGraph.Pipeline = declared.BuildPipeline(
				config, b.options.Projection, b.project.GuessDefaultBranch(ctx), source.selectedRoots)
		}
		return rootGraph, nil
	}

	resourceGraph, err := declared.BuildResourceGraph(ctx, source.Inspection, source.selectedRoots, declared.Options{
		EvaluateAttributes: b.options.needsAttributes(),
		Masks:              b.masks,
		MaskVariables:      config.Mask.Variables,
	})
	if err != nil {
		return nil, err
	}
	resourceGraph.AddSubgraph(declared.BuildOpGraph(config, b.project.Prefix, graph.FormatOpID))
	resourceGraph.AddSubgraph(ci.Read(source.Files.Tree, b.project.Prefix, slices.Collect(maps.Keys(config.Ops))))
	return resourceGraph, nil
}

// finalizeGraph redacts g, fills in its Kubernetes namespaces, normalizes it, and logs its read errors. It must run
// after both the source and the states have been read, so that a secret found in either is withheld in both.
func (b builder) finalizeGraph(g *graph.Graph) {
	graph.Redactor{Mask: b.masks.Redact}.RedactGraph(g)
	g.FillNamespaces(b.options.Namespace)
	g.Normalize()
	b.logReadErrors(g)
}

// logReadErrors logs each read error of g on one line.
func (b builder) logReadErrors(g *graph.Graph) {
	for _, message := range g.ListReadErrors() {
		b.project.Logf("%s", strings.Join(strings.Fields(message), " "))
	}
}
