package roots_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestDiscovery(t *testing.T) {
	t.Parallel()
	cloudBlock := formatBlock("cloud", `organization = "acme"`, `workspaces { name = "one" }`)
	set := newCheckout(t, files{
		".gitignore":                        "ignored/\n",
		"backend/main.tf":                   formatS3Backend("a") + formatModuleCall("../called"),
		"called/main.tf":                    providerBlock,
		"cloud/main.tf":                     formatBlock("terraform", cloudBlock),
		"json/main.tf.json":                 `{"terraform": {"backend": {"gcs": {"bucket": "b", "prefix": "json"}}}}`,
		"library/main.tf":                   formatResource(`"no backend or provider"`),
		"linked/backend.tf":                 symlinkPrefix + "../shared/provider.txt",
		"shared/provider.txt":               providerBlock,
		"live/main.tf":                      "terraform {\n  live {\n    estate = \"prod\"\n  }\n}\n",
		"override/main.tf":                  formatS3Backend("base"),
		"override/a_override.tf":            formatS3Backend("over"),
		"tofu/main.tf":                      formatS3Backend("shadowed"),
		"tofu/main.tofu":                    formatS3Backend("tofu"),
		"équipe nord/main.tf":               "\ufeff" + strings.ReplaceAll(formatS3Backend("é"), "\n", "\r\n"),
		"hidden/.main.tf":                   providerBlock,
		"ignored/main.tf":                   providerBlock,
		"backend/.terraform/modules/m/m.tf": providerBlock,
	}).loadSet()
	states := map[string]string{}
	for _, root := range set.Roots {
		requireNoError(t, root.Err)
		states[root.Name] = root.State
	}
	assertEqual(t, states, map[string]string{
		"backend":     "s3://state/a",
		"cloud":       "remote://acme/one",
		"json":        "gcs://b/json/default.tfstate",
		"linked":      "local://linked/terraform.tfstate",
		"live":        "live://prod",
		"override":    "s3://state/over",
		"tofu":        "s3://state/tofu",
		"équipe nord": "s3://state/é",
	})
}

func TestLaterEntriesOverrideEarlierOnes(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"sluice.yml": formatSpec(`roots:
  - {dir: "live/**", backend_config: {bucket: all}, vars: {size: 1}, var_files: [common.tfvars]}
  - {dir: live/app, name: blue, backend_config: {key: blue}, vars: {peer: {root: live/tenant@dev, output: id}}}
  - {dir: live/app, name: green, backend_config: {key: green}, depends_on: [live/tenant]}
  - {dir: live/tenant, workspaces: [dev, prod], var_files: ["{workspace}.tfvars"]}
  - {dir: ./plain/}
exclude: [live/old]`),
		"live/app/main.tf":     "terraform {\n  backend \"s3\" {}\n}\n",
		"live/tenant/main.tf":  formatS3Backend("tenant"),
		"live/library/main.tf": formatResource("1"),
		"live/old/a/main.tf":   providerBlock,
		"plain/main.tf":        formatResource("1"),
		"unlisted/main.tf":     providerBlock,
	}).loadSet()
	var actual []string
	for _, root := range set.Roots {
		actual = append(actual, fmt.Sprintf("%d %s %s %s %v %v %d",
			root.Wave, root.Name, root.Dir, root.State, root.VarFiles, root.DependsOn, len(root.Vars)))
	}
	assertEqual(t, actual, []string{
		"1 live/tenant@dev live/tenant s3://all/env:/dev/tenant [dev.tfvars] [] 1",
		"1 live/tenant@prod live/tenant s3://all/env:/prod/tenant [prod.tfvars] [] 1",
		"1 plain plain local://plain/terraform.tfstate [] [] 0",
		"2 blue live/app s3://all/blue [common.tfvars] [live/tenant@dev] 2",
		"2 green live/app s3://all/green [common.tfvars] [live/tenant@dev live/tenant@prod] 1",
	})
	matched, err := set.MatchRoots([]string{"live/tenant", "b*"})
	requireNoError(t, err)
	assertEqual(t, listNames(matched), []string{"live/tenant@dev", "live/tenant@prod", "blue"})
	_, err = set.MatchRoots([]string{"blue", "gren"})
	assertContains(t, err, `no root matches "gren"; did you mean "green"?`)
}

func TestSpecInASubdirectory(t *testing.T) {
	t.Parallel()
	tree, config := newCheckout(t, files{
		"infra/app/main.tf": providerBlock + formatModuleCall("../../modules/m"),
		"modules/m/main.tf": formatResource("1"),
		"other/main.tf":     providerBlock,
	}).openTree("")
	set, err := roots.Load(t.Context(), tree, "infra", config)
	requireNoError(t, err)
	root := set.GetRoot("app")
	assertEqual(t, root.Dir, "app")
	assertEqual(t, root.Path, "infra/app")
	assertEqual(t, root.State, "local://infra/app/terraform.tfstate")
	assertEqual(t, listNames(set.FindRootsReading([]string{"modules/m/main.tf", "other/main.tf"})), []string{"app"})
}

