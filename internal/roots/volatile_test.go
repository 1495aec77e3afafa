package roots_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots"
)

func formatVolatileInputs(root *roots.Root) string {
	var lines []string
	for _, input := range root.VolatileInputs() {
		lines = append(lines, input.String())
	}
	return strings.Join(lines, "\n")
}

func joinVolatileNames(set *roots.Set) string {
	isStable := func(root *roots.Root) bool { return !root.IsVolatile() }
	return joinNames(slices.DeleteFunc(slices.Clone(set.Roots), isStable))
}

// volatileCase is a root's configuration, and a part of its first volatile input, or "" if it must have none.
type volatileCase struct{ configuration, expected string }

// assertVolatileCases writes each of cases to fileName in a root of its own, and checks its volatile inputs.
// They must be the same in a work tree that has build outputs and in its commit.
func assertVolatileCases(t *testing.T, fileName string, cases map[string]volatileCase, otherFiles files) {
	t.Helper()
	allFiles := files{
		".gitignore":      "dist/\n*.zip\n/kept/*\n!/kept/.gitkeep\n",
		"kept/.gitkeep":   "",
		"data/a.json":     "{}",
		"data/paths.yaml": "built: ../dist/app.txt",
		"sluice.yml":      formatSpec("roots: [{dir: '*'}]"),
	}
	maps.Copy(allFiles, otherFiles)
	for name, test := range cases {
		allFiles[name+"/"+fileName] = test.configuration + "\n"
		if fileName == "main.tf" {
			allFiles[name+"/provider.tf"] = providerBlock + "variable \"unknown\" {}\n"
		}
	}
	repo := newCheckout(t, allFiles)
	repo.applyEdits(files{
		"dist/app.txt":     "built",
		"kept/app.txt":     "built",
		"archive/code.zip": "built",
		"untracked.txt":    "",
	})
	workTreeSet := repo.loadSet()
	tree, config := repo.openTree("HEAD")
	committedSet, err := workTreeSet.LoadAt(t.Context(), tree, config)
	requireNoError(t, err)
	for name, test := range cases {
		root := committedSet.GetRoot(name)
		requireNoError(t, root.Err)
		actual := formatVolatileInputs(root)
		if (actual == "") != (test.expected == "") || !strings.Contains(actual, test.expected) {
			t.Errorf("root %s has the volatile inputs %q, expected %q", name, actual, test.expected)
		}
		assertEqual(t, formatVolatileInputs(workTreeSet.GetRoot(name)), actual)
		if name != "untracked" {
			assertEqual(t, workTreeSet.GetRoot(name).ComputeFingerprint(), root.ComputeFingerprint())
		}
	}
}

