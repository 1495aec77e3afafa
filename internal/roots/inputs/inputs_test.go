package inputs_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/testutil/treetest"
)

func TestResolvePath(t *testing.T) {
	const outside = ""
	for rawPath, expected := range map[string]string{
		"a.txt":                        "live/app/a.txt",
		"../../data/./a.txt":           "data/a.txt",
		"../..":                        ".",
		inputs.MakeAbsolute("data/a"):  "data/a",
		inputs.MakeAbsolute("."):       ".",
		"../../../a.txt":               outside,
		"~/.ssh/id":                    outside,
		"/etc/hosts":                   outside,
		inputs.MakeAbsolute(".") + "2": outside,
	} {
		actual, isInside := inputs.ResolvePath("live/app", rawPath)
		if isInside != (expected != outside) || isInside && actual != expected {
			t.Errorf("ResolvePath(%q) = %q, %t, expected %q", rawPath, actual, isInside, expected)
		}
	}
}

func TestIterateAncestors(t *testing.T) {
	for name, expected := range map[string][]string{".": nil, "a": {"."}, "a/b/c": {"a/b", "a", "."}} {
		if actual := slices.Collect(inputs.IterateAncestors(name)); !slices.Equal(actual, expected) {
			t.Errorf("the ancestors of %q are %q, expected %q", name, actual, expected)
		}
	}
}

func TestPatternsMatchPaths(t *testing.T) {
	tree := treetest.NewTree(t, map[string]string{"app/main.tf": "", "app/child/main.tf": "", "data/a.json": ""})
	provenance := inputs.NewProvenance("test")
	for name, test := range map[string]struct {
		addPattern      func(*inputs.Inputs)
		matched, others string
	}{
		"module": {
			func(in *inputs.Inputs) { in.AddPattern(inputs.NewModulePattern("app"), nil) },
			"app/main.tf app/new.tofu app/scripts/run.sh",
			"app/README.md app/child/main.tf app/child/run.sh app/dev.tfvars app/terraform.tfstate app2/main.tf",
		},
		"automatically loaded": {
			func(in *inputs.Inputs) { in.AddPattern(inputs.NewAutoLoadedPattern("app"), nil) },
			"app/terraform.tfvars app/a.auto.tfvars.json app/.terraform.lock.hcl",
			"app/dev.tfvars app/child/terraform.tfvars app/main.tf",
		},
		"partly known path": {
			func(in *inputs.Inputs) {
				value := hclread.PartialString{Prefix: "../data/a", IsPartial: true, Suffix: ".json"}
				in.AddRead("app", value, provenance)
			},
			"data/a.json data/all/b.json",
			"data/b.json data/a.yaml a.json",
		},
		"unknown path": {
			func(in *inputs.Inputs) { in.AddRead("app", hclread.PartialString{IsPartial: true}, provenance) },
			"data/a.json app/child/main.tf new.txt",
			"README.md app/terraform.tfstate",
		},
		"glob": {
			func(in *inputs.Inputs) { in.AddGlob("app", ".", hclread.PartialString{Prefix: "../data/*.md"}, nil) },
			"data/notes.md",
			"data/a.json data/nested/notes.md",
		},
		"declared directory": {
			func(in *inputs.Inputs) { in.AddDeclared("app", "../data") },
			"data/a.json data/nested/README.md",
			"app/main.tf",
		},
	} {
		rootInputs := tree.NewInputs()
		test.addPattern(rootInputs)
		candidates := strings.Fields(test.matched + " " + test.others)
		actual := slices.DeleteFunc(candidates, func(path string) bool { return !rootInputs.MayRead(path) })
		if diff := cmp.Diff(strings.Fields(test.matched), actual); diff != "" {
			t.Errorf("%s: matched paths (-expected +actual):\n%s", name, diff)
		}
	}
}

