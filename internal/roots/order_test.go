package roots_test

import (
	"testing"

	"github.com/sluice-ci/sluice/internal/roots"
)

func TestOrderFromRemoteState(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"sluice.yml": formatSpec(`roots:
  - {dir: '*'}
  - {dir: named, var_files: [../prod.tfvars]}
  - {dir: spaces, workspaces: [dev]}
  - {dir: tenant, workspaces: [dev, prod]}`),
		"prod.tfvars":    `key = "net"`,
		"net/main.tf":    formatS3Backend("net") + formatRemoteState(`"net"`),
		"dns/main.tf":    formatS3Backend("dns"),
		"tenant/main.tf": formatS3Backend("tenant"),
		"disk/main.tf":   providerBlock,
		"default/main.tf": providerBlock + formatRemoteState("local.key") +
			formatBlock("locals", "key = lower(var.key)") + `variable "key" { default = "NET" }`,
		"named/main.tf":           providerBlock + formatRemoteState("var.key") + `variable "key" { default = "dns" }`,
		"auto/main.tf":            providerBlock + formatRemoteState("var.key") + `variable "key" {}`,
		"auto/terraform.tfvars":   `key = "net"`,
		"auto/a.auto.tfvars.json": `{"key": "dns"}`,
		"module/main.tf":          providerBlock + formatModuleCall("../reader", `key = "dns"`),
		"reader/main.tf":          formatRemoteState("var.key") + `variable "key" {}`,
		"yaml/main.tf":            providerBlock + formatRemoteState(`yamldecode(file("c.yaml")).upstream`),
		"yaml/c.yaml":             "upstream: net\n",
		"json/main.tf.json": `{"provider": {"null": {}}, "locals": {"k": "dns"},
			"data": {"terraform_remote_state": {"up": {"backend": "s3",
				"config": {"bucket": "state", "key": "${lookup({a = local.k}, \"a\")}"}}}}}`,
		"each/main.tf": providerBlock + `data "terraform_remote_state" "up" {
  for_each = { a = { key = "net" }, b = { key = "dns" } }
  backend  = "s3"
  config   = { bucket = "state", key = lookup(each.value, "key") }
}`,
		"off/main.tf": providerBlock + `data "terraform_remote_state" "up" {
  count   = 0
  backend = "s3"
  config  = { bucket = "state", key = "net" }
}`,
		"spaces/main.tf": providerBlock + `data "terraform_remote_state" "up" {
  backend   = "s3"
  workspace = terraform.workspace
  config    = { bucket = "state", key = "tenant" }
}`,
		"local/main.tf": providerBlock + `data "terraform_remote_state" "up" {
  backend = "local"
  config  = { path = "${path.module}/../disk/terraform.tfstate" }
}`,
		"lost/main.tf":    providerBlock + formatRemoteState(`"elsewhere"`),
		"unknown/main.tf": providerBlock + formatRemoteState("var.key") + `variable "key" {}`,
		"try/main.tf":     providerBlock + formatRemoteState(`try(uuid(), "net")`),
	}).loadSet()
	assertEqual(t, mapDependencies(set), map[string]string{
		"default":    "net",
		"named":      "net",
		"auto":       "dns",
		"module":     "dns",
		"yaml":       "net",
		"json":       "dns",
		"each":       "dns net",
		"spaces@dev": "tenant@dev",
		"local":      "disk",
	})
	assertEqual(t, len(set.UnresolvedReads), 3)
	assertContains(t, set.UnresolvedReads,
		"lost/main.tf:2: lost: data.terraform_remote_state.up reads s3://state/elsewhere, which is no root's state",
		"unknown/main.tf:2: unknown: data.terraform_remote_state.up reads a state whose location is not known",
		"try/main.tf:2")
}

func TestPartialBackendIsMatchedByKey(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"a/main.tf":      formatPartialBackend("a") + formatRemoteState(`"b"`),
		"b/main.tf":      formatPartialBackend("b") + formatRemoteState(`"a"`),
		"twin1/main.tf":  formatPartialBackend("twin"),
		"twin2/main.tf":  formatPartialBackend("twin"),
		"reader/main.tf": providerBlock + formatRemoteState(`"twin"`),
	})
	set := repo.loadSet()
	// Both edges are optional, so one is dropped from the order. Its reader is still selected.
	assertEqual(t, mapDependencies(set), map[string]string{"b": "a"})
	assertContains(t, set.UnresolvedReads, "would make a cycle: a -> b -> a", "may be the state of twin1 or twin2")
	repo.assertEditsSelect(map[string]string{"b/main.tf": "a b", "twin2/main.tf": "twin2 reader"})
}

func TestReadWithDefaultsIsDroppedFromACycle(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"a/main.tf": formatS3Backend("a") + formatRemoteState(`"b"`),
		"b/main.tf": formatS3Backend("b") + formatRemoteState(`"a"`, "defaults = {}"),
	}).loadSet()
	assertEqual(t, mapDependencies(set), map[string]string{"a": "b"})
}

func TestGroupIntoWaves(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"sluice.yml": formatSpec(`canaries: [x, y]
roots: [{dir: '*'}, {dir: '[abc]', depends_on: [a]}, {dir: c, depends_on: [b]}, {dir: y, depends_on: [x]}]`),
		"a/main.tf": providerBlock,
		"b/main.tf": providerBlock,
		"c/main.tf": providerBlock,
		"d/main.tf": providerBlock,
		"x/main.tf": providerBlock,
		"y/main.tf": providerBlock,
	}).loadSet()
	listWaves := func(patterns ...string) (waves [][]string) {
		matches, err := set.MatchRoots(patterns)
		requireNoError(t, err)
		for _, wave := range roots.GroupIntoWaves(matches) {
			waves = append(waves, listNames(wave))
		}
		return waves
	}
	assertEqual(t, listWaves(), [][]string{{"x"}, {"y"}, {"a", "d"}, {"b"}, {"c"}})
	assertEqual(t, listWaves("c", "d"), [][]string{{"c", "d"}})
	assertEqual(t, listWaves("a", "c", "y"), [][]string{{"y"}, {"a"}, {"c"}})
	assertEqual(t, listNames(set.IncludeDownstream([]*roots.Root{set.GetRoot("a")})), []string{"a", "b", "c"})
}

func TestCloneWithDependencies(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"sluice.yml": formatSpec("canaries: [c]"),
		"a/main.tf":  formatS3Backend("a"),
		"b/main.tf":  formatS3Backend("b") + formatRemoteState(`"a"`),
		"c/main.tf":  formatS3Backend("c"),
	}).loadSet()
	clone, err := set.CloneWithDependencies(map[string][]string{"c": {"*"}})
	requireNoError(t, err)
	assertEqual(t, mapDependencies(clone), map[string]string{"b": "a", "c": "a b"})
	assertEqual(t, joinNames(clone.Roots), "a b c")
	assertEqual(t, mapDependencies(set), map[string]string{"b": "a"})
	assertEqual(t, joinNames(set.Roots), "c a b")

	_, err = set.CloneWithDependencies(map[string][]string{"a": {"b"}})
	assertContains(t, err, "in a cycle: a -> b -> a")
}
