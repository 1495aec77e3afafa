package roots_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestFilesInRootAndModuleDirectories(t *testing.T) {
	t.Parallel()
	newCheckout(t, files{
		"sluice.yml": formatSpec(`roots:
  - {dir: '**'}
  - {dir: app/inner, workspaces: [dev, prod], var_files: ['{workspace}.tfvars']}`),
		"app/main.tf":          providerBlock + formatModuleCall("../m"),
		"app/both.tf":          "",
		"app/both.tofu":        "",
		"app/inner/main.tf":    providerBlock,
		"app/unused/main.tf":   "",
		"m/main.tf":            formatModuleCall("./sub"),
		"m/sub/main.tf":        "",
		"m/examples/a/main.tf": "",
	}).assertEditsSelect(map[string]string{
		"app/new_override.tf":     "app",
		"app/both.tofu":           "app",
		"app/both.tf":             "",
		"app/terraform.tfvars":    "app",
		"app/a.auto.tfvars":       "app",
		"app/other.tfvars":        "",
		"app/.terraform.lock.hcl": "app",
		"m/.terraform.lock.hcl":   "",
		"m/terraform.tfvars":      "",
		"app/scripts/run.sh":      "app",
		"m/sub/main.tf":           "app",
		"m/src/index.js":          "app",
		"app/README.md":           "",
		"m/docs/diagram.png":      "",
		"app/main.tftest.hcl":     "",
		"app/terraform.tfstate":   "",
		"app/unused/data.txt":     "",
		"m/examples/a/main.tf":    "",
		"app/inner/dev.tfvars":    "app/inner@dev",
		"app/inner/main.tf":       "app/inner@dev app/inner@prod",
		"sluice.yml":              "",
	})
}

func TestTerraformIgnoresTofuFiles(t *testing.T) {
	t.Parallel()
	newCheckout(t, files{
		"sluice.yml":     formatSpec("binary: terraform"),
		"app/main.tf":    providerBlock,
		"app/main.tofu":  "",
		"only/main.tofu": providerBlock,
	}).assertEditsSelect(map[string]string{"app/main.tf": "app", "app/main.tofu": "", "only/main.tofu": ""})
}

func TestRootInTheTopDirectory(t *testing.T) {
	t.Parallel()
	newCheckout(t, files{
		"main.tf":   providerBlock + formatResource("basename(abspath(path.root))"),
		"a/main.tf": providerBlock,
	}).assertEditsSelect(map[string]string{
		"main.tf":                    ".",
		"x/y.sh":                     ".",
		"a/y.sh":                     "a",
		".github/workflows/plan.yml": "",
		"LICENSE":                    "",
	})
}

