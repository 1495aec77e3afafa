package spec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/ops/spec"
)

func TestDefaultFinding(t *testing.T) {
	for keys, expected := range map[string]spec.Finding{
		"kind: watch, trigger: {schedule: 0 6 * * *}":                   spec.FindingIssue,
		"kind: watch, trigger: {schedule: 0 6 * * *}, labels: [drift]":  spec.FindingIssue,
		"kind: watch, trigger: {schedule: 0 6 * * *}, finding: report":  spec.FindingReport,
		"kind: watch, trigger: {schedule: 0 6 * * *, pull_request: []}": spec.FindingReport,
		"kind: watch, trigger: {pull_request: []}":                      spec.FindingComment,
		"kind: watch": spec.FindingReport,
	} {
		if actual := parseValidSpec(t, "ops: {drift: {"+keys+"}}").ListOps()[0].Finding; actual != expected {
			t.Errorf("%s: finding is %s, expected %s", keys, actual, expected)
		}
	}
}

func TestDependentsAreTransitive(t *testing.T) {
	config := parseValidSpec(t, `ops:
  dev: {kind: apply, trigger: {push: []}}
  stage: {kind: apply, depends: [dev]}
  prod: {kind: apply, trigger: {push: []}, depends: [stage]}
  other: {kind: apply, trigger: {push: []}}`)
	if actual := config.ListPrerequisites("prod"); !slices.Equal(actual, []string{"stage", "dev"}) {
		t.Errorf("the prerequisites of prod are %v, expected stage and dev", actual)
	}
	if actual := config.ListDependents("dev"); len(actual) != 1 || actual[0].Name != "prod" {
		t.Errorf("the dependents of dev are %v, expected only prod", actual)
	}
}

func TestInputsAreValidated(t *testing.T) {
	config := parseValidSpec(t, "roots: [{dir: a, inputs: []}, {dir: b}, {dir: c, inputs: [../scripts/**]}]")
	if config.Roots[0].Inputs == nil || config.Roots[1].Inputs != nil {
		t.Errorf("an empty list is %#v and an absent one %#v", config.Roots[0].Inputs, config.Roots[1].Inputs)
	}
	for _, pattern := range []string{"/etc/hosts", "!build", `scripts\build.sh`, "[a", ""} {
		_, err := spec.Parse(spec.FileName, []byte("roots: [{dir: a, inputs: ['"+pattern+"']}]"))
		if err == nil || !strings.Contains(err.Error(), "roots.0.inputs.0") {
			t.Errorf("%q: the error is %v, expected one about roots.0.inputs.0", pattern, err)
		}
	}
}

func TestPrivateRecoveryKeyIsNotPrinted(t *testing.T) {
	const (
		secret = "NOTAREALKEY"
		ageKey = "AGE-SECRET-KEY-1" + secret
		sshKey = "-----BEGIN OPENSSH PRIVATE KEY-----\n    " + secret + "\n    -----END OPENSSH PRIVATE KEY-----\n"
	)
	for _, value := range []string{
		"[" + ageKey + "]", ageKey, "\n  - |\n    " + sshKey, "\n  - " + sshKey, "{" + ageKey + ": x}",
		"\n  - " + strings.ReplaceAll(sshKey, "    ", ""), "\n# created: 2027\n" + ageKey + "\n",
	} {
		_, err := spec.Parse(spec.FileName, []byte("recovery_keys: "+value))
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: the error is %v, expected one that does not quote the key", value, err)
		}
	}
}