func TestVolatileProgramsAndFiles(t *testing.T) {
	t.Parallel()
	const resource, external = `resource "terraform_data" "x"`, `data "external" "size"`
	archive := formatBlock(`data "archive_file" "code"`,
		`source_dir = "../data"`, `output_path = "${path.module}/code.zip"`)
	assertVolatileCases(t, "main.tf", map[string]volatileCase{
		"external":  {formatBlock(external), "external/main.tf:1: data.external.size may read any file"},
		"command":   {formatBlock(`ephemeral "local_command" "x"`), "ephemeral.local_command.x"},
		"nested":    {formatModuleCall("../modules/script"), "modules/script/main.tf:1: data.external.size"},
		"maybe":     {formatBlock(external, "count = var.unknown"), "data.external.size"},
		"zero":      {formatBlock(external, "count = 0"), ""},
		"disabled":  {formatBlock(`module "m"`, `source = "../modules/script"`, "for_each = {}"), ""},
		"checked":   {formatBlock(`check "c"`, formatBlock(external)), ""},
		"commented": {`# data "external" "x" {}`, ""},
		"provisioner": {formatBlock(resource,
			formatBlock(`provisioner "local-exec"`, `command = "sh ../dist/app.txt ${file(var.unknown)}"`),
			formatBlock("connection", `private_key = file("~/.ssh/id_rsa")`)), ""},

		"ignored": {
			formatResource(`file("../dist/app.txt")`),
			"ignored/main.tf:2: file() uses dist/app.txt, which git ignores",
		},
		"absent":    {formatResource(`filesha256("../absent.txt")`), "absent.txt, which is in no commit"},
		"untracked": {formatResource(`file("../untracked.txt")`), "untracked.txt, which is in no commit"},
		"outside":   {formatResource(`file("~/.ssh/id_rsa.pub")`), "a path outside the repository"},
		"linked":    {formatResource(`file("../link.txt")`), "link.txt, which git ignores"},
		"template":  {formatResource(`templatefile("../t.tftpl", {})`), "t.tftpl:1: file() uses dist/app.txt"},
		"optional": {
			formatResource(`fileexists("../absent.txt") ? file("../absent.txt") : try(file("other.txt"), "")`),
			"",
		},
		"probed":      {formatResource(`fileexists("../dist/app.txt")`), "which git ignores"},
		"listed":      {formatResource(`fileset("../kept", "**")`), "kept/*, which git ignores"},
		"extensions":  {formatResource(`fileset("../data", "*.{json,zip}")`), "data/*.zip, which git ignores"},
		"committed":   {formatResource(`[for f in fileset("../data", "*.json") : file("../data/${f}")]`), ""},
		"named":       {formatBlock(resource, `filename = "${path.module}/../dist/app.zip"`), "dist/app.zip"},
		"bare":        {formatBlock(resource, `filename = "app.zip"`), "bare/app.zip"},
		"decoded":     {formatBlock(resource, `source = yamldecode(file("../data/paths.yaml")).built`), "dist/app.txt"},
		"placeholder": {formatBlock(`data "archive_file" "x"`, `source_dir = "../kept"`), "kept, which git ignores"},
		"vendored":    {formatModuleCall("../dist/module"), "module.module uses dist/module"},
		"api":         {formatBlock(resource, `path = "/service/"`, `source = "aws.ec2"`, "context = var.unknown"), ""},
		"credentials": {formatBlock(`provider "google"`, `credentials = file("../dist/account.json")`), ""},
		"tags": {
			formatBlock(`provider "aws"`, `tags = jsondecode(file("../dist/tags.json"))`),
			"dist/tags.json",
		},

		"archive": {archive + formatBlock(resource,
			`filename = "${path.module}/code.zip"`, "source = data.archive_file.code.output_path",
			`input = [filesha256("code.zip"), filesha256(data.archive_file.code.output_path)]`), ""},
		"written": {
			formatBlock(`resource "local_file" "x"`, `filename = "${path.module}/../dist/${var.unknown}.txt"`),
			"",
		},

		"unknown":   {formatResource("file(var.unknown)"), "unknown/main.tf:2: file() reads a path that is not known"},
		"partial":   {formatResource(`file("../data/${var.unknown}")`), "a path that is not known"},
		"directory": {formatBlock(`data "archive_file" "x"`, "source_dir = var.unknown"), "a path that is not known"},
		"chart":     {formatBlock(`resource "helm_release" "x"`, "chart = var.unknown"), "a path that is not known"},
		"hosted":    {formatBlock(`resource "helm_release" "x"`, "chart = var.unknown", `repository = "x"`), ""},
		"oci":       {formatBlock(`resource "helm_release" "x"`, `chart = "oci://${var.unknown}"`), ""},
		"manifests": {formatBlock(`data "kubectl_path_documents" "x"`, `pattern = "${var.unknown}/*"`), "not known"},
		"either":    {formatResource(`file(var.unknown ? "../data/a.json" : "../data/paths.yaml")`), ""},
		"guarded":   {formatResource(`1 == 2 ? file(var.unknown) : ""`), ""},
		"state": {
			formatRemoteState("var.unknown"),
			"state/main.tf:1: data.terraform_remote_state.up reads a state whose key",
		},
		"foreign": {formatRemoteState(`"another-repository"`), ""},
	}, files{
		"modules/script/main.tf": formatBlock(external),
		"link.txt":               symlinkPrefix + "dist/app.txt",
		"t.tftpl":                `${file("../dist/app.txt")}`,
	})
}