// Each case is a root with one expression, and the subset of paths that the root may read.
func TestPathExpressions(t *testing.T) {
	t.Parallel()
	const variables = `
variable "unknown" {}
variable "name" { default = "a" }
variable "nothing" { default = null }
variable "object" {
  type    = object({ file = optional(string, "../data/a.json") })
  default = {}
}
locals {
  top    = "${path.module}/.."
  data   = "${local.top}/data"
  prefix = "name"
  file   = "${local.data}/${var.unknown}.json"
}
`
	paths := []string{
		"data/a.json",
		"data/b.json",
		"data/c.txt",
		"data/notes.md",
		"data/absent.json",
		"other/a.json",
		"my files/é.sh",
		"README.md",
	}
	cases := map[string]struct{ expr, expected string }{
		"nothing":  {`"${local.prefix}/data ${path.module}"`, ""},
		"literal":  {`file("../data/a.json")`, "data/a.json"},
		"absent":   {`fileexists("${path.root}/../data/absent.json")`, "data/absent.json"},
		"static":   {`filebase64sha256("${local.data}/${var.name}.json")`, "data/a.json"},
		"absolute": {`filemd5(abspath("${path.cwd}/${path.module}/../data/a.json"))`, "data/a.json"},
		"optional": {`file(var.object.file)`, "data/a.json"},
		"null":     {`var.nothing == null ? "" : file(var.nothing)`, ""},
		"outside":  {`[file("/etc/hosts"), file("../../data/a.json"), file(pathexpand("~/.ssh/id"))]`, ""},
		"either":   {`file(var.unknown ? "../data/a.json" : "../other/a.json")`, "data/a.json,other/a.json"},
		"prefix": {
			`file("../data/${var.unknown}")`,
			"data/a.json,data/b.json,data/c.txt,data/notes.md,data/absent.json",
		},
		"ends":   {`file(local.file)`, "data/a.json,data/b.json,data/absent.json"},
		"format": {`file(format("%s/a%s", local.data, var.unknown))`, "data/a.json,data/absent.json"},
		"join":   {`file(join("/", [path.module, "..", "other", var.unknown]))`, "other/a.json"},
		"unknown": {
			`file(var.unknown)`,
			"data/a.json,data/b.json,data/c.txt,data/absent.json,other/a.json,my files/é.sh",
		},
		"readme":    {`file("../README.md")`, "README.md"},
		"for":       {`[for n in ["a", "b"] : file("../data/${n}.json")]`, "data/a.json,data/b.json"},
		"fileset":   {`[for f in fileset(path.module, "../data/*.{txt,md}") : file(f)]`, "data/c.txt,data/notes.md"},
		"template":  {`templatefile("../t.tftpl", { dir = "other" })`, "other/a.json"},
		"directory": {`local.data`, "data/a.json,data/b.json,data/c.txt,data/notes.md,data/absent.json"},
		"built":     {`"${local.top}/other"`, "other/a.json"},
		"command":   {`"sh ${path.module}/../data/c.txt --in=../other/a.json"`, "data/c.txt,other/a.json"},
		"heredoc":   {"<<-EOT\n  cat '${abspath(path.root)}/../data/${var.name}.json'\n  EOT", "data/a.json"},
		"dotted":    {`"./../other"`, "other/a.json"},
		"parent":    {`"${trimsuffix(path.module, "/")}/../other"`, "other/a.json"},
		"formatted": {`format("../data/%s.json", var.name)`, "data/a.json"},
		"joined":    {`join("/", ["..", "other"])`, "other/a.json"},
		"trimmed":   {`trimprefix(var.name, "../")`, ""},
		"spaces":    {`"${path.module}/../my files/é.sh"`, "my files/é.sh"},
	}
	allFiles := files{"t.tftpl": `${file("../${dir}/a.json")} ${templatefile("../t.tftpl", {})}`}
	for _, name := range paths {
		allFiles[name] = "{}"
	}
	delete(allFiles, "data/absent.json")
	for name, test := range cases {
		declarations := variables
		if name != "optional" { // A default that looks like a path counts as one.
			declarations = strings.Replace(variables, "../data/a.json", "", 1)
		}
		allFiles[name+"/main.tf"] = providerBlock + formatResource(test.expr) + declarations
	}
	set := newCheckout(t, allFiles).loadSet()
	for name, test := range cases {
		requireNoError(t, set.GetRoot(name).Err)
		readPaths := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return !slices.Contains(set.FindRootsReading([]string{path}), set.GetRoot(name))
		})
		if actual := strings.Join(readPaths, ","); actual != test.expected {
			t.Errorf("%s may read %q, expected %q", test.expr, actual, test.expected)
		}
	}
}