func TestLayoutProblems(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"a/main.tf": formatS3Backend("a"),
		"b/main.tf": formatS3Backend("b") + formatRemoteState(`"a"`),
		"c/main.tf": providerBlock,
	})
	for _, test := range []struct{ settings, expected string }{
		{"roots: [{dir: nowhere}]", `sluice.yml:1: roots.0.dir: "nowhere" has no configuration`},
		{
			"roots:\n- {dir: a, depends_on: [bb]}\n- {dir: b}",
			`sluice.yml:2: roots.0.depends_on.0: no root matches "bb"; did you mean "b"?`,
		},
		{"roots: [{dir: a, vars: {x: {root: z, output: o}}}]", `roots.0.vars.x.root: no root is named "z"`},
		{"roots: [{dir: a, name: x}, {dir: b, name: x}]", `roots.1.name: two roots are named "x", in a and b`},
		{
			"roots: [{dir: a, name: x}, {dir: a, name: y}]",
			`roots "x" and "y" have the same state location, s3://state/a`,
		},
		{
			"roots: [{dir: '*'}, {dir: b, backend_config: {key: a}}]",
			`roots.1: roots "a" and "b" have the same state location`,
		},
		{
			"roots: [{dir: '*'}, {dir: a, depends_on: [b]}]",
			`roots.1.depends_on.0: roots depend on each other in a cycle: a -> b -> a`,
		},
		{"roots: [{dir: a, depends_on: [a]}]", `cycle: a -> a`},
		{"canaries: [d]", `canaries.0: no root matches "d"`},
		{"canaries: [b]", `canary "b" depends on "a"`},
		{
			"roots: [{dir: a, workspaces: [x, y]}, {dir: c, vars: {v: {root: a, output: o}}}]",
			`name one of a@x, a@y`,
		},
	} {
		repo.applyEdits(files{"sluice.yml": formatSpec(test.settings)})
		_, err := repo.tryLoadSet()
		if _, ok := errors.AsType[spec.Problems](err); !ok {
			t.Errorf("%s: the error is %v, expected spec.Problems", test.settings, err)
		}
		assertContains(t, err, test.expected)
	}
}

func TestCycleInAnOldCommitDoesNotBlockItsCorrection(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"a/main.tf": formatS3Backend("a") + formatRemoteState(`"b"`),
		"b/main.tf": formatS3Backend("b") + formatRemoteState(`"a"`),
	})
	_, err := repo.tryLoadSet()
	assertContains(t, err, "a/main.tf:7: roots depend on each other in a cycle: a -> b -> a", "defaults = {}")
	selection := repo.selectAfterEdits(files{"a/main.tf": formatS3Backend("a")})
	assertEqual(t, listSelectedNames(selection), []string{"a", "b"})
}

func TestInvalidFileFailsOnlyTheRootsThatReadIt(t *testing.T) {
	t.Parallel()
	deepExpr := strings.Repeat("(", 5000) + "1" + strings.Repeat(")", 5000)
	repo := newCheckout(t, files{
		"fine/main.tf":          providerBlock,
		"own/main.tf":           "\nterraform {\n",
		"caller/main.tf":        providerBlock + formatModuleCall("../m"),
		"m/main.tf":             "\n\nx = = 1\n",
		"json/main.tf":          providerBlock,
		"json/more.tf.json":     "{\n\"locals\": }",
		"vars/main.tf":          providerBlock,
		"vars/terraform.tfvars": "password = \"hunter2\n",
		"cycle/main.tf":         providerBlock + formatModuleCall("../n"),
		"n/main.tf":             formatModuleCall("../cycle"),
		"deep/main.tf":          providerBlock + formatResource(deepExpr),
		"large/main.tf":         providerBlock,
		"large/data.tf":         strings.Repeat("\n", git.MaxFileSize+1),
	})
	set := repo.loadSet()
	requireNoError(t, set.GetRoot("fine").Err)
	for name, expected := range map[string]string{
		"own":    "own/main.tf:2: ",
		"caller": "m/main.tf:3: ",
		"json":   "json/more.tf.json:2: ",
		"vars":   "vars/terraform.tfvars:1: ",
		"cycle":  "n/main.tf:1: modules call each other in a cycle: cycle -> n -> cycle",
		"deep":   "deep/main.tf:3: nested more than 1000 deep",
		"large":  "large/data.tf:1: the file is larger than 16 MiB",
	} {
		assertContains(t, set.GetRoot(name).Err, expected)
	}
	repo.assertEditsSelect(map[string]string{"m/main.tf": "caller", "own/main.tf": "own"})
}

func TestExponentialModuleCallsAreBounded(t *testing.T) {
	t.Parallel()
	allFiles := files{
		"app/main.tf": providerBlock + formatModuleCall("../m0"),
		"m40/main.tf": formatResource(`file("${path.module}/../leaf.txt")`),
	}
	for i := range 40 {
		allFiles[fmt.Sprintf("m%d/main.tf", i)] = strings.Repeat(formatModuleCall(fmt.Sprintf("../m%d", i+1)), 2)
	}
	set := newCheckout(t, allFiles).loadSet()
	assertEqual(t, listNames(set.FindRootsReading([]string{"leaf.txt"})), []string{"app"})
}

func TestUnknownStateLocationIsUniquePerRoot(t *testing.T) {
	t.Parallel()
	partialBackend := formatPartialBackend("terraform.tfstate")
	set := newCheckout(t, files{
		"sluice.yml": formatSpec("roots: [{dir: a}, {dir: b, name: x, workspaces: [dev]}, {dir: b, name: y}]"),
		"a/main.tf":  partialBackend,
		"b/main.tf":  partialBackend,
	}).loadSet()
	assertEqual(t, set.GetRoot("a").State, "root:a")
	assertEqual(t, set.GetRoot("x@dev").State, "root:b//x@dev")
	assertEqual(t, set.GetRoot("y").State, "root:b//y")
}
