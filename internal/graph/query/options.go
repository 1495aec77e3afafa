package query

import (
	"encoding/json"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
	"github.com/sluice-ci/sluice/internal/usage"
)

// Options select the data that a graph is built from, and the view of it. They correspond to the flags of
// "sluice graph".
type Options struct {
	// Components builds one node for each root, instead of one for each resource.
	Components bool
	// Projection, with Components, adds the jobs that this forge would run.
	Projection forge.Kind

	// Workspace, if set, omits the roots that are in another workspace.
	Workspace string
	// Params holds values for the roots' variables, as JSON. They override values from any other source.
	Params map[string]json.RawMessage
	// Namespace is the default for Kubernetes resources that set no namespace.
	Namespace string

	// Live reads the deployed resources from the roots' states.
	Live bool
	// At reads the deployed resources from a snapshot. It is a commit of the ledger branch, or "latest".
	At string
	// Overlay compares the deployed resources with the declared ones.
	Overlay bool
	// Anchor selects whether an overlay keeps the declared or the deployed edges.
	Anchor deployed.Anchor

	// Traffic, if set, is sent to the estimator.
	Traffic string

	// Filter is a filter of the form KIND:TARGET.
	Filter string
	// Up and Down limit a blast radius to the target's producers or to its consumers.
	Up, Down bool
	// Detail ranges from 0 (only roots) to 3 (every attribute).
	Detail int
	// OmitAttributes omits the attributes of resources, which is faster.
	OmitAttributes bool
}

func (o Options) readsDeployed() bool { return o.Live || o.At != "" }

func (o Options) needsAttributes() bool {
	return o.Traffic != "" || !o.OmitAttributes && o.Detail >= int(graph.DetailDeclarations)
}

// validate returns a usage error for the first invalid value or combination.
func (o Options) validate() error {
	switch {
	case o.Detail < int(graph.DetailStacks) || o.Detail > int(graph.DetailAttributes):
		return usage.Errorf("--detail is out of range; it must be 0, 1, 2 or 3")
	case o.Live && o.At != "":
		return usage.Errorf("--live and --at cannot be combined; give only one of them")
	case o.Overlay && !o.readsDeployed():
		return usage.Errorf("--overlay needs --live or --at; add one of them, or remove --overlay")
	case o.Anchor != "" && !o.Overlay:
		return usage.Errorf("--overlay-anchor needs --overlay; add --overlay, or remove --overlay-anchor")
	case o.Projection != "" && !o.Components:
		return usage.Errorf("--projection needs --components --format ir; add those flags, or remove --projection")
	case o.Components && (o.readsDeployed() || o.Traffic != ""):
		return usage.Errorf("--components shows only roots, so it cannot be combined with --live, --at or --traffic; " +
			"use --detail 0 instead")
	case o.At != "" && o.Traffic != "" && !o.Overlay:
		return usage.Errorf("--traffic needs attributes, and a snapshot has none; add --overlay, or use --live")
	}
	return nil
}
