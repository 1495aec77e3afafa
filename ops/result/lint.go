package result

// LintReport lists the findings of "sluice lint".
type LintReport struct {
	Version  int           `json:"version"`
	Errors   int           `json:"errors"`
	Warnings int           `json:"warnings"`
	Findings []LintFinding `json:"findings"`
}

// LintFinding is one violation of a lint rule.
type LintFinding struct {
	Rule string `json:"rule"`
	// Severity is [LintError] or "warning".
	Severity string `json:"severity"`
	// File is relative to the top of the repository.
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// LintError is the severity of a finding that fails the command.
const LintError = "error"
