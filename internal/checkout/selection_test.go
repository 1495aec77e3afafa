package checkout

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/treetest"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestSelectScope(t *testing.T) {
	tree := treetest.NewGitTree(t, map[string]string{
		"dev/app/main.tf": `provider "null" {}`, "dev/db/main.tf": `provider "null" {}`,
		"prod/app/main.tf": `provider "null" {}`,
	})
	config := &spec.Spec{}
	set, err := roots.Load(t.Context(), tree, ".", config)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, op := Snapshot{Set: set, Spec: config}, spec.Op{Name: "dev", Roots: []string{"dev/*"}}
	// Each value is the selected roots, or part of the error.
	for patterns, expected := range map[string]string{
		"":                 "dev/app dev/db",
		"*/app":            "dev/app",
		"prod/app":         "has none of these roots",
		"dev/app prod/app": `"prod/app" matches none of the roots`,
		"dev/web":          "no root matches",
	} {
		scope, err := snapshot.SelectScope(op, strings.Fields(patterns))
		var names []string
		for root := range scope {
			names = append(names, root.Name)
		}
		actual := strings.Join(textutil.SortUnique(names), " ")
		if actual != expected && (!usage.IsError(err) || !strings.Contains(err.Error(), expected)) {
			t.Errorf("%q: roots = %q, err = %v; expected %q", patterns, actual, err, expected)
		}
	}
}
