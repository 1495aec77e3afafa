package spec_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/sluice-ci/sluice/ops/spec"
)

const sample = `# A comment.
binary: terraform
version: 1.10.0
install: path
x-job: &job
  timeout: 1h
  variables: {REGION: eu-west-1, KEY: {secret: KEY}}
roots:
  - dir: live/café app
    vars:
      size: 3
      engine: 1.10
      account: 012345678901
      big: 9007199254740993
      tags: {a: [true, null]}
      vpc: {root: network, output: id}
ops:
  plan:
    <<: *job
    kind: plan
    timeout: 10m
    trigger: {pull_request: main}
    before_script:
      - |
        echo one
        echo two
  apply:
    kind: apply
    trigger:
      push:
`

func parseValidSpec(t *testing.T, text string) *spec.Spec {
	t.Helper()
	config, err := spec.Parse("sluice.yml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestParse(t *testing.T) {
	config := parseValidSpec(t, sample)
	expected := []spec.Op{{
		Name: "apply", Kind: spec.Apply, Trigger: spec.Trigger{Push: []string{}},
		Finding: spec.FindingReport, Detail: spec.Full,
		Gate: spec.Always, GateName: "approve-apply", GateTimeout: 48 * time.Hour, LockTimeout: 5 * time.Minute,
	}, {
		Name: "plan", Kind: spec.Plan, Trigger: spec.Trigger{PullRequest: []string{"main"}},
		Finding: spec.FindingComment, Detail: spec.Full, Timeout: 10 * time.Minute,
		BeforeScript: []string{"echo one\necho two\n"},
		Variables:    map[string]spec.Variable{"REGION": {Text: "eu-west-1"}, "KEY": {Secret: "KEY"}},
	}}
	if diff := cmp.Diff(expected, config.ListOps()); diff != "" {
		t.Error(diff)
	}
	vars := config.Roots[0].Vars
	for name, expected := range map[string]string{
		"size":    `3`,
		"engine":  `"1.10"`,
		"account": `"012345678901"`,
		"big":     `9007199254740993`,
		"tags":    `{"a":[true,null]}`,
	} {
		if actual := string(vars[name].Value); actual != expected {
			t.Errorf("vars.%s = %s, expected %s", name, actual, expected)
		}
	}
	if vpc := vars["vpc"]; vpc.Root != "network" || vpc.Output != "id" || vpc.Value != nil {
		t.Errorf("vars.vpc = %+v, expected a reference", vpc)
	}
}

func TestParseAcceptsCommonEncodings(t *testing.T) {
	utf16Bytes := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		utf16Bytes = append(utf16Bytes, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":              "\ufeff" + sample,
		"UTF-16":           string(utf16Bytes),
		"document markers": "---\n" + sample + "...\n",
		"no final newline": strings.TrimSpace(sample),
	} {
		expected, actual := parseValidSpec(t, sample), parseValidSpec(t, text)
		if diff := cmp.Diff(expected, actual, cmpopts.IgnoreUnexported(spec.Spec{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	_, err := spec.Parse("sluice.yml", []byte(`version: 1.10
binary: ./tofu
ops:
  Plan:
    kind: plan
    triger: {push: main}
    finding: comment
  apply:
    kind: aply
    timeout: 30
    permissions: write-all
`))
	expected := strings.Join([]string{
		`sluice.yml:1: version: "1.10" is not an exact version such as 1.11.5, with no v`,
		`sluice.yml:2: binary: "./tofu" is not valid here; did you mean "tofu"?`,
		`sluice.yml:4: ops.Plan: "Plan" is not a name of lower-case letters, digits and ` +
			`single hyphens that starts with a letter`,
		`sluice.yml:6: ops.Plan.triger: unknown key; did you mean "trigger"?`,
		`sluice.yml:7: ops.Plan.finding: comment requires pull_request to be the Op's only ` +
			`trigger; use issue or report`,
		`sluice.yml:9: ops.apply.kind: "aply" is not valid here; did you mean "apply"?`,
		`sluice.yml:10: ops.apply.timeout: "30" is not a duration such as 30m or 48h`,
		`sluice.yml:11: ops.apply.permissions: write-all is not allowed; list each scope that ` +
			`the job needs, as in {packages: read}`,
	}, "\n")
	if diff := cmp.Diff(expected, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

func TestInvalidConfigurations(t *testing.T) {
	aliasBomb := "x-0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		aliasBomb += fmt.Sprintf("x-%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	formatOp := func(keys string) string { return "ops: {x: {" + keys + "}}" }
	formatSteps := func(list string) string {
		return formatOp("kind: steps, phases: [{name: All, steps: [" + list + "]}]")
	}
	for _, test := range []struct{ text, expected string }{
		{aliasBomb, "aliases expand to more than"},
		{"exclude: " + strings.Repeat("[", 100_000), "YAML nesting exceeds 64 levels"},
		{"exclude:\n" + strings.Repeat("- ", 1000) + "x", "YAML nesting exceeds 64 levels"},
		{strings.Repeat("# padding\n", 500_000), "larger than 4 MiB"},
		{"exclude: [**/test]", "put quotes around text that starts with *"},
		{"forge: github\nforge: gitlab", `sluice.yml:2: mapping key "forge" already defined`},
		{"forge: github\n---\nbinary: tofu", "sluice.yml:3: a second document"},
		{"ops:\n\tplan: {kind: plan}", "indent with spaces"},
		{"forge:\u00a0github\nbinary: tofu", "a no-break space"},
		{"- forge", "expected a mapping of keys to values, found a list"},
		{"install: {source: x, ref: main}", "a branch or a tag can move"},
		{"install: {url: x}", "install.sha256: is missing"},
		{"tools: {packer: 1.0.0}", "use one of terragrunt, conftest"},
		{`roots: [{dir: 'live\app'}]`, "separate directories with /"},
		{"roots: [{dir: 'live/*', name: app}]", "can match many roots"},
		{"roots: [{dir: a, auth: {aws: {role: x}}}]", "must be an Op name"},
		{"approval: {approvers: [one], rules: [{count: 2}]}", "only 1 are listed"},
		{"mask: {patterns: ['a*']}", "matches empty text"},
		{formatOp("kind: plan, gate: never"), "ops.x.gate: is not valid in this Op of kind plan"},
		{formatOp("kind: apply, trigger: {pull_request: main}"), "is not valid in this Op of kind apply"},
		{formatOp("kind: apply, trigger: {push: [a, b]}"), "exactly one branch"},
		{formatOp("kind: watch, trigger: {schedule: '@daily'}"), "five fields"},
		{formatOp("kind: watch, trigger: {schedule: 'TZ=UTC'}"), "five fields"},
		{formatOp("kind: watch, trigger: {schedule: '61 * * * *'}"), "not a valid cron"},
		{formatOp("kind: watch, trigger: {schedule: '0 0 31 2 *'}"), "matches no calendar date"},
		{formatOp("kind: destroy, gate: never"), "a destroy or an adoption always waits"},
		{formatOp("kind: destroy, trigger: {push: main}"), "started manually"},
		{formatOp("kind: apply, compensate: true"), "needs a command"},
		{formatOp("kind: apply, depends: x"), "dependency cycle: x -> x"},
		{"ops: {a: {kind: plan}, b: {kind: apply, depends: a}}", "a applies nothing"},
		{formatOp("kind: steps"), "phases: is missing"},
		{formatSteps("{apply: plan.tfplan}"), "TF101: "},
		{formatSteps("{apply: p.file}, {id: p, plan: app}"), "TF101: "},
		{formatSteps("{id: p, run: x}, {apply: p.file}"), "TF101: "},
		{formatSteps("{id: p, plan: app}, {apply: p.file}, {apply: p.file}"), "already applies p.file"},
		{formatSteps("{id: p, plan: app}, {apply: p.file, profile: long-infra}"), "never retried"},
		{formatSteps("{id: p, plan: app}, {run: x, inputs: {A: p.file}}"), "only for show, gate and apply"},
		{formatSteps("{id: p, plan: app}, {run: x, inputs: {A: p.chnged}}"), `did you mean "changed"`},
		{formatSteps("{plan: app, run: x}"), "exactly one of"},
		{formatOp("kind: plan, setup: [{name: empty}]"), "either uses or run"},
		{formatOp(`kind: plan, image: "a\nb"`), "one line"},
		{formatOp("kind: plan, variables: {A: {secret: 'a b'}}"), "letters, digits and underscores"},
	} {
		_, err := spec.Parse("sluice.yml", []byte(test.text))
		if _, ok := errors.AsType[spec.Problems](err); !ok || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%.60q: the error is %v, expected a problem with %q", test.text, err, test.expected)
		}
	}
}

// After random edits, Parse must return either a Spec or Problems, and must not panic.
func TestRandomlyEditedFiles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := sample
		for range rapid.IntRange(1, 4).Draw(t, "edits") {
			offset := rapid.IntRange(0, len(text)).Draw(t, "offset")
			deletedLength := rapid.IntRange(0, min(12, len(text)-offset)).Draw(t, "deletedLength")
			characters := rapid.RuneFrom([]rune("{}[]:,&*!|>-?#'\" \n\ta1"))
			inserted := rapid.StringOfN(characters, 0, 3, -1).Draw(t, "inserted")
			text = text[:offset] + inserted + text[offset+deletedLength:]
		}
		config, err := spec.Parse("sluice.yml", []byte(text))
		if _, hasProblems := errors.AsType[spec.Problems](err); (config != nil) == hasProblems {
			t.Fatalf("Parse returned %v and error %v, expected exactly one of them", config, err)
		}
	})
}

func TestFindDirectoryStopsAtTheCheckoutRoot(t *testing.T) {
	parentDir := t.TempDir()
	for _, dir := range []string{"plain/deep", "checkout/.git", "checkout/deep"} {
		if err := os.MkdirAll(filepath.Join(parentDir, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(parentDir, spec.FileName), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if dir, err := spec.FindDirectory(filepath.Join(parentDir, "plain/deep")); dir != parentDir {
		t.Errorf("found %q, %v; expected %s", dir, err, parentDir)
	}
	if dir, err := spec.FindDirectory(filepath.Join(parentDir, "checkout/deep")); !errors.Is(err, spec.ErrNotFound) {
		t.Errorf("found %q, %v outside the checkout", dir, err)
	}
}

func TestMatch(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		expected      bool
	}{
		{"live/**", "live/a/b", true},
		{"live/*", "live/a/b", false},
		{"./live/app/", "live/app", true},
		{"live/app", "live/app@dev", true},
		{"live/app@prod", "live/app@dev", false},
		{"**/*@prod", "live/app@prod", true},
		{"live/app", "live/apple", false},
		{"a[1]", "a[1]", true},
	} {
		if actual := spec.Match([]string{test.pattern}, test.name); actual != test.expected {
			t.Errorf("Match(%q, %q) = %v, expected %v", test.pattern, test.name, actual, test.expected)
		}
	}
}