func TestPathsThroughModulesAndLoops(t *testing.T) {
	t.Parallel()
	newCheckout(t, files{
		"one/main.tf":  providerBlock + formatModuleCall("../m", `name = "a"`),
		"many/main.tf": providerBlock + formatModuleCall("../m", `for_each = toset(["b", "c"])`, "name = each.key"),
		"none/main.tf": providerBlock + formatModuleCall("../m", "for_each = {}", "name = each.key"),
		"m/main.tf":    "variable \"name\" {}\n" + formatResource(`file("${path.module}/../data/${var.name}")`),
		"json/main.tf.json": `{"provider": {"null": {}}, "resource": {"x": {"y": {
			"nested": [{"text": "a\n\"${file(\"../data/j\")}\""}]}}}}`,
		"dynamic/main.tf": providerBlock + `resource "x" "y" {
  dynamic "part" {
    for_each = ["d"]
    content { body = file("../data/${part.value}") }
  }
}`,
		"source/main.tf": providerBlock + "locals {\n  m = \"../n\"\n}\nmodule \"m\" {\n  source = local.m\n}\n",
		"n/main.tf":      providerBlock,
	}).assertEditsSelect(map[string]string{
		"data/a":    "one",
		"data/c":    "many",
		"data/d":    "dynamic",
		"data/j":    "json",
		"data/z":    "",
		"m/main.tf": "many none one",
		"n/main.tf": "source",
	})
}

func TestUnknownPathAffectsTheFingerprintButNotTheInputDigest(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"app/main.tf": providerBlock + formatResource("file(var.x)") + `variable "x" {}`,
		"far/a.txt":   "",
	})
	before := repo.loadSet().GetRoot("app")
	selection := repo.selectAfterEdits(files{"far/a.txt": "edited"})
	assertEqual(t, listReasons(selection), []string{
		"far/a.txt changed -> file() at app/main.tf:3, whose path is unknown -> app",
	})
	assertEqual(t, selection.Roots[0].Root.ComputeInputDigest(), before.ComputeInputDigest())
	repo.applyEdits(files{"credentials-of-this-job.json": "{}"})
	after := repo.loadSet().GetRoot("app")
	assertEqual(t, after.ComputeFingerprint(), before.ComputeFingerprint())
	assertEqual(t, after.ListUncommittedInputs(), nil)
}

func TestSymlinks(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"a/main.tf":              providerBlock,
		"a/common.tf":            symlinkPrefix + "../hop.tf",
		"hop.tf":                 symlinkPrefix + "shared/common.tf",
		"shared/common.tf":       "",
		"shared/other.tf":        "",
		"b/main.tf":              providerBlock + formatModuleCall("./modules/m"),
		"b/modules":              symlinkPrefix + "../modules",
		"modules/m/main.tf":      formatModuleCall("../n"),
		"modules/n/main.tf":      "",
		"modules/unused/main.tf": "",
		"c/main.tf":              providerBlock + formatResource(`file("loop/x")`),
		"c/loop":                 symlinkPrefix + "pool",
		"c/pool":                 symlinkPrefix + "loop",
		"c/up":                   symlinkPrefix + ".",
		"c/out":                  symlinkPrefix + "/etc",
		"d/main.tf":              providerBlock,
		"d/scripts":              symlinkPrefix + "../scripts",
		"scripts/run.sh":         "",
	})
	repo.assertEditsSelect(map[string]string{
		"shared/common.tf":       "a",
		"shared/other.tf":        "",
		"modules/n/main.tf":      "b",
		"modules/unused/main.tf": "",
		"scripts/run.sh":         "d",
	})
	selection := repo.selectAfterEdits(files{"hop.tf": symlinkPrefix + "shared/other.tf"})
	assertEqual(t, listSelectedNames(selection), []string{"a"})
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	library := testenv.NewCheckout(t, map[string]string{"m/main.tf": ""})
	repo := newCheckout(t, files{
		"app/main.tf":   providerBlock + formatModuleCall("../vendor/m"),
		"other/main.tf": providerBlock,
	})
	repo.RunGit("-c", "protocol.file.allow=always", "submodule", "add", library.Origin, "vendor")
	repo.Commit("Add a submodule")
	before := repo.loadSet()
	assertEqual(t, before.GetRoot("app").ListUncommittedInputs(), nil)
	repo.applyEdits(files{"vendor/m/main.tf": "# edited"})
	assertEqual(t, repo.loadSet().GetRoot("app").ListUncommittedInputs(), []string{"vendor"})
	repo.RunGit("-C", "vendor", "commit", "--all", "--message", "Edit")
	assertEqual(t, listReasons(repo.selectAfterEdits(nil)), []string{"vendor changed -> module vendor/m -> app"})
	repo.applyEdits(files{"sluice.yml": formatSpec("roots: [{dir: vendor/m}]")})
	_, err := repo.tryLoadSet()
	assertContains(t, err, `"vendor/m" is in the submodule "vendor"`)
}

