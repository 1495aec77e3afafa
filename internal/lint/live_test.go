package lint_test

import (
	"testing"

	"github.com/sluice-ci/sluice/ops/spec"
)

func formatLiveBlock(estate, policy string) string {
	return "terraform {\n  live {\n    estate = \"" + estate + "\"\n    policy {\n      " + policy + "\n    }\n  }\n}\n"
}

func TestLiveRoots(t *testing.T) {
	config := &spec.Spec{Binary: spec.Choudoufu, Roots: []spec.Root{
		{Dir: "*"}, {Dir: "spaces", Workspaces: []string{"dev"}}, {Dir: "never-*", Delete: spec.DeleteNever},
	}}
	findings := lintFilesWithSpec(t, config, files{
		"clean/main.tf": formatLiveBlock("clean", `undeclared_untagged = "report"`) +
			"# terraform.workspace\n",
		"backend/main.tf":         remoteBackend,
		"backend/estate.chdf.hcl": "estate = \"backend\"\n",
		"twice/main.tf":           formatLiveBlock("twice", ""),
		"twice/estate.chdf.hcl":   "",
		"spaces/main.tf":          formatLiveBlock("spaces", ""),
		"reads/main.tf":           formatLiveBlock("reads", "") + "module \"m\" { source = \"./m\" }\n",
		"reads/m/main.tf": "resource \"terraform_data\" \"x\" {\n" +
			"  lifecycle {\n    a = \"x-${terraform.workspace}\"\n  }\n}\n",
		"stock/main.tf":                 "terraform {\n  backend \"gcs\" {}\n}\nlocals { w = terraform.workspace }\n",
		"never-untag/main.tf":           formatLiveBlock("untag", `undeclared_tagged = "untag"`),
		"never-delete/main.tf":          formatLiveBlock("delete", `undeclared_tagged = "delete"`),
		"never-default/main.tf":         "locals {}\n",
		"never-default/estate.chdf.hcl": "estate = \"default\"\n",
		"untagged/main.tf":              formatLiveBlock("untagged", `undeclared_untagged = "delete"`),
		"computed/main.tf":              formatLiveBlock("computed", `undeclared_untagged = var.verb`),
		"json/main.tf.json": "{\"terraform\": {\"live\": {\"estate\": \"json\", " +
			"\"policy\": {\n\"undeclared_untagged\": \"delete\"}}}}",
	})
	assertFindings(t, findings,
		"TF024 backend/main.tf:2",
		"TF028 computed/main.tf:5",
		"TF028 json/main.tf.json:2",
		"TF026 never-default/estate.chdf.hcl:1",
		"TF026 never-delete/main.tf:5",
		"TF025 reads/m/main.tf:3",
		"TF025 spaces/main.tf:2",
		"TF024 twice/estate.chdf.hcl:1",
		"TF028 untagged/main.tf:5",
	)
}

func TestEstateUnderAnotherEngine(t *testing.T) {
	findings := lintFiles(t, files{
		"block/main.tf":           formatLiveBlock("block", `undeclared_untagged = "delete"`),
		"sidecar/main.tf":         remoteBackend,
		"sidecar/estate.chdf.hcl": "estate = \"sidecar\"\n",
	})
	assertFindings(t, findings, "TF027 block/main.tf:2", "TF027 sidecar/estate.chdf.hcl:1")
}