func TestMayBeIgnored(t *testing.T) {
	tree := treetest.NewTree(t, map[string]string{
		".gitignore":       "\ufeff*.zip\n!keep.zip\ndist/\n/top.txt\n",
		"app/.gitignore":   "!own.zip\n",
		"utf16/.gitignore": "\xff\xfea\x00\n\x00",
	})
	for name, expected := range map[string]bool{
		"a.zip":         true,
		"app/a.zip":     true,
		"keep.zip":      false,
		"app/own.zip":   false,
		"app/dist":      true,
		"dist/keep.zip": true,
		"top.txt":       true,
		"app/top.txt":   false,
		"utf16/a":       false,
	} {
		if actual := tree.MayBeIgnored(name); actual != expected {
			t.Errorf("MayBeIgnored(%q) = %t, expected %t", name, actual, expected)
		}
	}
}

func TestCheckReadFindsVolatileInputs(t *testing.T) {
	tree := treetest.NewTree(t, map[string]string{".gitignore": "*.zip\n", "app/main.tf": "", "app/a.txt": ""})
	for _, test := range []struct {
		rawPath  string
		usage    hclread.Usage
		expected string
	}{
		{"a.txt", hclread.Required, ""},
		{"absent.txt", hclread.Required, "file() uses app/absent.txt, which is in no commit"},
		{"absent.txt", hclread.Optional, ""},
		{"a.zip", hclread.Optional, "file() uses app/a.zip, which git ignores"},
		{"a.zip", hclread.Written, ""},
		{"a.zip", hclread.PlanIndependent, ""},
		{"/etc/hosts", hclread.Required, "file() uses a path outside the repository"},
		{"/etc/hosts", hclread.Passed, ""},
		{hclread.Placeholder, hclread.Required, "file() reads a path that is not known before the plan"},
	} {
		rootInputs := tree.NewInputs()
		site := inputs.ReadSite{Name: "file()", Usage: test.usage}
		rootInputs.CheckRead(site, "app", hclread.PartialString{Prefix: test.rawPath})
		actual := ""
		for _, input := range rootInputs.ListVolatile() {
			actual += input.Description
		}
		if actual != test.expected {
			t.Errorf("%q with usage %d gives %q, expected %q", test.rawPath, test.usage, actual, test.expected)
		}
	}
}

// collectFiles returns the inputs of a root that reads the files at names.
func collectFiles(tree *inputs.Tree, names ...string) *inputs.Inputs {
	rootInputs := tree.NewInputs()
	for _, name := range names {
		rootInputs.AddPattern(inputs.NewFilePattern(name), nil)
	}
	return rootInputs
}

func TestDigestDependsOnlyOnTheFilesThatExist(t *testing.T) {
	tree := treetest.NewTree(t, map[string]string{"a": "same", "b": "same"})
	baseline := collectFiles(tree, "a", "b").ComputeDigest()
	for names, expected := range map[string]bool{"b a": true, "a b a": true, "a b absent": true, "a": false} {
		digest := collectFiles(tree, strings.Fields(names)...).ComputeDigest()
		if actual := bytes.Equal(digest, baseline); actual != expected {
			t.Errorf("the digest of %q equals that of \"a b\": %t, expected %t", names, actual, expected)
		}
	}
}

func TestDiffInputs(t *testing.T) {
	oldTree := treetest.NewTree(t, map[string]string{"same": "", "edited": "1", "old": ""})
	newTree := treetest.NewTree(t, map[string]string{"same": "", "edited": "2", "new": ""})
	for _, test := range []struct{ oldNames, newNames, expected string }{
		{"same", "same", ""},
		{"edited old new", "edited old new", "edited changed; new added; old removed"},
		{"", "same", "same is now read"},
		{"same", "", "same is no longer read"},
		{"edited", "edited same", "edited changed"},
	} {
		oldInputs := collectFiles(oldTree, strings.Fields(test.oldNames)...)
		var changes []string
		for _, change := range collectFiles(newTree, strings.Fields(test.newNames)...).DiffInputs(oldInputs) {
			changes = append(changes, change.Path+" "+change.Description)
		}
		if actual := strings.Join(changes, "; "); actual != test.expected {
			t.Errorf("from %q to %q: %q, expected %q", test.oldNames, test.newNames, actual, test.expected)
		}
	}
}
