package report

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

var updateGoldenFiles = flag.Bool("update", false, "rewrite the golden files")

// checkGoldenFile compares actual with the content of testdata/NAME.md.
func checkGoldenFile(t *testing.T, name, actual string) {
	t.Helper()
	path := filepath.Join("testdata", name+".md")
	if *updateGoldenFiles {
		if err := os.WriteFile(path, []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, path), actual); diff != "" {
		t.Errorf("output differs from %s (-expected +actual); run with -update to rewrite the file:\n%s", path, diff)
	}
}

func TestRenderPlan(t *testing.T) {
	app, _ := loadRecordedRoot(t, "app", "replace/tofu")
	app.Reasons = []string{"app/main.tf changed"}
	_, fromJSON := loadRecordedRoot(t, "plan.json", "documents/terraform")
	for name, report := range map[string]result.Report{
		"plan-one":       newReport(app),
		"plan-many":      newLargeReport(t),
		"plan-alerts":    newReportWithAlerts(t),
		"plan-from-json": {Roots: []result.Root{fromJSON}},
		"plan-empty":     newReport(),
	} {
		checkGoldenFile(t, name, RenderPlan(report, defaultMaxBytes))
	}
}

func TestRenderDrift(t *testing.T) {
	network, _ := loadRecordedRoot(t, "network", "drift/tofu")
	oneRoot := convertToRunReport(newReport(network), "drift", result.RootDrifted)
	checkGoldenFile(t, "drift-one", RenderDrift(oneRoot, defaultMaxBytes))

	manyRoots := convertToRunReport(newLargeReport(t), "drift",
		result.RootDrifted, result.RootFailed, result.RootOutOfDate, result.RootUnchanged)
	checkGoldenFile(t, "drift-many", RenderDrift(manyRoots, defaultMaxBytes))
}

func TestRenderApply(t *testing.T) {
	plan := newLargeReport(t)
	report := convertToRunReport(plan, "apply", result.RootApplied, result.RootWaiting)
	request := newRequest(plan.Roots[1:]...)
	checkGoldenFile(t, "apply", RenderApply(report, &request, defaultMaxBytes))
}

func TestRenderNotice(t *testing.T) {
	app, _ := loadRecordedRoot(t, "app", "replace/tofu")
	withPlanChanges := newRequest(app)
	withPlanChanges.Description = "Changes to production."
	withPlanChanges.PlanChanges = []string{"app: terraform_data.a.triggers_replace"}
	applied := newRequest(app)
	applied.State = result.RequestApplied
	applied.Approvers = []string{"reviewer"}
	for name, request := range map[string]result.Request{
		"notice-one":     withPlanChanges,
		"notice-many":    newRequest(newLargeReport(t).Roots[1:]...),
		"notice-applied": applied,
	} {
		checkGoldenFile(t, name, RenderNotice(request, defaultMaxBytes))
	}
}

func TestRenderRollout(t *testing.T) {
	rollout := newRollout()
	checkGoldenFile(t, "rollout", RenderRollout(rollout, defaultMaxBytes))
	checkGoldenFile(t, "rollout-first-wave", RenderRolloutWave(rollout, rollout.Waves[0], defaultMaxBytes))
	checkGoldenFile(t, "rollout-last-wave", RenderRolloutWave(rollout, rollout.Waves[1], defaultMaxBytes))
}

func TestDestructiveChangeIsInFirstLines(t *testing.T) {
	const (
		expected     = "`aws_db_instance.orders` in `tenants/t137`: no longer in"
		maxLineCount = 15
	)
	for _, maxBytes := range []int{defaultMaxBytes, 2000, 700} {
		beforeTable, _, _ := strings.Cut(RenderPlan(newLargeReport(t), maxBytes), "\n|")
		if !strings.Contains(beforeTable, expected) || strings.Count(beforeTable, "\n") > maxLineCount {
			t.Errorf("maxBytes %d: expected %q, and at most %d lines, before the table:\n%s",
				maxBytes, expected, maxLineCount, beforeTable)
		}
	}
}

// parseOmittedCount returns the number that pattern captures in body, or 0 if pattern does not match.
func parseOmittedCount(body, pattern string) int {
	match := regexp.MustCompile(pattern).FindStringSubmatch(body)
	if match == nil {
		return 0
	}
	count, _ := strconv.Atoi(match[1]) // Every pattern captures only digits.
	return count
}

func TestSizeLimitOmitsDiffsThenRowsThenDestroys(t *testing.T) {
	const rootCount = 200
	report := newReport()
	for i := range rootCount {
		root := newTenantRoot(i, fmt.Sprint("size", i))
		root.Counts.Delete = 1
		root.Changes = append(root.Changes, changeset.Change{Address: "a.b", Action: changeset.Delete})
		root.Text = strings.Repeat(root.Text, 20)
		report.Roots = append(report.Roots, root)
	}
	for maxBytes := 500; maxBytes < 1_500_000; maxBytes = maxBytes * 3 / 2 {
		body := RenderPlan(report, maxBytes)
		destroyCount := strings.Count(body, "**Destroy**")
		rowCount := strings.Count(body, "\n| `")
		diffCount := strings.Count(body, "```diff")
		if destroyCount+parseOmittedCount(body, `_(\d+) more did not`) != rootCount ||
			rowCount+parseOmittedCount(body, `_(\d+) more roots? did not`) != rootCount ||
			diffCount+parseOmittedCount(body, `_(\d+) diffs? did not`) != rootCount {
			t.Errorf("maxBytes %d: a destroy, row or diff is neither shown nor counted as omitted", maxBytes)
		}
		isOrderWrong := diffCount > 0 && rowCount < rootCount || rowCount > 0 && destroyCount < rootCount
		isSpaceUnused := maxBytes > 40_000 && diffCount == 0
		if len(body) > maxBytes || isOrderWrong || isSpaceUnused {
			t.Errorf("maxBytes %d: body has %d bytes, %d destroys, %d rows and %d diffs",
				maxBytes, len(body), destroyCount, rowCount, diffCount)
		}
	}
}

