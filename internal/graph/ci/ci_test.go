package ci_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/ci"
)

// fileMap maps a path to the file's content.
type fileMap map[string]string

func (m fileMap) ReadFile(path string) ([]byte, error) { return []byte(m[path]), nil }

func (m fileMap) ListFiles(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(path string) bool {
		return dir != "." && !strings.HasPrefix(path, dir+"/")
	})
}

// describeGraph reads files, and returns one line for each edge, dangling reference ("?") and read error.
// A trailing "~" marks a cross-pipeline reference.
func describeGraph(files fileMap) string {
	workflowGraph := ci.Read(files, "my infra", []string{"plan"})
	workflowGraph.Nodes = append(workflowGraph.Nodes, graph.Node{ID: graph.FormatOpID("plan")})
	workflowGraph.Normalize()
	var lines []string
	addLine := func(from string, kind graph.EdgeKind, attribute, target string, isCrossPipeline bool) {
		if isCrossPipeline {
			target += " ~"
		}
		lines = append(lines, fmt.Sprintf("%s %s(%s) %s", from, kind, attribute, target))
	}
	for _, edge := range workflowGraph.Edges {
		addLine(edge.From, edge.Kind, edge.ViaAttr, edge.To, edge.CrossPipeline)
	}
	for _, dangling := range workflowGraph.Dangling {
		addLine(dangling.From, dangling.Kind, dangling.Path, "?"+dangling.Value, dangling.CrossPipeline)
	}
	lines = append(lines, workflowGraph.ListReadErrors()...)
	prefixRemover := strings.NewReplacer(".github/workflows/", "", ".gitlab-ci.yml#", "")
	return prefixRemover.Replace("\n" + strings.Join(lines, "\n"))
}

func TestRead(t *testing.T) {
	for name, test := range map[string]struct {
		files    fileMap
		expected string
	}{
		"GitHub and Forgejo": {fileMap{
			".github/workflows/ci.yml": `name: CI
on: push
jobs:
  build:
    steps: [{uses: ./.github/actions/setup}, {uses: ./absent}, {uses: actions/checkout@v4}]
  test: {needs: build, uses: ./.github/workflows/shared.yaml}
  ship: {needs: [test, Build], uses: acme/flows/.github/workflows/shared.yaml@v1}`,
			".github/workflows/shared.yaml": `on: workflow_call
jobs:
  plan:
    steps:
    - run: |
        # sluice run old
        exec sluice run plan --json
        sluice run pln`,
			".github/workflows/after.yml":      "on: {workflow_run: {workflows: [CI, ci]}}",
			".github/actions/setup/action.yml": "runs: {using: composite, steps: [{uses: ./.github/actions/setup}]}",
			".forgejo/workflows/ci.yml":        "jobs: {a: {}, b: {needs: a}}",
		}, `
.forgejo/workflows/ci.yml#b needs(needs) .forgejo/workflows/ci.yml#a
.github/actions/setup/action.yml calls(steps.uses) .github/actions/setup/action.yml
after.yml triggers(on.workflow_run.workflows) ci.yml ~
ci.yml#build calls(steps.uses) .github/actions/setup/action.yml
ci.yml#ship needs(needs) ci.yml#test
ci.yml#test needs(needs) ci.yml#build
ci.yml#test calls(uses) shared.yaml ~
shared.yaml#plan calls(steps.run) op:plan
after.yml triggers(on.workflow_run.workflows) ?ci ~
ci.yml#build calls(steps.uses) ?./absent
ci.yml#ship calls(uses) ?acme/flows/shared.yaml@v1 ~
ci.yml#ship needs(needs) ?Build
shared.yaml#plan calls(steps.run) ?sluice run pln`},

		"a sluice.yml in a directory": {fileMap{".gitlab-ci.yml": `
a: {script: exec sluice -C 'my infra' run plan}
b: {script: sluice -C other run plan}`}, `
a calls(script) op:plan
b calls(script) ?sluice -C other run plan`},

		"GitLab's stages": {fileMap{".gitlab-ci.yml": `stages: [one, empty, two, three]
first: {stage: .pre}
a: {stage: one}
free: {stage: two, needs: []}
c: {stage: three}
lost: {stage: fuor, needs: []}`}, `
a needs(stage) first
c needs(stage) a
c needs(stage) free
lost needs(stage) ?fuor`},

		"GitLab's includes, anchors, extends and references": {fileMap{
			".gitlab-ci.yml": `include: [ci/*.yml, {project: acme/lib, ref: v1, file: [a.yml]}, {local: gone.yml}]
.base: &base {stage: build, needs: []}
build: {<<: *base, parallel: {matrix: [{OS: [linux, mac], ARCH: "x, y"}]}}
unit: {extends: [.needs, .remote], parallel: 3}
e2e:
  needs:
    - !reference [.needs, needs]
    - "build: [mac, x, y]"
    - "build: [bsd, x, y]"
    - unit 2/3
    - unit 2/4
    - {project: acme/lib, ref: main, job: pack}
  script: [!reference [.gone, script]]
child: {needs: [], trigger: {include: child.yml}}
other: {needs: [], trigger: acme/app}`,
			"ci/needs.yml": "spec: {inputs: {}}\n---\n.needs: {needs: [{job: build}]}",
			"child.yml":    "a: {stage: build}\nb: {script: sluice run plan}",
		}, `
.gitlab-ci.yml includes(include) ci/needs.yml ~
child triggers(trigger.include) child.yml ~
e2e extends(!reference) .needs
e2e needs(needs) build
e2e needs(needs) unit
unit extends(extends) .needs
unit needs(needs) build
child.yml#b needs(stage) child.yml#a
child.yml#b calls(script) op:plan
.gitlab-ci.yml includes(include) ?gone.yml ~
.gitlab-ci.yml includes(include.project) ?acme/lib@v1:a.yml ~
e2e extends(!reference) ?[.gone, script]
e2e needs(needs) ?build: [bsd, x, y]
e2e needs(needs) ?unit 2/4
e2e needs(needs.project) ?acme/lib@main:pack ~
other triggers(trigger) ?acme/app ~
unit extends(extends) ?.remote`},

		"files that cannot be read": {fileMap{
			".github/workflows/a.yml": "jobs:\n  a: *gone",
			".github/workflows/b.yml": "a: " + strings.Repeat("[", 200),
			".gitlab-ci.yml":          "a: {extends: b, needs: []}\nb: {extends: a, script: !reference [b, script]}",
		}, `
a extends(extends) b
b extends(extends) a
a.yml cannot be read: a.yml:2: no anchor is named "gone"; put quotes around text that starts with *
b.yml cannot be read: b.yml:1: YAML nesting exceeds 100 levels; flatten it`},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.expected, describeGraph(test.files)); diff != "" {
				t.Error(diff)
			}
			windowsFiles := fileMap{}
			for name, text := range test.files {
				windowsFiles[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			}
			if diff := cmp.Diff(test.expected, describeGraph(windowsFiles)); diff != "" {
				t.Error("with a BOM and CRLF:", diff)
			}
		})
	}
}

func TestAliasExpansionIsLimited(t *testing.T) {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	actual := describeGraph(fileMap{".gitlab-ci.yml": text + "job: {needs: *a39}"})
	if !strings.Contains(actual, "aliases expand to more than") {
		t.Errorf("expected an error about alias expansion, but the graph is:%s", actual)
	}
}
