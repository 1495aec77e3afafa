package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
)

// TakeSnapshot records the IDs of the deployed resources of project on the ledger branch, and returns a summary. If
// workspace is set, it reads only the roots in that workspace, and the other roots keep their previous records.
// namespace is the default for Kubernetes resources that set none.
func TakeSnapshot(
	ctx context.Context, project *checkout.Project, workspace, namespace string,
) (*result.Snapshot, error) {
	head, err := project.Repo.ResolveRevision(ctx, "HEAD")
	if err != nil || project.Origin == "" {
		return nil, usage.Errorf("cannot take a snapshot: the checkout has no commit or no remote named origin; " +
			"make a commit, or add origin with git remote add")
	}
	masks, err := runner.NewMasks(project)
	if err != nil {
		return nil, err
	}
	options := Options{Live: true, Workspace: workspace, Namespace: namespace}
	builder := builder{project: project, options: options, masks: masks}
	liveGraph, deployedRoots, err := builder.buildLiveGraph(ctx)
	if err != nil {
		return nil, err
	}
	builder.finalizeGraph(liveGraph)

	snapshot := deployed.NewSnapshot(liveGraph, deployedRoots, head, time.Now().UTC().Truncate(time.Second))
	summary := summarizeSnapshot(snapshot)
	if len(summary.Unread) == summary.Roots {
		return nil, errors.New("no root could be read, so nothing is recorded; check the credentials")
	}
	summary.Commit, err = project.Ledger.WriteAttachment(ctx, deployed.SnapshotFile, "snapshot",
		func(previous []byte) ([]byte, error) { return updateSnapshotFile(previous, snapshot, workspace) })
	return summary, err
}

func summarizeSnapshot(snapshot deployed.Snapshot) *result.Snapshot {
	summary := &result.Snapshot{Version: result.Version, Roots: len(snapshot), Unread: []string{}}
	for _, record := range snapshot {
		summary.Resources += len(record.Resources)
		if record.Unread {
			summary.Unread = append(summary.Unread, record.Root)
		}
	}
	return summary
}

// updateSnapshotFile returns the content that replaces previousContent. If snapshot covers only workspace, the result
// also has the previous records of the other workspaces' roots.
func updateSnapshotFile(previousContent []byte, snapshot deployed.Snapshot, workspace string) ([]byte, error) {
	if workspace == "" {
		return snapshot.Encode(), nil
	}
	previous, err := deployed.ParseSnapshot(previousContent)
	if err != nil {
		return nil, err
	}
	isReplaced := map[string]bool{}
	for _, record := range snapshot {
		isReplaced[record.Root] = true
	}
	retained := slices.DeleteFunc(previous, func(record deployed.RootRecord) bool {
		return isReplaced[record.Root] || record.Workspace == workspace
	})
	return append(retained, snapshot...).Encode(), nil
}

// buildSnapshotGraph returns the graph of the snapshot that [Options.At] selects.
func (b builder) buildSnapshotGraph(ctx context.Context) (*graph.Graph, error) {
	commit, content, err := b.project.Ledger.ReadAttachment(ctx, b.options.At, deployed.SnapshotFile)
	if err != nil {
		return nil, fmt.Errorf("--at: %w", err)
	}
	if content == nil {
		return nil, fmt.Errorf(`--at %s: the branch %s has no snapshot there; take one with "sluice snapshot"`,
			b.options.At, ledger.Branch)
	}
	snapshot, err := deployed.ParseSnapshot(content)
	if err != nil {
		return nil, err
	}
	getWorkspace := func(record deployed.RootRecord) string { return record.Workspace }
	snapshot, err = selectWorkspace(snapshot, b.options.Workspace, getWorkspace)
	if err != nil {
		return nil, usage.Errorf(`--env: the snapshot has no root in the workspace %q; `+
			`take one with "sluice snapshot --env %[1]s"`, b.options.Workspace)
	}
	snapshotGraph := snapshot.BuildGraph()
	snapshotGraph.Meta.Snapshot = commit
	return snapshotGraph, nil
}
