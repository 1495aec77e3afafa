package query

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/declared"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
)

// buildLiveGraph reads the deployed resources of the selected roots, and returns their graph and the resources of each
// root. It adds the secrets in the roots' states to b.masks.
func (b builder) buildLiveGraph(ctx context.Context) (_ *graph.Graph, _ []deployed.Root, err error) {
	source, err := b.loadSource(ctx, roots.Inspect)
	if err != nil {
		return nil, nil, err
	}
	if len(source.selectedRoots) == 0 {
		return nil, nil, checkout.NewNoRootsError(nil)
	}
	session, err := runner.NewSession(ctx, b.project, runner.Options{Purpose: runner.ForReading})
	if err != nil {
		return nil, nil, err
	}
	defer session.Close(&err)
	session.Masks = b.masks
	session.WorkTree.Snapshot = checkout.Snapshot{Set: source.Set, Tree: source.Files.Tree, Spec: b.project.Spec}
	if err := session.StartEngine(ctx); err != nil {
		return nil, nil, err
	}

	deployedRoots := readDeployedRoots(ctx, session, source.selectedRoots)
	liveGraph := deployed.BuildGraph(deployedRoots, graph.Redactor{Mask: b.masks.Redact})
	liveGraph.StackEdges = declared.BuildRootGraph(source.Inspection, source.selectedRoots).Edges
	return liveGraph, deployedRoots, ctx.Err()
}

// readDeployedRoots reads the deployed resources of sortedRoots in parallel, and returns one result for each root.
// sortedRoots must be in dependency order. A root that cannot be read has a ReadError.
func readDeployedRoots(ctx context.Context, session *runner.Session, sortedRoots []*roots.Root) []deployed.Root {
	var tasks []*runner.Task
	for _, root := range sortedRoots {
		tasks = append(tasks, session.WorkTree.GetTask(root))
	}
	var mu sync.Mutex
	resourcesByRoot := map[string][]deployed.Resource{}
	session.RunTasks(ctx, "reading", tasks, func(ctx context.Context, task *runner.Task) {
		resources, err := readResources(ctx, session, task)
		if err != nil {
			task.Fail(err)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		resourcesByRoot[task.Root.Name] = resources
	})

	secretsUnknown := findRootsWithUnknownSecrets(session.WorkTree.Snapshot.Set, sortedRoots, resourcesByRoot)
	deployedRoots := make([]deployed.Root, len(tasks))
	for i, task := range tasks {
		name := task.Root.Name
		deployedRoots[i] = deployed.Root{
			Name: name, Workspace: task.Root.Workspace,
			Resources: resourcesByRoot[name], SecretsUnknown: secretsUnknown[name],
		}
		if task.HasFailed() {
			deployedRoots[i].ReadError = task.DescribeFailure()
		}
	}
	return deployedRoots
}

// findRootsWithUnknownSecrets returns the set of the names of the roots whose values may contain unidentified secrets.
// Those are the roots that depend, directly or transitively, on a state that was not read. resourcesByRoot has an entry
// for each root that was read, and sortedRoots must be in dependency order.
//
// The upstream state is needed to identify secrets, because terraform_remote_state drops an output's sensitive flag.
func findRootsWithUnknownSecrets(
	rootSet *roots.Set, sortedRoots []*roots.Root, resourcesByRoot map[string][]deployed.Resource,
) map[string]bool {
	secretsUnknown := map[string]bool{}
	for _, read := range rootSet.UnresolvedReads {
		secretsUnknown[read.Root] = true
	}
	for _, root := range sortedRoots {
		for _, dependency := range root.DependsOn {
			_, wasRead := resourcesByRoot[dependency]
			// Treat a choudoufu (live) dependency as unread, because it has no state from which to collect secrets.
			if !wasRead || secretsUnknown[dependency] || rootSet.GetRoot(dependency).IsLive {
				secretsUnknown[root.Name] = true
			}
		}
	}
	return secretsUnknown
}

// readResources initializes the root of task, returns its deployed resources, and masks the secrets in its state.
func readResources(ctx context.Context, session *runner.Session, task *runner.Task) ([]deployed.Resource, error) {
	engineRoot, err := task.Init(ctx)
	if err != nil {
		return nil, err
	}
	if engineRoot.IsLive() {
		return listTaggedResources(ctx, engineRoot)
	}
	stateJSON, err := engineRoot.ShowState(ctx)
	if err != nil {
		return nil, err
	}
	secrets, err := changeset.ListStateSecrets(stateJSON)
	if err != nil {
		return nil, err
	}
	session.Masks.Add(secrets...)
	return deployed.ParseStateResources(stateJSON)
}

// listTaggedResources returns the resources that have the ownership tags of a choudoufu root. They have no values
// except their IDs.
func listTaggedResources(ctx context.Context, engineRoot *engine.Root) ([]deployed.Resource, error) {
	listing, err := engineRoot.ListLiveResources(ctx, false)
	if err != nil {
		return nil, err
	}
	var resources []deployed.Resource
	for _, item := range listing.Items {
		// Give a resource without an address tag a placeholder address that no block can declare, because the resource
		// still belongs to the root.
		address := cmp.Or(item.Address, fmt.Sprintf("%s.(no address)[%q]", item.Type, item.ID))
		resources = append(resources, deployed.Resource{
			Address: address, Type: item.Type, Values: graph.Attrs{"id": item.GetPhysicalID(), "arn": item.ID},
		})
	}
	for _, gap := range listing.Gaps {
		resources = append(resources, deployed.Resource{
			Address: gap.Address, Type: gap.Type,
			ReadError: "the resource has no tags, so choudoufu live-ls cannot find it",
		})
	}
	return resources, nil
}
