package preview

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/testutil/treetest"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestPredictionText(t *testing.T) {
	tests := []struct {
		name             string
		predicted        prediction
		canReviewApprove bool
		expected         string
	}{
		{name: "nothing to apply"},
		{
			name:      "ungated",
			predicted: prediction{hasUngatedRoot: true},
			expected:  "The merge applies this without waiting at a gate.",
		},
		{
			name:      "a gate outranks an ungated root",
			predicted: prediction{hasUngatedRoot: true, gateNames: []string{"prod", "dev", "prod"}},
			expected:  "After the merge, the apply waits at the gate dev, prod.",
		},
		{
			name:      "denied and ungated",
			predicted: prediction{hasUngatedRoot: true, deniedRoots: []string{"app"}},
			expected: "The policy denies app, which the merge will not apply. " +
				"The merge applies the rest without waiting at a gate.",
		},
		{
			name:             "review with a later plan",
			predicted:        prediction{gateNames: []string{"prod"}, mayGateLaterPlan: true},
			canReviewApprove: true,
			expected: "After the merge, the apply needs an approval. An approving review of this head, " +
				"given after this plan, counts as one. The review covers only the plans shown here.",
		},
	}
	for _, test := range tests {
		if actual := test.predicted.formatText(test.canReviewApprove); actual != test.expected {
			t.Errorf("%s: text = %q, expected %q", test.name, actual, test.expected)
		}
	}
}

func TestDownstreamRootIsListedOnlyIfOutputsMayChange(t *testing.T) {
	selection := roots.Selection{Roots: []roots.SelectedRoot{
		{Root: &roots.Root{Name: "network"}},
		{Root: &roots.Root{Name: "db", DependsOn: []string{"network"}}},
		{Root: &roots.Root{Name: "app", DependsOn: []string{"db"}}},
	}}
	for outputCount, expected := range []string{"network=changed", "network=changed db=deferred app=deferred"} {
		network := result.Root{Name: "network", Status: result.RootChanged, Counts: result.Counts{Outputs: outputCount}}
		var entries []string
		for _, entry := range addDownstreamRoots(selection, []result.Root{network}) {
			entries = append(entries, entry.Name+"="+string(entry.Status))
		}
		if actual := strings.Join(entries, " "); actual != expected {
			t.Errorf("%d changed outputs: roots = %q, expected %q", outputCount, actual, expected)
		}
	}
}

func TestEachRootIsInExactlyOneShard(t *testing.T) {
	for shardCount := 1; shardCount <= 5; shardCount++ {
		for rootIndex := range 12 {
			ownerCount := 0
			for index := 1; index <= shardCount; index++ {
				if (Shard{Index: index, Count: shardCount}).hasRoot(rootIndex) {
					ownerCount++
				}
			}
			if ownerCount != 1 {
				t.Errorf("root %d is in %d of %d shards", rootIndex, ownerCount, shardCount)
			}
		}
	}
}

func TestPredictionFollowsTheGateOfTheBaseBranch(t *testing.T) {
	config, err := spec.Parse(spec.FileName, []byte(`roots: [{dir: app}]
ops:
  dev: {kind: apply, gate: on-destroy, trigger: {push: [main]}}
  prod: {kind: apply, trigger: {push: [release]}}`))
	if err != nil {
		t.Fatal(err)
	}
	tree := treetest.NewGitTree(t, map[string]string{"app/main.tf": `resource "terraform_data" "example" {}`})
	set, err := roots.Load(t.Context(), tree, ".", config)
	if err != nil {
		t.Fatal(err)
	}
	rules, err := gate.NewRules(gate.CollectSettings(config, "", ""), ledger.New())
	if err != nil {
		t.Fatal(err)
	}
	interrupted := ledger.New(&ledger.Record{Kind: ledger.Started, Subject: ledger.StateSubject(set.Roots[0].State)})
	tests := []struct {
		baseBranch    string
		counts        result.Counts
		ledger        *ledger.Ledger
		expectedGates []string
	}{
		{"main", result.Counts{Update: 1}, ledger.New(), nil},
		{"main", result.Counts{Delete: 1}, ledger.New(), []string{"approve-dev"}},
		{"main", result.Counts{Update: 1}, interrupted, []string{"approve-dev"}},
		{"release", result.Counts{Update: 1}, ledger.New(), []string{"approve-prod"}},
	}
	for i, test := range tests {
		p := &preview{ledger: test.ledger, session: &runner.Session{
			Project:  &checkout.Project{Spec: config, Event: forge.Event{BaseBranch: test.baseBranch}},
			WorkTree: &runner.SourceTree{Snapshot: checkout.Snapshot{Set: set}},
			Rules:    rules,
		}}
		predicted := p.predictGate([]result.Root{{Name: "app", Status: result.RootChanged, Counts: test.counts}})
		if !slices.Equal(predicted.gateNames, test.expectedGates) ||
			predicted.hasUngatedRoot != (test.expectedGates == nil) {
			t.Errorf("case %d: prediction = %+v, expected the gates %q", i, predicted, test.expectedGates)
		}
	}
}