func TestVolatileModuleSources(t *testing.T) {
	t.Parallel()
	const repository = "git::https://user:hunter2@example.invalid/infra.git//vpc"
	cases := map[string]volatileCase{}
	for i, test := range []struct{ source, version, expected string }{
		{repository + "?ref=main", "", `main.tf:1: module.m follows "main"`},
		{repository, "", "has no ref"},
		{repository + "?ref=release/1.2.3", "", "follows"},
		{repository + "?ref=${var.unknown}", "", "not known"},
		{repository + "?ref=release-1.2.0", "", "follows"},
		{repository + "?ref=upgrade-aws-5.0.0", "", "follows"},
		{repository + "?ref=hotfix-v1.2.3", "", "follows"},
		{repository + "?ref=v1.2.3-fix-login", "", "follows"},
		{repository + "?ref=vpc/v1.2.3-rc.1", "", ""},
		{repository + "?ref=vpc-v1.2.3", "", ""},
		{repository + "?ref=1.2.3", "", ""},
		{repository + "?ref=v1.2.3", "", ""},
		{repository + "?ref=tags/0.3", "", ""},
		{repository + "?ref=" + strings.Repeat("a1", 20), "", ""},
		{"git::https://${var.unknown}@example.invalid/infra.git?ref=v1.2.3", "", ""},
		{"acme/vpc/aws", "~> 5.0", "allows the versions"},
		{"acme/vpc/aws", "", "has no version"},
		{"acme/vpc/aws", "5.1.0", ""},
		{"https://10.0.0.1/vpc.zip", "", "no version or checksum"},
		{"s3::https://example.invalid/vpc-1.2.3.zip", "", ""},
		{"../../another-repository", "", "outside the repository"},
	} {
		lines := []string{`source = "` + test.source + `"`}
		if test.version != "" {
			lines = append(lines, `version = "`+test.version+`"`)
		}
		cases[fmt.Sprint("case", i)] = volatileCase{formatBlock(`module "m"`, lines...), test.expected}
	}
	assertVolatileCases(t, "main.tf", cases, nil)
}

func TestVolatileArgumentsOfDownloadedModules(t *testing.T) {
	t.Parallel()
	formatCall := func(lines ...string) string {
		return formatBlock(`module "m"`, append(lines, `source = "acme/lambda/aws"`, `version = "7.0.0"`)...)
	}
	assertVolatileCases(t, "main.tf", map[string]volatileCase{
		"unknown": {formatCall("source_path = var.unknown"), "source_path reads a path that is not known"},
		"element": {formatCall("source_path = [{ path = var.unknown }]"), "not known"},
		"known":   {formatCall(`source_path = [{ path = "${path.module}/../data", commands = [var.unknown] }]`), ""},
		"package": {formatCall(`local_existing_package = "dist/f.jar"`), "package/dist/f.jar, which git ignores"},
		"nested":  {formatCall(`functions = { a = { bundle = "f.zip" } }`), "nested/f.zip"},
		"remote": {
			formatCall(`s3_key = "f.zip"`, `package = { key = "f.zip" }`, `stage = "dist"`, "path = var.unknown"),
			"",
		},
		"archive": {formatCall("local_existing_package = data.archive_file.x.output_path"), ""},
	}, nil)
}

