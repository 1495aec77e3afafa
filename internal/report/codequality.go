package report

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/sluice-ci/sluice/ops/result"
)

// codeQualityIssue is one entry of GitLab's Code Quality report.
type codeQualityIssue struct {
	Description string `json:"description"`
	CheckName   string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

// RenderCodeQuality returns findings as the JSON of GitLab's Code Quality report, which a merge request shows.
func RenderCodeQuality(findings []result.LintFinding) []byte {
	issues := make([]codeQualityIssue, len(findings))
	for i, finding := range findings {
		issues[i] = newCodeQualityIssue(finding)
	}
	data, _ := json.Marshal(issues) // Encoding strings and integers cannot fail.
	return data
}

func newCodeQualityIssue(finding result.LintFinding) codeQualityIssue {
	issue := codeQualityIssue{
		Description: finding.Message,
		CheckName:   finding.Rule,
		// The fingerprint excludes finding.Line, so that a finding that moves to another line is not reported as new.
		Fingerprint: fmt.Sprintf("%x", sha256.Sum256([]byte(finding.File+"\x00"+finding.Message))),
		Severity:    "minor",
	}
	if finding.Severity == result.LintError {
		issue.Severity = "critical"
	}
	issue.Location.Path = finding.File
	issue.Location.Lines.Begin = finding.Line
	return issue
}