func TestSecretsOfRecordedPlansAreRedacted(t *testing.T) {
	// The secrets in plain text, in base64, and as the hashes that local_sensitive_file computes.
	secretPattern := regexp.MustCompile(`CANARY|Q0FOQVJZ|8675309|37d6ab14|ec0724ff|77a680d1|e38832bd|d6aA0Wdl|44gyvYvl`)
	for _, scenario := range []string{"sensitive-update", "sensitive-destroy", "documents"} {
		for _, recording := range []string{scenario + "/tofu", scenario + "/terraform"} {
			if !secretPattern.MatchString(readFile(t, recordedPlansDirectory+recording+".txt")) {
				t.Errorf("%s: the engine's text contains no secret to redact", recording)
			}
			report := newReport(loadRecordedRoot(t, "app", recording))
			output := RenderPlan(report, defaultMaxBytes) + RenderFullText(report)
			if secretPattern.MatchString(output) {
				t.Errorf("%s: the output contains a secret:\n%s", recording, output)
			}
		}
	}
}

func TestDetailAddressesOmitsValues(t *testing.T) {
	const value = "by-hand" // a tag's value in the recorded plan
	root, _ := loadRecordedRoot(t, "network", "drift/tofu")
	root.Errors = []result.Diagnostic{{Summary: value + " already exists", File: "main.tf", Line: 3}}
	root.Findings = []result.Finding{{Rule: "names", Message: value + " is an invalid name", IsDenial: true}}
	report := newReport(root)
	report.Detail = spec.Addresses
	for format, body := range map[string]string{
		"plan":      RenderPlan(report, defaultMaxBytes),
		"drift":     RenderDrift(report, defaultMaxBytes),
		"apply":     RenderApply(report, nil, defaultMaxBytes),
		"full text": RenderFullText(report),
	} {
		if strings.Contains(body, value) {
			t.Errorf("%s contains the value %q:\n%s", format, value, body)
		}
		if !strings.Contains(body, "aws_vpc.main will be updated") || !strings.Contains(body, "main.tf:3") {
			t.Errorf("%s lacks the change's address or the error's position:\n%s", format, body)
		}
	}
	if report.Roots[0].Text == "" || report.Roots[0].Errors[0].Summary == "" {
		t.Error("rendering modified the caller's report")
	}
}

func TestRenderGitLabReport(t *testing.T) {
	report := newReport(
		result.Root{Counts: changeset.Counts{Create: 1, Replace: 2}},
		result.Root{Counts: changeset.Counts{Update: 4, Delete: 8, Move: 1}},
	)
	const expected = `{"create":3,"update":4,"delete":10}` + "\n"
	if actual := string(RenderGitLabReport(report)); actual != expected {
		t.Errorf("RenderGitLabReport = %q, expected %q", actual, expected)
	}
}

func TestRenderCodeQuality(t *testing.T) {
	const issueFormat = `[{"description":"no backend","check_name":"TF001","fingerprint":"%s","severity":"%s",` +
		`"location":{"path":"main.tf","lines":{"begin":%d}}}]`
	// The fingerprint does not depend on the line number.
	const fingerprint = "ead1124f729bf2b264a79afcd3b6c5f98352869755a4329603c8a8046cb3b3e1"
	tests := []struct {
		severity, expectedSeverity string
		line                       int
	}{
		{result.LintError, "critical", 3},
		{"warning", "minor", 7},
	}
	for _, test := range tests {
		findings := []result.LintFinding{
			{Rule: "TF001", Severity: test.severity, File: "main.tf", Line: test.line, Message: "no backend"},
		}
		expected := fmt.Sprintf(issueFormat, fingerprint, test.expectedSeverity, test.line)
		if actual := string(RenderCodeQuality(findings)); actual != expected {
			t.Errorf("RenderCodeQuality = %s, expected %s", actual, expected)
		}
	}
}

func TestFormatNoticeTitle(t *testing.T) {
	const expected = "Sluice apply: waiting for approval"
	if actual := FormatNoticeTitle(result.Request{Op: "apply", State: result.RequestWaiting}); actual != expected {
		t.Errorf("FormatNoticeTitle = %q, expected %q", actual, expected)
	}
}

func TestFormatTextPreservesCommandsAndPreventsLinks(t *testing.T) {
	const commands = "Run sluice approve --digest sha256:9c1e, or `sluice status`."
	for text, expected := range map[string]string{
		commands:            commands,
		"@all #1 https://a": "@&#8203;all &#35;&#8203;1 https:&#8203;//a",
	} {
		if actual := formatText(text); actual != expected {
			t.Errorf("formatText(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestYAMLListItemIsNotHighlightedAsDeletion(t *testing.T) {
	expectedLinePatterns := []string{`  +- kept`, `  +- git`, `- +- version 1`, `\+ +- version 2`, `[ +] +- a`}
	for _, engine := range []string{"tofu", "terraform"} {
		fromText, fromJSON := loadRecordedRoot(t, "app", "documents/"+engine)
		for _, diff := range []string{fromText.Text, fromJSON.Text} {
			highlighted, _ := highlightDiff(diff, defaultMaxBytes)
			for _, pattern := range expectedLinePatterns {
				if !regexp.MustCompile(`(?m)^` + pattern + `$`).MatchString(highlighted) {
					t.Errorf("%s: no line matches %q in:\n%s", engine, pattern, highlighted)
				}
			}
		}
	}
}
