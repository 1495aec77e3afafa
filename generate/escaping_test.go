package generate_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/spec"
)

// newSpecialTextGenerator generates concatenations of fragments and of text that is special to YAML or a shell.
func newSpecialTextGenerator(fragments ...string) *rapid.Generator[string] {
	fragments = append(fragments, "a", "1", "e", "é", "no", ".", "-", "+", "!", "#", "'", `"`, "`",
		"$", "$HOME", "$(id)", "%", "&&", "||", "(", ")", "{", "}}", "]", ",", ";", "=")
	joinParts := func(parts []string) string { return strings.Join(parts, "") }
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(fragments), 1, 6), joinParts)
}

// requireNoExpression returns value as a string, and fails the test if a runner would evaluate part of it.
func requireNoExpression(t *rapid.T, value any) string {
	if strings.Contains(value.(string), "${{") {
		t.Fatalf("%q would be evaluated", value)
	}
	return value.(string)
}

func TestSpecTextIsNeverEvaluated(outerT *testing.T) {
	singleLineText := newSpecialTextGenerator(" ", ": ", `\`, "*", "${{ github.token }}", "${{")
	rapid.Check(outerT, func(t *rapid.T) {
		forgeKind := rapid.SampledFrom(forges).Draw(t, "forge")
		name := singleLineText.Draw(t, "name")
		text := newSpecialTextGenerator("\n", " ", "\t", "${{ secrets.A }}").Draw(t, "text")
		dir := "d" + singleLineText.Draw(t, "dir")
		op := spec.Op{Kind: spec.Apply, Image: name, Variables: map[string]spec.Variable{"NO": {Text: text}}}
		config := &spec.Spec{Ops: map[string]spec.Op{"op": op}}
		output, err := generate.Generate(config, newOptions(forgeKind, dir))
		mayBeInvalid := strings.Contains(name+text, "$") || strings.TrimSpace(name) == ""
		if _, isRejected := errors.AsType[spec.Problems](err); isRejected && mayBeInvalid {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		getValue := func(path ...any) any { return lookupYAML(outerT, output.Files[0].Content, path...) }
		var image, variable, command string
		if forgeKind == forge.GitLab {
			image = getValue("sluice:op", "image", "name").(string)
			command = getValue("sluice:op", "script", -1).(string)
			variable = getValue("sluice:op", "variables", "NO", "value").(string)
			isExpanded := getValue("sluice:op", "variables", "NO", "expand") != false
			if strings.Contains(image, "$") || strings.Contains(variable, "$") && isExpanded {
				t.Fatalf("GitLab would expand:\n%s", output.Files[0].Content)
			}
		} else {
			image = requireNoExpression(t, getValue("jobs", "op", "container", "image"))
			variable = requireNoExpression(t, getValue("jobs", "op", "env", "NO"))
			command = requireNoExpression(t, getValue("jobs", "op", "steps", -4, "run"))
		}
		words, err := shell.Fields(command, func(string) string { return "expanded" })
		if err != nil || words[3] != dir || image != name || variable != text {
			t.Fatalf("the command is %q, the image %q and the variable %q (%v)", words, image, variable, err)
		}
	})
}

func TestBranchesMatchOnlyThemselves(outerT *testing.T) {
	rulePattern := regexp.MustCompile(
		`^\$CI_PIPELINE_SOURCE == "push" && \$CI_COMMIT_BRANCH (?:== "([^"$]*)"|=~ /(\^[^"'$&|()]*\$)/)$`)
	rapid.Check(outerT, func(t *rapid.T) {
		hasNoExpression := func(name string) bool { return !strings.Contains(name, "${{") }
		branch := newSpecialTextGenerator("/").Filter(hasNoExpression).Draw(t, "branch")
		op := spec.Op{Kind: spec.Plan, Trigger: spec.Trigger{Push: []string{branch}}}
		config := &spec.Spec{Ops: map[string]spec.Op{"op": op}}
		getValue := func(forgeKind forge.Kind, path ...any) string {
			output := must(generate.Generate(config, newOptions(forgeKind, ".")))(outerT)
			return lookupYAML(outerT, output.Files[0].Content, path...).(string)
		}
		filter := getValue(forge.GitHub, "on", "push", "branches", 0)
		hasUnescapedSyntax := filter[0] == '!' || strings.Count(filter, "+") != strings.Count(filter, `\+`)
		if strings.ReplaceAll(filter, `\`, "") != branch || hasUnescapedSyntax {
			t.Fatalf("GitHub's filter is %q", filter)
		}
		match := rulePattern.FindStringSubmatch(getValue(forge.GitLab, "sluice:op", "rules", 0, "if"))
		if match == nil {
			t.Fatal("the branch name is not escaped in GitLab's rule")
		}
		if match[2] != "" {
			match[1], _ = regexp.MustCompile(strings.Trim(match[2], "^$")).LiteralPrefix()
		}
		if match[1] != branch {
			t.Fatalf("GitLab's rule is %s", match[0])
		}
	})
}

func TestGitLabBranchGlobsMatchGitHubSemantics(t *testing.T) {
	output := generateOutput(t, forge.GitLab, ".", "ops: {op: {kind: plan, trigger: {push: [v1.*, team/**]}}}")
	assertContains(t, string(output.Files[0].Content), `=~ /^v1\.[^\/]*$/`, `=~ /^team\/.*$/`)
}
