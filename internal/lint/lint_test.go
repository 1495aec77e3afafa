package lint_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/lint"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

const remoteBackend = "terraform {\n  backend \"s3\" {}\n}\n"

type files = map[string]string

// lintFiles is lintFilesWithSpec with an empty spec.
func lintFiles(t *testing.T, projectFiles files) []string {
	t.Helper()
	return lintFilesWithSpec(t, &spec.Spec{}, projectFiles)
}

// lintFilesWithSpec returns the rule and the position of each finding.
// It asserts that they are the same if the files have a byte-order mark and CRLF line endings.
func lintFilesWithSpec(t *testing.T, config *spec.Spec, projectFiles files) []string {
	t.Helper()
	repo := testenv.NewCheckout(t, files{"README": ""})
	project, err := checkout.OpenWithSpec(t.Context(), repo.Dir, config)
	if err != nil {
		t.Fatal(err)
	}
	windowsFiles := maps.Clone(projectFiles)
	for name, text := range windowsFiles {
		windowsFiles[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	var positions [2][]string
	for i, variant := range []files{projectFiles, windowsFiles} {
		repo.WriteFiles(variant)
		findings, err := lint.CheckAll(t.Context(), project)
		if err != nil {
			t.Fatal(err)
		}
		for _, finding := range findings {
			positions[i] = append(positions[i], fmt.Sprintf("%s %s:%d", finding.Rule, finding.File, finding.Line))
		}
	}
	assertFindings(t, positions[1], positions[0]...)
	return positions[0]
}

func assertFindings(t *testing.T, actual []string, expected ...string) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func TestLocalState(t *testing.T) {
	findings := lintFiles(t, files{
		"cloud/main.tf":       "terraform {\n  cloud {}\n}\n",
		"remote/main.tf":      remoteBackend,
		"named/main.tf":       "terraform {\n  backend \"local\" {}\n}\n",
		"né space/main.tf":    "\n\nprovider \"terraform\" {}\n",
		"module/main.tf":      "variable \"x\" {}\n",
		"unit/terragrunt.hcl": "terraform { source = \"../module\" }\n",
		"remote2/terragrunt.hcl": "terraform { source = \"../module\" }\n" +
			"remote_state {\n  backend = \"s3\"\n  config = {}\n}\n",
	})
	assertFindings(t, findings, "TF001 named/main.tf:2", "TF001 né space/main.tf:3", "TF001 unit/terragrunt.hcl:1")
}

func TestPins(t *testing.T) {
	expectedByArguments := map[string]bool{
		`source = "./local"`:                                                  false,
		`source = "../a/b"`:                                                   false,
		`source = "https://example.com/vpc.zip"`:                              false,
		`source = var.unknown`:                                                false,
		`source = "acme/vpc/aws"`:                                             true,
		`source = "example.com/acme/vpc/aws//modules/nat"`:                    true,
		`source = "acme/vpc/aws"; version = "~> 5.0"`:                         true,
		`source = "acme/vpc/aws"; version = ">= 5.0.0, < 6.0.0"`:              true,
		`source = "acme/vpc/aws"; version = "5.1.0"`:                          false,
		`source = "acme/vpc/aws"; version = "= 5.1.0-rc.1"`:                   false,
		`source = "acme/vpc/aws"; version = local.version`:                    false,
		`source = "github.com/acme/vpc"`:                                      true,
		`source = "git@example.com:acme/vpc.git?ref=main"`:                    true,
		`source = "git::https://example.com/vpc.git?ref=v1"`:                  true,
		`source = "git::https://example.com/vpc.git//a?ref=v1.2.3"`:           false,
		`source = "github.com/acme/vpc?depth=1&ref=vpc/v1.2.3"`:               false,
		`source = "github.com/acme/vpc?ref=` + strings.Repeat("a1", 20) + `"`: false,
		`source = "oci://example.com/vpc"`:                                    true,
		`source = "oci://example.com/vpc?tag=latest"`:                         true,
		`source = "oci://example.com/vpc?tag=1.2.3"`:                          false,
		`source = "oci://example.com/vpc?digest=sha256:ab"`:                   false,
	}
	projectFiles := files{}
	callsByPath := map[string]string{}
	for call := range expectedByArguments {
		name := fmt.Sprintf("r%d/main.tf", len(callsByPath))
		projectFiles[name] = remoteBackend + "module \"m\" {\n" + strings.ReplaceAll(call, "; ", "\n") + "\n}\n"
		callsByPath[name] = call
	}
	findings := strings.Join(lintFiles(t, projectFiles), "\n")
	for name, call := range callsByPath {
		if actual := strings.Contains(findings, "TF002 "+name); actual != expectedByArguments[call] {
			t.Errorf("%s is reported: %t, expected %t", call, actual, !actual)
		}
	}
}

func TestUnpinnedModuleIsReportedOnceAtItsDeclaration(t *testing.T) {
	call := remoteBackend + "module \"m\" { source = \"../shared\" }\n"
	findings := lintFiles(t, files{
		"a/main.tf":      call,
		"b/main.tf":      call,
		"shared/main.tf": "module \"vpc\" {\n  source = \"acme/vpc/aws\"\n  version = \"~> 5.0\"\n}\n",
		"unused/main.tf": "module \"vpc\" { source = \"acme/vpc/aws\" }\n",
		"base.hcl": "locals { ref = \"main\" }\n" +
			"terraform { source = \"git::https://example.com/m.git?ref=${local.ref}\" }\n",
		"u/terragrunt.hcl":      "include { path = \"../base.hcl\" }\n",
		"pinned/terragrunt.hcl": "terraform { source = \"tfr:///acme/vpc/aws?version=5.1.0\" }\n",
		"v/terragrunt.hcl":      "terraform { source = \"tfr:///acme/vpc/aws\" }\n",
	})
	assertFindings(t, findings, "TF002 base.hcl:2", "TF002 shared/main.tf:3", "TF002 v/terragrunt.hcl:1")
}

func TestMissingLock(t *testing.T) {
	const resource = "resource \"random_id\" \"x\" {}\n"
	findings := lintFiles(t, files{
		"builtin/main.tf":            remoteBackend + "resource \"terraform_data\" \"x\" {}\n",
		"locked/main.tf":             remoteBackend + resource,
		"locked/.terraform.lock.hcl": "",
		"implied/main.tf":            remoteBackend + resource,
		"json/main.tf.json": `{"terraform": {"backend": {"s3": {}},
			"required_providers": {"aws": {"source": "hashicorp/aws"}}}}`,
		"required/main.tf": remoteBackend + "terraform {\n  required_providers {\n    aws = {}\n  }\n}\n",
		"through/main.tf":  remoteBackend + "module \"m\" { source = \"../shared\" }\n",
		"shared/main.tf":   resource,
	})
	assertFindings(t, findings,
		"TF003 implied/main.tf:2",
		"TF003 json/main.tf.json:1",
		"TF003 required/main.tf:2",
		"TF003 through/main.tf:2",
	)
}

func TestMocks(t *testing.T) {
	const (
		source = "terraform { source = \"tfr:///acme/vpc/aws?version=5.1.0\" }\n"
		mocks  = "mock_outputs = { id = \"x\" }"
		allow  = "mock_outputs_allowed_terraform_commands = "
	)
	formatUnit := func(lines ...string) string {
		return source + "dependency \"vpc\" {\nconfig_path = \"../vpc\"\n" + strings.Join(lines, "\n") + "\n}\n"
	}
	formatInclude := func(file, strategy string) string {
		return fmt.Sprintf("include {\npath = \"../%s.hcl\"\nmerge_strategy = %q\n}\n", file, strategy)
	}
	findings := lintFiles(t, files{
		"vpc/terragrunt.hcl":      source,
		"apply/terragrunt.hcl":    formatUnit(mocks, allow+`["plan", "apply"]`),
		"empty/terragrunt.hcl":    formatUnit(mocks, allow+`[]`),
		"open/terragrunt.hcl":     formatUnit(mocks),
		"none/terragrunt.hcl":     formatUnit(),
		"plan/terragrunt.hcl":     formatUnit(mocks, allow+`["plan"]`),
		"disabled/terragrunt.hcl": formatUnit(mocks, "enabled = false"),
		"unknown/terragrunt.hcl":  formatUnit(mocks, allow+`split(",", get_env("COMMANDS"))`),
		"limited.hcl":             formatUnit(allow + `["plan"]`),
		"deep/terragrunt.hcl":     formatUnit(mocks) + formatInclude("limited", "deep"),
		"shallow/terragrunt.hcl":  formatUnit(mocks) + formatInclude("limited", "shallow"),
		"shared.hcl":              formatUnit(mocks),
		"inherits/terragrunt.hcl": formatInclude("shared", "shallow"),
	})
	assertFindings(t, findings,
		"TF004 apply/terragrunt.hcl:5",
		"TF004 empty/terragrunt.hcl:4",
		"TF004 open/terragrunt.hcl:4",
		"TF004 shallow/terragrunt.hcl:4",
		"TF004 shared.hcl:4",
	)
}

func TestSuppression(t *testing.T) {
	formatBackend := func(above, beside string) string {
		return "terraform {\n" + above + "backend \"local\" {} " + beside + "\n}\n"
	}
	findings := lintFiles(t, files{
		"above/main.tf":     formatBackend("# sluice:ignore TF001 a sandbox\n// and more\n", ""),
		"beside/main.tf":    formatBackend("", "// sluice:ignore TF003, TF001"),
		"json/main.tf.json": `{"terraform": {"backend": {"local": {"//": "sluice:ignore TF001"}}}}`,
		"bare/main.tf":      formatBackend("", "# sluice:ignore"),
		"far/main.tf":       formatBackend("# sluice:ignore TF001\n\n", ""),
		"other/main.tf":     formatBackend("", "# sluice:ignore TF0011 not TF001"),
		"previous/main.tf":  formatBackend("required_version = \"1\" # sluice:ignore TF001\n", ""),
		"syntax/main.tf":    remoteBackend + "} # sluice:ignore TF100\n",
	})
	assertFindings(t, findings,
		"TF001 bare/main.tf:2",
		"TF001 far/main.tf:4",
		"TF001 other/main.tf:2",
		"TF001 previous/main.tf:3",
		"TF100 syntax/main.tf:4",
	)
}

func TestConvertProblemsExtractsTheRuleCode(t *testing.T) {
	actual := lint.ConvertProblems("eu", spec.Problems{
		{File: spec.FileName, Line: 7, Path: "ops.x", Message: "TF101: refer to a plan"},
	})
	expected := []lint.Finding{
		{Rule: "TF101", Severity: lint.Error, File: "eu/sluice.yml", Line: 7, Message: "ops.x: refer to a plan"},
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}
}