func TestIgnoredFilesBelowADirectoryThatIsRead(t *testing.T) {
	t.Parallel()
	formatArchive := func(dir string) string {
		return providerBlock +
			formatBlock(`data "archive_file" "x"`, `source_dir = "`+dir+`"`, `output_path = "own.zip"`)
	}
	repo := newCheckout(t, files{
		".gitignore": ".terraform/\n*.tfstate\n*.zip\ndist/\n" +
			"src/a/gen/\nsrc/*/*.min.js\n!src/c/*.js\n/whole/*.zip\n",
		"src/a/index.js":    "",
		"src/b/index.js":    "",
		"src/c/index.js":    "",
		"site/index.html":   "",
		"lambda/.gitignore": "*.log\nnode_modules/\n",
		"whole/.gitignore":  "crash.log\n.terraform\n",
		"sluice.yml":        formatSpec(""),
		"anchored/main.tf":  providerBlock + formatResource(`fileset("../src/a", "**/*.json")`),
		"wildcard/main.tf":  providerBlock + formatResource(`fileset("../src/b", "*.js")`),
		"included/main.tf":  providerBlock + formatResource(`fileset("../src/c", "*.js")`),
		"shallow/main.tf":   providerBlock + formatResource(`[fileset("../src/a", "*.json"), fileset("../site", "*")]`),
		"generic/main.tf":   providerBlock + formatResource(`fileset("../site", "**")`),
		"inner/main.tf":     formatArchive("../lambda"),
		"whole/main.tf":     formatArchive("."),
	})
	fingerprint := repo.loadSet().GetRoot("generic").ComputeFingerprint()
	assertEqual(t, joinVolatileNames(repo.loadSet()), "anchored inner wildcard")

	repo.applyEdits(files{
		"site/dist/a.js":          "",
		"whole/own.zip":           "",
		"whole/.terraform/x":      "",
		"whole/terraform.tfstate": "",
	})
	assertEqual(t, joinVolatileNames(repo.loadSet()), "anchored generic inner wildcard")
	assertEqual(t, repo.loadSet().GetRoot("generic").ComputeFingerprint(), fingerprint)
	tree, config := repo.openTree("HEAD")
	committedSet, err := repo.loadSet().LoadAt(t.Context(), tree, config)
	requireNoError(t, err)
	assertContains(t, formatVolatileInputs(committedSet.GetRoot("generic")), "site/dist/a.js, which git ignores")

	repo.applyEdits(files{
		"site/dist":  deleted,
		"sluice.yml": "ops: {apply: {kind: apply, roots: [generic], before: [./build]}}",
	})
	assertEqual(t, joinVolatileNames(repo.loadSet()), "anchored generic inner wildcard")
}

func TestVolatileUnits(t *testing.T) {
	t.Parallel()
	formatHook := func(lines ...string) string {
		return formatBlock("terraform", formatBlock(`before_hook "build"`, lines...))
	}
	formatVarFiles := func(line string) string {
		return formatBlock("terraform", formatBlock(`extra_arguments "vars"`, line))
	}
	const include = "include {\n  path = \"../hooks.hcl\"\n}\n"
	assertVolatileCases(t, "terragrunt.hcl", map[string]volatileCase{
		"command":    {`inputs = { size = run_cmd("cat", "x") }`, "command/terragrunt.hcl:1: run_cmd()"},
		"hook":       {formatHook(`commands = ["plan"]`), "hook/terragrunt.hcl:2: before_hook.build"},
		"computed":   {formatHook("commands = get_terraform_commands_that_need_vars()"), "before_hook.build"},
		"included":   {include, "hooks.hcl:2: before_hook.build"},
		"overridden": {include + formatHook(`commands = ["apply"]`, `execute = ["../dist/notify"]`), ""},
		"disabled":   {formatHook(`commands = ["plan"]`, "if = false"), ""},
		"branch": {
			formatSource(`"git::https://example.invalid/m.git?ref=main"`),
			`terraform.source follows "main"`,
		},
		"tag":      {formatSource(`"git::https://example.invalid/m.git?ref=v1.0.0"`), ""},
		"registry": {formatSource(`"tfr:///acme/vpc/aws?version=5.1.0"`), ""},
		"package": {
			formatSource(`"tfr:///acme/f/aws?version=5.1.0"`) + `inputs = { package = "f.zip" }`,
			"package/f.zip",
		},
		"required": {
			formatVarFiles(`required_var_files = ["absent.tfvars"]`),
			"absent.tfvars, which is in no commit",
		},
		"optional": {formatVarFiles(`optional_var_files = ["absent.tfvars"]`), ""},
		"built":    {`inputs = { code = "${get_repo_root()}/dist/app.zip" }`, "dist/app.zip"},
		"dependency": {
			formatBlock(`dependency "up"`, `config_path = "../${get_env("UP")}"`),
			"dependency.up has a path",
		},
		"overlay": {formatSource(`"../modules/reader"`), ""},
		"generated": {
			formatBlock(`generate "x"`, `path = "x.tf"`, "contents = <<EOT", `data "external" "x" {}`, "EOT"),
			"generated/x.tf:1: data.external.x",
		},
	}, files{
		"hooks.hcl":              formatHook(`commands = ["init"]`),
		"overlay/own.txt":        "",
		"modules/reader/main.tf": formatResource(`file("own.txt")`),
	})
}

