package policy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
)

const rulesSource = `package main

deny contains "the bucket is public" if input.public

warn contains "the bucket has no owner" if not input.owner

deny contains "the environment is visible" if opa.runtime().env.POLICY_TEST_SECRET
`

var policyDirs = []string{"policy"}

func readTree(t *testing.T, checkout *testenv.Checkout) *git.Tree {
	t.Helper()
	tree, err := (&git.Repo{Dir: checkout.Dir}).ReadWorkTree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

func TestDigestCoversOnlyRuleFiles(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{"policy/main.rego": rulesSource})
	previous := ComputeDigest(readTree(t, checkout), policyDirs)
	for _, test := range []struct {
		path          string
		changesDigest bool
	}{
		{"policy/README.md", false}, {"other/main.rego", false}, {"policy/main.rego", true}, {"policy/a/b.rego", true},
	} {
		checkout.WriteFiles(map[string]string{test.path: "package other\n"})
		digest := ComputeDigest(readTree(t, checkout), policyDirs)
		if actual := digest != previous; actual != test.changesDigest {
			t.Errorf("writing %s changed the digest: %t, expected %t", test.path, actual, test.changesDigest)
		}
		previous = digest
	}
	if digest := ComputeDigest(readTree(t, checkout), nil); digest != "" {
		t.Errorf("digest of no directories = %q, expected none", digest)
	}
}

func TestValidate(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{
		"policy/main.rego": rulesSource, "docs/README.md": "", "linked/main.rego": rulesSource,
	})
	if err := os.Symlink("../policy", filepath.Join(checkout.Dir, "linked", "more")); err != nil {
		t.Skipf("creating a symbolic link: %v", err)
	}
	tree := readTree(t, checkout)
	if err := Validate(tree, policyDirs); err != nil {
		t.Error(err)
	}
	for dir, expected := range map[string]string{
		"docs": "docs has no .rego files", "missing": "missing has no .rego files",
		"linked": "linked/more is a symbolic",
	} {
		_, err := Extract(tree, []string{"policy", dir}, t.TempDir())
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error = %v, expected %q", dir, err, expected)
		}
	}
}

func TestListFindings(t *testing.T) {
	for output, test := range map[string]struct {
		expected  []result.Finding
		isInvalid bool
	}{
		`[]`:                                {isInvalid: true},
		`[{"successes":0}]`:                 {isInvalid: true},
		`[{"successes":0},{"successes":1}]`: {},
		`[{"exceptions":[{"msg":"a"}]}]`:    {},
		`[{"warnings":[{"msg":"a"}],"failures":[{"msg":"b","metadata":{"query":"data.main.deny"}}]}]`: {
			expected: []result.Finding{{Rule: "main.deny", Message: "b", IsDenial: true}, {Message: "a"}},
		},
	} {
		var namespaces []namespaceResult
		if err := json.Unmarshal([]byte(output), &namespaces); err != nil {
			t.Fatal(err)
		}
		actual, err := listFindings(namespaces)
		if (err != nil) != test.isInvalid || !slices.Equal(actual, test.expected) {
			t.Errorf("%s: findings = %+v, %v; expected %+v", output, actual, err, test)
		}
	}
}

func TestCheckWithConftest(t *testing.T) {
	conftestPath := testenv.RequireTool(t, "conftest")
	t.Setenv("POLICY_TEST_SECRET", "secret")
	checkPlan := func(source, planJSON string) ([]result.Finding, error) {
		t.Helper()
		checkout := testenv.NewCheckout(t, map[string]string{"policy/main.rego": source})
		rules, err := Extract(readTree(t, checkout), policyDirs, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return rules.Check(t.Context(), conftestPath, []byte(planJSON))
	}
	expected := []result.Finding{
		{Rule: "main.deny", Message: "the bucket is public", IsDenial: true},
		{Rule: "main.warn", Message: "the bucket has no owner"},
	}
	if actual, err := checkPlan(rulesSource, `{"public":true}`); err != nil || !slices.Equal(actual, expected) {
		t.Errorf("findings = %+v, %v; expected %+v", actual, err, expected)
	}
	for _, source := range []string{"package main\n", "not Rego"} {
		if _, err := checkPlan(source, "{}"); err == nil || !strings.Contains(err.Error(), "the policy cannot run") {
			t.Errorf("%q: error = %v, expected that the policy cannot run", source, err)
		}
	}
}
