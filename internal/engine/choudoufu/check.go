package choudoufu

import "strings"

// CheckResult is the output of live-check.
type CheckResult struct {
	Estate    string `json:"estate"`
	Blocked   bool   `json:"blocked"`
	Instances []struct {
		Address string `json:"address"`
		Refused bool   `json:"refused"`
		ruleViolation
	} `json:"instances"`
	Refusals   []ruleViolation `json:"refusals"`
	References []EstateRead    `json:"references"`
}

// EstateRead is a data source that reads a resource of another estate.
type EstateRead struct {
	// From is the address of the data source.
	From   string `json:"from"`
	Estate string `json:"estate"`
}

// ruleViolation is one of live-check's rules that the configuration breaks.
type ruleViolation struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

func (v ruleViolation) String() string { return strings.TrimPrefix(v.Rule+": "+v.Reason, ": ") }

// DecodeCheckResult decodes the output of live-check.
func DecodeCheckResult(stdout []byte) (*CheckResult, error) {
	result, _, err := decodeDocument[CheckResult](stdout)
	return result, err
}

// ListBlockingReasons returns the reasons why the root cannot run live. It returns at least one if c.Blocked is set.
func (c *CheckResult) ListBlockingReasons() []string {
	var reasons []string
	isRuleListed := map[string]bool{}
	for _, instance := range c.Instances {
		if instance.Refused {
			reasons = append(reasons, instance.Address+": "+instance.String())
			isRuleListed[instance.Rule] = true
		}
	}
	for _, violation := range c.Refusals {
		if !isRuleListed[violation.Rule] {
			reasons = append(reasons, violation.String())
		}
	}
	if c.Blocked && len(reasons) == 0 {
		return []string{`live-check reported no reason; run "choudoufu live-check" in the root`}
	}
	return reasons
}