func TestVolatileSettings(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		".gitignore":      "/src/vendor/\n",
		"src/index.js":    "",
		"lib/index.js":    "",
		"sluice.yml":      "",
		"export.sh":       "echo size = 1 > app/generated.auto.tfvars",
		"app/main.tf":     providerBlock + `variable "size" { default = 1 }`,
		"unset/main.tf":   providerBlock + `variable "size" {}`,
		"bundle/main.tf":  providerBlock + formatBlock(`data "archive_file" "x"`, `source_dir = "../src"`),
		"library/main.tf": providerBlock + formatBlock(`data "archive_file" "x"`, `source_dir = "../lib"`),
	})
	for _, test := range []struct{ root, op, expected string }{
		{"", "", "bundle"},
		{"", "before: [git diff --check]", "bundle unset"},
		{"", "before: [./export.sh]", "app bundle unset"},
		{"", "before_script: ['export TF_VAR_size=2']", "app bundle unset"},
		{"", "setup: [{run: cp shared.js lib/}]", "bundle library unset"},
		{"", "variables: {TF_CLI_ARGS_plan: -var-file=/run/x.tfvars}", "app bundle library unset"},
		{"", "variables: {TF_CLI_ARGS_init: -backend-config=key=x}", "bundle"},
		{", {dir: app, var_files: [../../x.tfvars]}", "", "app bundle"},
		{", {dir: app, inputs: [../export.sh]}", "before: [./export.sh]", "bundle unset"},
	} {
		const format = "roots: [{dir: '*'}%s]\nops:\n  apply:\n    kind: apply\n    %s\n"
		repo.applyEdits(files{"sluice.yml": fmt.Sprintf(format, test.root, test.op)})
		assertEqual(t, test.root+test.op+": "+joinVolatileNames(repo.loadSet()), test.root+test.op+": "+test.expected)
	}
}

func TestVolatileRootsAreSelectedByEveryChange(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"script/main.tf": formatS3Backend("script") + formatBlock(`data "external" "x"`),
		"reader/main.tf": providerBlock + formatRemoteState(`"script"`),
		"other/main.tf":  providerBlock,
	})
	repo.applyEdits(files{"README.md": "edited"})
	current := repo.loadSet()
	tree, config := repo.openTree("HEAD")
	selection, err := current.SelectChangedSince(t.Context(), tree, config)
	requireNoError(t, err)
	assertEqual(t, listReasons(current.IncludeVolatile(selection)), []string{
		"script/main.tf:7: data.external.x may read any file at plan time, so it is always planned -> script",
		"outputs of script may change -> reader",
	})
}

