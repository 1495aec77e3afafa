package roots_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func formatExclude(condition, actions string, lines ...string) string {
	return formatBlock("exclude", append(lines, "if = "+condition, "actions = "+actions)...)
}

func formatInclude(name, strategy string) string {
	return formatBlock(`include "parent"`, `path = "../`+name+`"`, `merge_strategy = "`+strategy+`"`)
}

func formatDependency(name string, lines ...string) string {
	return formatBlock(`dependency "`+name+`"`, append(lines, `config_path = "../`+name+`"`, "skip_outputs = true")...)
}

func listIncludedRoots(set *roots.Set, getReason func(roots.Exclusion) string) []string {
	included := slices.DeleteFunc(slices.Clone(set.Roots), func(root *roots.Root) bool {
		return getReason(root.Exclusion) != ""
	})
	return slices.Sorted(slices.Values(listNames(included)))
}

// listUnitsThatRun returns the units that `terragrunt run --all` runs for action, with an engine that does nothing.
func listUnitsThatRun(t *testing.T, dir, action string) []string {
	t.Helper()
	tempDir := t.TempDir()
	engine := filepath.Join(tempDir, "tofu")
	reportFile := filepath.Join(tempDir, "report.json")
	requireNoError(t, os.WriteFile(engine, []byte("#!/bin/sh\necho OpenTofu v1.11.0\n"), 0o755))
	environ := append(testenv.NewEngineEnv(t), "TG_FEATURE=paused=true")
	testenv.RunTool(t, dir, environ, "terragrunt", "run", "--all", "--non-interactive",
		"--no-auto-init", "--tf-path", engine, "--report-file", reportFile, "--", action)
	data, err := os.ReadFile(reportFile)
	requireNoError(t, err)
	var runs []struct{ Name, Result string }
	requireNoError(t, json.Unmarshal(data, &runs))
	var units []string
	for _, run := range runs {
		if run.Result == "succeeded" {
			units = append(units, filepath.Base(run.Name))
		}
	}
	return slices.Sorted(slices.Values(units))
}

func TestExclusionsAgreeWithTerragrunt(t *testing.T) {
	t.Parallel()
	featureBlock := formatBlock(`feature "retired"`, "default = true")
	allFiles := files{
		"excluding.hcl": formatExclude("true", `["all"]`),
		"flags.hcl":     featureBlock,
		"sluice.yml":    "ops:\n  apply: {kind: apply, variables: {TG_FEATURE: paused=true}}\n",
	}
	for name, unit := range map[string]string{
		"plain":     "",
		"all":       formatExclude("true", `["all"]`),
		"readable":  formatExclude("local.off", `["all_except_output"]`) + "locals {\n  off = true\n}\n",
		"uppercase": formatExclude("true", `["plan", "APPLY"]`),
		"protected": formatExclude("true", `["destroy"]`),
		"false":     formatExclude("false", `["all"]`),
		"inherits":  formatInclude("excluding.hcl", "shallow"),
		"unmerged":  formatInclude("excluding.hcl", "no_merge"),
		"overrides": formatInclude("excluding.hcl", "shallow") + formatExclude("false", `["all"]`),
		"deep":      formatInclude("excluding.hcl", "deep") + formatExclude("true", "[]"),
		"flagged":   featureBlock + formatExclude("feature.retired.value", `["all"]`),
		"shared":    formatInclude("flags.hcl", "shallow") + formatExclude("feature.retired.value", `["all"]`),
		"paused": formatBlock(`feature "paused"`, "default = false") +
			formatExclude("feature.paused.value", `["all"]`),
		"top":       formatDependency("middle") + formatExclude("true", `["all"]`, "exclude_dependencies = true"),
		"middle":    formatDependency("plain"),
		"dependent": formatDependency("all"),
	} {
		allFiles[name+"/terragrunt.hcl"], allFiles[name+"/main.tf"] = unit, ""
	}
	repo := newCheckout(t, allFiles)
	set := repo.loadSet()
	for action, getReason := range map[string]func(roots.Exclusion) string{
		"apply":   func(exclusion roots.Exclusion) string { return exclusion.Apply },
		"destroy": func(exclusion roots.Exclusion) string { return exclusion.Destroy },
	} {
		assertEqual(t, listIncludedRoots(set, getReason), listUnitsThatRun(t, repo.Dir, action))
	}
	assertContains(t, set.GetRoot("inherits").Exclusion.Apply, "exclude at excluding.hcl:1")
	assertContains(t, listReasons(repo.selectAfterEdits(files{
		"top/terragrunt.hcl": formatDependency("middle"),
	})), "middle is no longer excluded")
}

func TestFilterFilesAgreeWithTerragrunt(t *testing.T) {
	t.Parallel()
	getApplyReason := func(exclusion roots.Exclusion) string { return exclusion.Apply }
	for name, filters := range map[string]files{
		"excludes": {".terragrunt-excludes": "# retired\r\n a \r\n\r\n./live/c/\nlive/d/**\nlive\ng*\n"},
		"negated":  {".terragrunt-filters": "!name=b\n!{a}\n!./**/e\n"},
		"selected": {".terragrunt-filters": "./live/*\na\n", ".terragrunt-excludes": "c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, dir := range []string{"a", "live/b", "live/c", "live/d", "live/d/e", "other/f", "other/gone"} {
				filters[dir+"/terragrunt.hcl"], filters[dir+"/main.tf"] = "", ""
			}
			repo := newCheckout(t, filters)
			var included []string
			for _, root := range listIncludedRoots(repo.loadSet(), getApplyReason) {
				included = append(included, filepath.Base(root))
			}
			assertEqual(t, slices.Sorted(slices.Values(included)), listUnitsThatRun(t, repo.Dir, "apply"))
		})
	}
}

