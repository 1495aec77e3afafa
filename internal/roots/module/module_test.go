package module_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/testutil/treetest"
)

// parseGlob converts text, in which one * is the unknown part.
func parseGlob(text string) hclread.PartialString {
	prefix, suffix, isPartial := strings.Cut(text, "*")
	return hclread.PartialString{Prefix: prefix, IsPartial: isPartial, Suffix: suffix}
}

func TestParseLocalSource(t *testing.T) {
	for source, expected := range map[string]bool{
		"./vpc":        true,
		`..\vpc`:       true,
		"../*":         true,
		"*":            true,
		"acme/vpc/aws": false,
		"git::*":       false,
		".hidden":      false,
	} {
		if _, actual := module.ParseLocalSource(parseGlob(source)); actual != expected {
			t.Errorf("%q may be local: %t, expected %t", source, actual, expected)
		}
	}
}

func TestDescribeMovingSource(t *testing.T) {
	const repository = "git::https://example.invalid/modules.git"
	for _, test := range []struct{ source, version, expected string }{
		{repository + "?ref=v1.2.3", "", ""},
		{repository + "?ref=refs/tags/latest", "", ""},
		{repository + "?ref=main", "", `follows "main"`},
		{repository + "?ref=release/1.2.3", "", `follows "release/1.2.3"`},
		{repository + "?ref=*", "", "has a version that is not known before the plan"},
		{repository, "", "has no ref"},
		{"acme/vpc/aws", "5.1.0", ""},
		{"acme/vpc/aws", "~> 5.1", `allows the versions "~> 5.1"`},
		{"acme/vpc/aws", "*", "has a version that is not known before the plan"},
		{"https://example.invalid/vpc-1.2.3.zip", "", ""},
		{"https://example.invalid/vpc.zip", "", "has a source with no version or checksum"},
	} {
		actual := module.DescribeMovingSource(parseGlob(test.source), parseGlob(test.version))
		if actual != test.expected {
			t.Errorf("%q at version %q: %q, expected %q", test.source, test.version, actual, test.expected)
		}
	}
}

func TestMayOverlap(t *testing.T) {
	newAddress := func(key string) backend.Address {
		return backend.Address{Kind: "s3", Store: "state", Object: strings.ReplaceAll(key, "*", backend.Unknown)}
	}
	for _, test := range []struct {
		first, second string
		expected      bool
	}{
		{"prod/app", "prod/app", true},
		{"prod/app", "prod/app2", false},
		{"*", "prod/app", true},
		{"prod/*", "prod/app", true},
		{"prod/*", "dev/app", false},
		{"*/app", "prod/db", false},
		{"prod/*", "*/app", true},
		{"prod/eu/*", "prod/*", true},
		{"prod/eu/*", "prod", false},
		{"*/app", "*/db", false},
	} {
		first, second := newAddress(test.first), newAddress(test.second)
		if module.MayOverlap(first, second) != test.expected || module.MayOverlap(second, first) != test.expected {
			t.Errorf("%q and %q: expected %t in both orders", test.first, test.second, test.expected)
		}
	}
}

func TestParseGeneratedBackend(t *testing.T) {
	for body, expected := range map[string]string{
		`bucket = "state"` + "\n" + `key = "app"`:    "s3://state/app",
		`bucket = "state"` + "\n" + `key = "prod/*"`: "s3://state/*",
		`bucket = "state"` + "\n*":                   "s3://*/*",
	} {
		text := "terraform {\nbackend \"s3\" {\n" + strings.ReplaceAll(body, "*", hclread.Placeholder) + "\n}\n}"
		if actual := module.ParseGeneratedBackend(text).ResolveAddress("app", "").String(); actual != expected {
			t.Errorf("%q has the address %s, expected %s", body, actual, expected)
		}
	}
}

func TestOverrideFileReplacesOnlyItsOwnAttributes(t *testing.T) {
	tree := treetest.NewTree(t, map[string]string{
		"a_override.tf": `module "vpc" { version = "2.0.0" }`,
		"main.tf":       "module \"vpc\" {\nsource = \"acme/vpc/aws\"\nversion = \"1.0.0\"\n}",
	})
	var actual []string
	for _, call := range module.NewLoader(tree).Load(".").Calls {
		actual = append(actual, call.GetAttr("source").Source, call.GetAttr("version").Source)
	}
	if diff := cmp.Diff([]string{`"acme/vpc/aws"`, `"2.0.0"`}, actual); diff != "" {
		t.Errorf("source and version (-expected +actual):\n%s", diff)
	}
}

func TestWalkRootEvaluatesEachInstanceOfACall(t *testing.T) {
	const reader = `variable "key" { default = "default" }
data "terraform_remote_state" "up" {
  backend = "s3"
  config  = { bucket = "state", key = var.key }
}`
	cases := map[string]struct{ arguments, expected string }{
		"default":  {"", "s3://state/default"},
		"argument": {"key = terraform.workspace", "s3://state/dev"},
		"for_each": {"for_each = toset([\"a\", \"b\"])\nkey = each.key", "s3://state/a, s3://state/b"},
		"zero":     {"count = 0", ""},
		"unknown":  {"count = var.unknown", "optional s3://state/default"},
	}
	files := map[string]string{"reader/main.tf": reader}
	for dir, test := range cases {
		files[dir+"/main.tf"] = "module \"m\" {\nsource = \"../reader\"\n" + test.arguments + "\n}"
	}
	tree := treetest.NewTree(t, files)
	loader := module.NewLoader(tree)
	for dir, test := range cases {
		rootInputs := tree.NewInputs()
		result := loader.WalkRoot(module.Root{Module: loader.Load(dir), Workspace: "dev"}, rootInputs)
		var reads []string
		for _, read := range result.Reads {
			description := read.Address.String()
			if read.IsOptional {
				description = "optional " + description
			}
			reads = append(reads, description)
		}
		if actual := strings.Join(reads, ", "); actual != test.expected {
			t.Errorf("%s reads %q, expected %q", dir, actual, test.expected)
		}
		if !rootInputs.MayRead("reader/main.tf") {
			t.Errorf("the called module is not an input of %s", dir)
		}
	}
}
