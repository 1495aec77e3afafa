package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/sluice-ci/sluice/ops/result"
)

// Check evaluates the rules of s against planJSON with the conftest executable at conftestPath, and returns the denials
// and warnings. Secrets are not redacted from their text, or from the text of an error.
func (s RuleSet) Check(ctx context.Context, conftestPath string, planJSON []byte) ([]result.Finding, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, conftestPath, "test", "--all-namespaces", "--no-fail", "--no-color",
		"--output=json", "--parser=json", "--policy="+rulesDirectory, "-")
	cmd.Dir = s.directory
	// conftest does not inherit the job's environment, because its variables could change conftest's options, and a
	// rule could read the secrets in them.
	cmd.Env = []string{"HOME=" + s.directory}
	cmd.Stdin = bytes.NewReader(planJSON)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	var namespaces []namespaceResult
	if err == nil {
		err = json.Unmarshal(output, &namespaces)
	}
	if err != nil {
		return nil, fmt.Errorf("the policy cannot run: conftest: %w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return listFindings(namespaces)
}

// namespaceResult is conftest's result for one Rego package.
type namespaceResult struct {
	Successes  int          `json:"successes"`
	Failures   []ruleResult `json:"failures"`
	Warnings   []ruleResult `json:"warnings"`
	Exceptions []ruleResult `json:"exceptions"`
}

type ruleResult struct {
	Message  string `json:"msg"`
	Metadata struct {
		Query string `json:"query"`
	} `json:"metadata"`
}

func (r ruleResult) newFinding(isDenial bool) result.Finding {
	return result.Finding{Rule: strings.TrimPrefix(r.Metadata.Query, "data."), Message: r.Message, IsDenial: isDenial}
}

// listFindings returns the failures and warnings of namespaces. It fails if conftest evaluated no rule.
func listFindings(namespaces []namespaceResult) ([]result.Finding, error) {
	var findings []result.Finding
	passedCount := 0
	for _, namespace := range namespaces {
		passedCount += namespace.Successes + len(namespace.Exceptions)
		for _, failure := range namespace.Failures {
			findings = append(findings, failure.newFinding(true))
		}
		for _, warning := range namespace.Warnings {
			findings = append(findings, warning.newFinding(false))
		}
	}
	if passedCount+len(findings) == 0 {
		return nil, errors.New("the policy cannot run: policy.dirs has no deny, violation or warn rule; add one")
	}
	return findings, nil
}
