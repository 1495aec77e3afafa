package engine

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// summaryCheckFailed is the summary of the warning for a failed assertion. Its detail is the error_message.
const summaryCheckFailed = "Check block assertion failed"

// getCheckName returns the name of the check block that contains the diagnostic's position, or "".
func (d engineDiagnostic) getCheckName() string {
	if label, isCheck := strings.CutPrefix(d.Snippet.Context, "check "); isCheck {
		return strings.Trim(label, `"`)
	}
	// In a .tf.json file, Snippet.Context is a dotted path instead, such as check.certificate.assert.
	if path, isCheck := strings.CutPrefix(d.Snippet.Context, "check."); isCheck {
		name, _, _ := strings.Cut(path, ".")
		return name
	}
	return ""
}

// hasCheckWarning reports whether the warnings or the stdout of a plan command suggest that a check block failed. The
// caller must then read the plan's JSON for the details. stdout is searched too, because -compact-warnings prints only
// the summary of a warning.
func hasCheckWarning(warnings []engineDiagnostic, stdout []byte) bool {
	// Also match a warning about a check block's data source, because the engine reports the errors of such a data
	// source as warnings.
	isAboutCheckData := func(warning engineDiagnostic) bool {
		return warning.Address != "" && warning.getCheckName() != ""
	}
	return bytes.Contains(stdout, []byte(summaryCheckFailed)) || slices.ContainsFunc(warnings, isAboutCheckData)
}

// findFailedChecks returns one diagnostic for each distinct failure of a check block in planJSON. planJSON has no file
// names or line numbers, so those are taken from the matching entry of warnings.
func findFailedChecks(warnings []engineDiagnostic, planJSON []byte) []Diagnostic {
	var plan struct {
		Checks []struct {
			Address struct {
				Kind, Name string
				Display    string `json:"to_display"`
			}
			Instances []struct{ Problems []struct{ Message string } }
		}
	}
	_ = json.Unmarshal(planJSON, &plan) // If planJSON cannot be decoded, no failure is reported.
	var failedChecks []Diagnostic
	for _, check := range plan.Checks {
		if check.Address.Kind != "check" {
			continue
		}
		for _, instance := range check.Instances {
			for _, problem := range instance.Problems {
				diagnostic := locateCheckProblem(warnings, check.Address.Name, problem.Message)
				diagnostic.Summary = check.Address.Display + ": " + diagnostic.Summary
				if !slices.Contains(failedChecks, diagnostic) {
					failedChecks = append(failedChecks, diagnostic)
				}
			}
		}
	}
	return failedChecks
}

// locateCheckProblem returns a diagnostic for message, the text of a failure in the check block checkName. It searches
// warnings for the same failure, and copies that warning's file and line. If no warning matches, the diagnostic has no
// position. The diagnostic's summary is message, except that a failed data source keeps the warning's summary.
func locateCheckProblem(warnings []engineDiagnostic, checkName, message string) Diagnostic {
	for _, warning := range warnings {
		if warning.getCheckName() != checkName {
			continue
		}
		diagnostic := warning.toDiagnosticDetail().Diagnostic
		isAssertion := warning.Summary == summaryCheckFailed
		if isAssertion && strings.HasPrefix(unwrapLines(warning.Detail), unwrapLines(message)) {
			diagnostic.Summary = message
			return diagnostic
		}
		if warning.Address != "" && strings.Contains(message, diagnostic.Summary) {
			return diagnostic
		}
	}
	return Diagnostic{Summary: message}
}
