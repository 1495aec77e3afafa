package ops

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestOptionsThatAnOpWouldIgnoreAreRefused(t *testing.T) {
	plan, apply := spec.Op{Name: "plan", Kind: spec.Plan, Shards: 2}, spec.Op{Name: "apply", Kind: spec.Apply}
	tests := []struct {
		op      spec.Op
		options RunOptions
		event   forge.Event
		// expected is part of the error, or "" for none.
		expected string
	}{
		{op: plan, options: RunOptions{Base: "main", Parallel: 2, Shard: Shard{Index: 2, Count: 2, Dir: "parts"}}},
		{op: apply, options: RunOptions{Roots: []string{"app"}}},
		{op: plan, options: RunOptions{Parallel: -1}, expected: "at least 1"},
		{op: plan, options: RunOptions{Shard: Shard{Index: 3, Count: 2}}, expected: "from 1 to N"},
		{op: plan, options: RunOptions{Shard: Shard{Dir: "parts"}}, expected: "add --shard"},
		{op: plan, options: RunOptions{Shard: Shard{Index: 1, Count: 3, Dir: "parts"}}, expected: "joins 2 parts"},
		{op: apply, options: RunOptions{Base: "main"}, expected: "takes no --base"},
		{op: apply, options: RunOptions{Shard: Shard{Index: 1, Count: 2}}, expected: "cannot be sharded"},
		{op: apply, event: forge.Event{BaseBranch: "main"}, expected: "never runs for a pull request"},
		{op: spec.Op{Kind: spec.Steps}, options: RunOptions{Roots: []string{"app"}}, expected: "takes no --root"},
		{op: spec.Op{Kind: spec.Audit}, options: RunOptions{Base: "main"}, expected: "takes no --root"},
		{op: spec.Op{Kind: spec.Rollout}, options: RunOptions{Parallel: 2}, expected: "takes no --parallel"},
	}
	for _, test := range tests {
		err := test.options.validateFor(test.op, test.event)
		isExpected := err == nil && test.expected == "" ||
			usage.IsError(err) && test.expected != "" && strings.Contains(err.Error(), test.expected)
		if !isExpected {
			t.Errorf("%s with %+v: err = %v, expected %q", test.op.Kind, test.options, err, test.expected)
		}
	}
}
