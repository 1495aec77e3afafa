package roots_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots"
)

func TestReasonsTraceAFileToItsRoot(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"net/main.tf":           formatS3Backend("net") + formatModuleCall("../modules/vpc"),
		"app/main.tf":           providerBlock + formatRemoteState(`"net"`),
		"modules/vpc/main.tf":   formatModuleCall("../label"),
		"modules/label/main.tf": formatResource(`file("${path.module}/../../names.txt")`),
		"names.txt":             "",
	})
	selection := repo.selectAfterEdits(files{"names.txt": deleted, "net/new.tf": ""})
	assertEqual(t, listReasons(selection), []string{
		"net/new.tf added -> net",
		"names.txt removed -> file() at modules/label/main.tf:2 -> module modules/label -> module modules/vpc -> net",
		"outputs of net may change -> app",
	})
	assertEqual(t, []bool{selection.Roots[0].IsDirect, selection.Roots[1].IsDirect}, []bool{true, false})
}

func TestMovedAndRemovedRoots(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"old/main.tf":  formatS3Backend("moved"),
		"dead/main.tf": formatS3Backend("dead"),
		"same/main.tf": formatS3Backend("one"),
	})
	selection := repo.selectAfterEdits(files{
		"old":           deleted,
		"dead":          deleted,
		"new/main.tf":   formatS3Backend("moved"),
		"fresh/main.tf": providerBlock,
		"same/main.tf":  formatS3Backend("two"),
	})
	assertEqual(t, listReasons(selection), []string{
		"fresh is new",
		"old was renamed -> new",
		"state moves from s3://state/one to s3://state/two -> same",
		"same/main.tf changed -> same",
	})
	assertEqual(t, selection.Removed, []roots.RemovedRoot{
		{Name: "dead", Dir: "dead", State: "s3://state/dead"},
		{Name: "old", Dir: "old", State: "s3://state/moved", RenamedTo: "new"},
	})
}

func TestChangedSettingsSelectRoots(t *testing.T) {
	t.Parallel()
	const specText = `binary: tofu
version: 1.11.5
roots:
  - {dir: b}
  - dir: a
    vars: {size: 1}
    var_files: [x.tfvars, y.tfvars]
    backend_config: {region: one}
    unstable: [var.x]
    auth: {plan: {aws: {role: own, region: r}}}
ops:
  plan: {kind: plan}
  ship:
    kind: apply
    gate: always
    roots: [b]
    variables: {TF_VAR_x: first, OTHER: text}
    auth: {aws: {role: shared, region: r}}
`
	repo := newCheckout(t, files{
		"sluice.yml": specText,
		"a/main.tf":  formatS3Backend("a"),
		"b/main.tf":  formatS3Backend("b"),
	})
	for replacement, expected := range map[[2]string]string{
		{"tofu", "terraform"}:                        "setting binary changed -> a; setting binary changed -> b",
		{"1.11.5", "1.11.6"}:                         "setting version changed -> a; setting version changed -> b",
		{"size: 1", "size: 2"}:                       "setting vars.size changed -> a",
		{"x.tfvars, y.tfvars", "y.tfvars, x.tfvars"}: "setting var_files changed -> a",
		{"region: one", "region: two"}:               "setting backend_config changed -> a",
		{"role: own", "role: other"}:                 "setting auth changed -> a",
		{"role: shared", "role: other"}:              "setting auth changed -> b",
		{"first", "second"}:                          "setting variables changed -> b",
		{"gate: always", "before_script: [make]"}:    "setting before_script changed -> b",
		{"OTHER: text", "OTHER: more"}:               "setting variables changed -> b",
		{"gate: always", "before: [make]"}:           "setting before changed -> b",
		{"gate: always", "setup: [{run: make}]"}:     "setting setup changed -> b",
		{"gate: always", "pass_env: [GITHUB_TOKEN]"}: "setting pass_env changed -> b",
		{"gate: always", "image: alpine"}:            "setting image changed -> b",
		{"gate: always", "upgrade: true"}:            "setting upgrade changed -> b",
		{"{dir: b}", "{dir: b, inputs: []}"}:         "setting inputs changed -> b",
		{"gate: always", "after: [make]"}:            "",
		{"gate: always", "environment: prod"}:        "",
		{"gate: always", "timeout: 2h"}:              "",
		{"var.x", "var.y"}:                           "",
		{"{dir: b}", "{dir: b, depends_on: [a]}"}:    "",
		{"ship:", "deploy:"}:                         "",
		{"gate: always", "gate: never"}:              "",
	} {
		edited := strings.Replace(specText, replacement[0], replacement[1], 1)
		assertEqual(t, strings.Join(listReasons(repo.selectAfterEdits(files{"sluice.yml": edited})), "; "), expected)
	}
}