func TestDeclaredInputs(t *testing.T) {
	t.Parallel()
	const script = providerBlock + "data \"external\" \"x\" {}\nvariable \"unknown\" {}\n"
	repo := newCheckout(t, files{
		"sluice.yml": formatSpec(`roots:
  - {dir: app, workspaces: [dev], inputs: ["../config/{workspace}.txt", "../src", "../services/a*"]}
  - {dir: empty, inputs: []}
  - {dir: moving, inputs: []}`),
		"app/main.tf":          script + formatResource("[file(var.unknown), file(\"../dist/x\")]"),
		"empty/main.tf":        script,
		"moving/main.tf":       script + formatModuleCall("acme/vpc/aws") + formatRemoteState("var.unknown"),
		"config/dev.txt":       "",
		"src/a.py":             "",
		"services/api/main.go": "",
	})
	set := repo.loadSet()
	assertEqual(t, formatVolatileInputs(set.GetRoot("app@dev"))+formatVolatileInputs(set.GetRoot("empty")), "")
	assertEqual(t, len(set.GetRoot("moving").VolatileInputs()), 2)
	for name, expected := range map[string]string{
		"config/dev.txt":       "app@dev",
		"src/NOTES.md":         "app@dev",
		"services/api/new.go":  "app@dev",
		"config/prod.txt":      "",
		"services/web/main.go": "",
	} {
		assertEqual(t, name+": "+joinNames(set.FindRootsReading([]string{name})), name+": "+expected)
	}
}

func TestPathsThatOnlyAProviderReads(t *testing.T) {
	t.Parallel()
	const decoded = "locals {\n  config = yamldecode(file(\"../config.yaml\"))\n}\n"
	newCheckout(t, files{
		"config.yaml":  "a: ../data/a.txt\nb: ../data/b\nc: {code: ../data/c.txt}\nunused: ../data/unused.txt",
		"yaml/main.tf": providerBlock + decoded + formatBlock(`data "local_file" "x"`, "filename = local.config.a"),
		"loop/main.tf": providerBlock + decoded +
			formatBlock(`data "archive_file" "x"`, "for_each = { b = local.config.b }", "source_dir = each.value"),
		"remote/main.tf": providerBlock + decoded +
			formatBlock(`module "m"`, `source = "a/b/c"`, "functions = local.config.c"),
		"bare/main.tf":  providerBlock + formatBlock(`data "archive_file" "x"`, `source_dir = "src"`),
		"whole/main.tf": providerBlock + formatBlock(`data "archive_file" "x"`, "source_dir = path.module"),
		"json/main.tf.json": `{"provider": {"null": {}}, "resource": {"x": {"y": {
			"part": {"text": "${file(\"../data/first\")}"}, "part": {"text": "${file(\"../data/second\")}"}}}}}`,
	}).assertEditsSelect(map[string]string{
		"data/a.txt":         "yaml",
		"data/b/README.md":   "loop",
		"data/c.txt":         "remote",
		"data/unused.txt":    "",
		"bare/src/prompt.md": "bare",
		"bare/README.md":     "",
		"whole/README.md":    "whole",
		"data/first":         "json",
		"data/second":        "json",
	})
}

func TestReaderRunsAfterItsPossibleSources(t *testing.T) {
	t.Parallel()
	const unknown = "variable \"stage\" {}\n"
	set := newCheckout(t, files{
		"network/main.tf":  formatS3Backend("prod/network"),
		"database/main.tf": formatS3Backend("prod/database") + formatRemoteState(`"prod/network"`),
		"app/main.tf":      formatS3Backend("prod/app") + unknown + formatRemoteState(`"${var.stage}/network"`),
		"any/main.tf":      formatS3Backend("any") + unknown + formatRemoteState("var.stage"),
		"after/main.tf":    formatS3Backend("after") + formatRemoteState(`"any"`),
	}).loadSet()
	assertEqual(t, joinNames(set.GetRoot("app").PossibleSources()), "network")
	assertEqual(t, joinNames(set.Roots), "network app database any after")
	assertEqual(t, mapDependencies(set), map[string]string{"database": "network", "after": "any"})
	assertEqual(t, set.GetRoot("after").HasExternalStateReads(), true)
	assertEqual(t, set.GetRoot("database").HasExternalStateReads(), false)

	set = newCheckout(t, files{
		"network/main.tf": "terraform {\n  backend \"s3\" {}\n}\n",
		"app/main.tf":     formatS3Backend("app") + formatRemoteState(`"network"`),
	}).loadSet()
	assertEqual(t, joinNames(set.Roots), "network app")
}