func TestFilterFilesAffectOnlyTheUnitsBelowThem(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"live/.terragrunt-excludes": "app\nplain\n",
		"live/app/terragrunt.hcl":   "",
		"live/plain/main.tf":        providerBlock,
		"graph/.terragrunt-filters": "\n!db...\n",
		"graph/db/terragrunt.hcl":   "",
		"app/terragrunt.hcl":        "",
	})
	set := repo.loadSet()
	assertContains(t, set.GetRoot("live/app").Exclusion.Apply, "live/.terragrunt-excludes:1")
	assertEqual(t, set.GetRoot("app").Exclusion.Apply+set.GetRoot("live/plain").Exclusion.Apply, "")
	requireNoError(t, set.GetRoot("app").Err)
	assertContains(t, set.GetRoot("graph/db").Err, `graph/.terragrunt-filters:2: the filter "!db..." is not supported`)
	assertEqual(t, listReasons(repo.selectAfterEdits(files{
		"live/.terragrunt-excludes": deleted,
	})), []string{
		"live/app is no longer excluded",
	})
}

func TestFeatureFlagsFromTheEnvironmentAreUnknown(t *testing.T) {
	repo := newCheckout(t, files{
		"up/terragrunt.hcl": "",
		"sluice.yml":        "ops: {apply: {kind: apply}}",
		"app/terragrunt.hcl": formatBlock(`feature "off"`, "default = true") +
			formatExclude("feature.off.value", `["all"]`) + formatDependency("up", "enabled = !feature.off.value"),
	})
	for _, test := range []struct {
		op, environment string
		isExcluded      bool
	}{
		{"", "", true},
		{"", "off=false", false},
		{"pass_env: [TG_FEATURE]", "", false},
		{"variables: {TG_FEATURE: off=true}", "off=true", true},
	} {
		repo.applyEdits(files{"sluice.yml": "ops:\n  apply:\n    kind: apply\n    " + test.op + "\n"})
		t.Setenv("TG_FEATURE", "")
		fingerprint := repo.loadSet().GetRoot("app").ComputeFingerprint()
		t.Setenv("TG_FEATURE", test.environment)
		root := repo.loadSet().GetRoot("app")
		if (root.Exclusion.Apply != "") != test.isExcluded {
			t.Errorf("with %+v the exclusion is %q, expected one: %t", test, root.Exclusion.Apply, test.isExcluded)
		}
		assertEqual(t, root.ComputeFingerprint(), fingerprint)
	}
}

func TestSkipAndUnknownConditions(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"skipping.hcl":             "skip = true",
		"skipped/terragrunt.hcl":   formatInclude("skipping.hcl", "shallow"),
		"unskipped/terragrunt.hcl": formatInclude("skipping.hcl", "shallow") + "skip = false",
		"unknown/terragrunt.hcl":   formatExclude(`get_env("OFF", "") != ""`, `["all"]`),
		"json/terragrunt.hcl.json": `{"exclude": {"if": true, "actions": ["apply"]}}`,
	}).loadSet()
	included := listIncludedRoots(set, func(exclusion roots.Exclusion) string { return exclusion.Apply })
	assertEqual(t, included, []string{"unknown", "unskipped"})
}

func TestDisabledDependencyAddsNoEdge(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"up/terragrunt.hcl": "",
		"off.hcl":           formatDependency("up", "enabled = false"),
		"flagged/terragrunt.hcl": formatBlock(`feature "up"`, "default = false") +
			formatDependency("up", "enabled = feature.up.value"),
		"deep/terragrunt.hcl":     formatInclude("off.hcl", "deep") + formatDependency("up"),
		"replaced/terragrunt.hcl": formatInclude("off.hcl", "shallow") + formatDependency("up"),
		"enabled/terragrunt.hcl":  formatInclude("off.hcl", "deep") + formatBlock(`dependency "up"`, "enabled = true"),
		"read/terragrunt.hcl":     `inputs = read_terragrunt_config("../shared/off.hcl").inputs`,
		"shared/off.hcl":          formatDependency("up", "enabled = false"),
	}).loadSet()
	assertEqual(t, mapDependencies(set), map[string]string{"replaced": "up", "enabled": "up"})
}

func TestStackTemplatesAreNotRoots(t *testing.T) {
	t.Parallel()
	formatUnit := func(kind, name, source string) string {
		return formatBlock(kind+` "`+name+`"`, `source = "`+source+`"`, `path = "`+name+`"`)
	}
	const usesValues = "inputs = { name = values.name }\n"
	set := newCheckout(t, files{
		"live/terragrunt.stack.hcl": formatUnit("unit", "app", "../catalog//app") +
			formatUnit("stack", "base", "${get_repo_root()}/stacks/base") +
			formatUnit("unit", "own", "git::https://example.invalid/infra.git//catalog/own?ref=${values.version}") +
			formatUnit("unit", "foreign", "git::https://example.invalid/other.git//ordinary?ref=v1.0.0"),
		"stacks/base/terragrunt.stack.hcl": formatUnit("unit", "db", "../../catalog/db"),
		"catalog/app/terragrunt.hcl":       formatSource(`"../../../modules/app"`),
		"modules/app/main.tf":              providerBlock,
		"catalog/db/terragrunt.hcl":        formatSource(`"${get_repo_root()}/modules/db"`),
		"modules/db/main.tf":               providerBlock,
		"catalog/own/terragrunt.hcl":       usesValues,
		"ordinary/terragrunt.hcl":          "",
	}).loadSet()
	assertEqual(t, listNames(set.Roots), []string{"ordinary"})
	assertEqual(t, len(set.Warnings), 1)
	assertContains(t, set.Warnings, "live/terragrunt.stack.hcl: Terragrunt stacks are not supported")
}