func TestListUncommittedInputs(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"sluice.yml":  formatSpec("roots: [{dir: app, var_files: [secret.tfvars]}]"),
		".gitignore":  "override.tf\n*.tfvars\nbuild/\n",
		"app/main.tf": providerBlock + formatModuleCall("../m"),
		"app/old.tf":  "",
		"m/main.tf":   "",
	})
	before := repo.loadSet().GetRoot("app")
	repo.applyEdits(files{
		"app/.terraform.lock.hcl":                       "",
		"app/terraform.tfstate":                         "{}",
		"app/terraform.tfstate.backup":                  "{}",
		"app/.terraform/x":                              "",
		"app/terraform.tfstate.d/dev/terraform.tfstate": "{}",
		"app/.terraform.tfstate.lock.info":              "{}",
		"app/secret.tfvars":                             "",
		"app/a.auto.tfvars":                             "",
		"app/README.md":                                 "",
		"app/build/x.zip":                               "",
		"elsewhere.txt":                                 "",
	})
	after := repo.loadSet().GetRoot("app")
	assertEqual(t, after.ListUncommittedInputs(), nil)
	assertEqual(t, after.ComputeFingerprint(), before.ComputeFingerprint())
	repo.applyEdits(files{"app/old.tf": deleted, "app/new.tf": "", "m/main.tf": "# edited", "m/override.tf": ""})
	assertEqual(t, repo.loadSet().GetRoot("app").ListUncommittedInputs(), []string{
		"app/new.tf",
		"app/old.tf",
		"m/main.tf",
		"m/override.tf",
	})
}

func TestEveryCheckoutHasTheSameFingerprint(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"app/main.tf": providerBlock + formatResource(`file("${path.cwd}/../${trimspace(file("name"))}")`),
		"app/name":    "a.txt\n",
		"a.txt":       "1\n",
	})
	computeFingerprint := func(source checkout) string { return source.loadSet().GetRoot("app").ComputeFingerprint() }
	repo.Push()
	clone := checkout{repo.Clone("--config", "core.autocrlf=true"), t}
	assertEqual(t, computeFingerprint(clone), computeFingerprint(repo))
	repo.applyEdits(files{"a.txt": "2\n"})
	clone.applyEdits(files{"a.txt": "2\r\n"})
	repo.Commit("Edit")
	assertEqual(t, computeFingerprint(clone), computeFingerprint(repo))
}

func TestListSensitiveValues(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"sluice.yml": formatSpec(`roots:
  - {dir: app, var_files: [../secret.tfvars], vars: {password: from-vars, open: plain}}`),
		".gitignore": "secret*",
		"app/main.tf": `variable "password" {
  sensitive = true
  default   = "from-default"
}
variable "keys" { sensitive = true }
variable "named" { default = "from-named" }
variable "open" { default = "plain" }`,
		"app/terraform.tfvars":        `keys = { a = ["from-tracked", 1234, true] }`,
		"app/secret.auto.tfvars.json": `{"password": "from-${ignored}"}`,
		"secret.tfvars":               "password = <<EOT\nfrom-heredoc\nEOT",
	})
	environ := []string{`TF_VAR_keys=["from-env"]`, "TF_VAR_open=plain", "TOKEN=from-token"}
	actual := repo.loadSet().GetRoot("app").ListSensitiveValues(environ, []string{"named", "TOKEN"})
	assertEqual(t, actual, []string{
		"1234",
		`["from-env"]`,
		"from-${ignored}",
		"from-default",
		"from-env",
		"from-heredoc\n",
		"from-named",
		"from-token",
		"from-tracked",
		"from-vars",
	})
}