func TestInputPathsAndPrograms(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"app/main.tf": providerBlock + formatModuleCall("acme/vpc/aws") + formatResource(`file("../link/a.txt")`) +
			formatBlock(`data "archive_file" "x"`, `source_dir = "../src"`, `output_path = "x.zip"`),
		"deploy/main.tf": providerBlock + formatBlock(`resource "x" "y"`, formatBlock(`provisioner "local-exec"`)),
		"link":           symlinkPrefix + "data",
		"data/a.txt":     "",
		"src/index.js":   "",
		"unrelated.txt":  "",
	}).loadSet()
	app := set.GetRoot("app")
	assertEqual(t, app.ListInputPaths(), []string{"app", "app/x.zip", "data/a.txt", "link", "src"})
	assertEqual(t, app.ListInputTrees(), []string{"app/x.zip", "src"})
	var entries []string
	for _, entry := range app.ListInputEntries() {
		entries = append(entries, entry.Path)
	}
	assertEqual(t, entries, []string{"app/main.tf", "data/a.txt", "link", "src/index.js"})
	assertEqual(t, []bool{app.RunsPrograms(), set.GetRoot("deploy").RunsPrograms()}, []bool{false, true})
}

func TestProgramMayReadAnyEntryUnlessInputsAreDeclared(t *testing.T) {
	t.Parallel()
	script := providerBlock + formatBlock(`data "external" "x"`)
	set := newCheckout(t, files{
		"sluice.yml":       formatSpec("roots: [{dir: '*'}, {dir: declared, inputs: []}]"),
		"script/main.tf":   script,
		"declared/main.tf": script,
		"plain/main.tf":    providerBlock,
		"vendor/users.txt": "",
		"deploy/main.tf":   providerBlock + formatBlock(`resource "x" "y"`, formatBlock(`provisioner "local-exec"`)),
	}).loadSet()
	for name, expectedCount := range map[string]int{"script": 6, "deploy": 6, "declared": 1, "plain": 1} {
		if entries := set.GetRoot(name).ListInputEntries(); len(entries) != expectedCount {
			t.Errorf("root %s may read %v, expected %d entries", name, entries, expectedCount)
		}
		assertEqual(t, set.GetRoot(name).HasDeclaredInputs(), name == "declared")
	}
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	t.Parallel()
	paths := []string{
		"a.zip", "keep.zip", "sub/a.zip", "sub/b.zip", "top/a", "sub/top/a", "x/build/y/a", "logs/a/b", "logs/keep",
		"{a,b}", "a", "sub/only", "only", "# comment", "deep/x/y/out", "tmp/a/b",
		"tmp/keep", "tmp/a/keep", "any/a", "any/b/keep",
	}
	allFiles := files{
		".gitignore": "# comment\n*.zip\n!keep.zip\n/top\nbuild/\nlogs/*\ntmp/**\n!logs/keep\n" +
			"{a,b}\r\ndeep/**/out  \n!tmp/keep\n!tmp/a/keep\nany/**\n!any/**/\n!any/**/keep\n",
		"sub/.gitignore": "!b.zip\n/only\n",
	}
	for i, name := range paths {
		allFiles[fmt.Sprintf("root%d/main.tf", i)] = providerBlock + formatResource(`fileexists("../`+name+`")`)
	}
	repo := newCheckout(t, allFiles)
	set := repo.loadSet()
	output := repo.RunGit(append([]string{"check-ignore", "--"}, paths...)...)
	ignored := strings.Split(strings.TrimSpace(output), "\n")
	for i, name := range paths {
		if actual := set.GetRoot(fmt.Sprint("root", i)).IsVolatile(); actual != slices.Contains(ignored, name) {
			t.Errorf("%q is treated as ignored: %t, but git check-ignore reports %t", name, actual, !actual)
		}
	}
}
