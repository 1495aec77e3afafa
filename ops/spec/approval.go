package spec

// SignersFile is the path, relative to sluice.yml, of the file that lists the SSH keys that may sign an approval.
const SignersFile = ".sluice/allowed_signers"

// The names of the built-in gates, which exist in addition to each Op's gate.
const (
	// PolicyGate blocks a plan that the policy denied until it gets an override.
	PolicyGate = "policy"
	// ManualGate blocks a manually created plan that no run of the Op would produce.
	ManualGate = "by-hand"
	// UnlockGate blocks the release of a state lock.
	UnlockGate = "unlock"
)

// Approval sets who may approve an apply, and which evidence an approval requires.
type Approval struct {
	// Mode is the evidence that an approval requires. Default: verified.
	Mode Mode `yaml:"mode" json:"mode"`
	// Approvers lists the logins that may approve. Default: everyone with write access.
	Approvers []string `yaml:"approvers" json:"approvers,omitempty"`
	// Rules lists approval requirements for specific roots. A root must satisfy every rule that matches it.
	Rules []Rule `yaml:"rules" json:"rules,omitempty"`
}

// GetEligibleApprovers returns the logins that may approve under rule. An empty result means everyone with write
// access.
func (a Approval) GetEligibleApprovers(rule Rule) []string {
	if len(rule.Approvers) > 0 {
		return rule.Approvers
	}
	return a.Approvers
}

// Mode is the evidence that an approval requires.
type Mode string

// The approval modes.
const (
	// Verified accepts a review, a comment or an SSH signature that the apply job has verified.
	Verified Mode = "verified"
	// Signed accepts only an SSH signature.
	Signed Mode = "sealed"
	// Ledger accepts any approval record on the ledger.
	Ledger Mode = "ledger"
)

// Values lists the valid approval modes.
func (Mode) Values() []string { return toStrings(Verified, Signed, Ledger) }

// Rule is an approval requirement for a set of roots.
type Rule struct {
	// Roots lists root names or globs. Default: all.
	Roots []string `yaml:"roots" json:"roots,omitempty"`
	// Approvers replaces approval.approvers for these roots.
	Approvers []string `yaml:"approvers" json:"approvers,omitempty"`
	// Count is the number of distinct approvers required. Default: 1.
	Count int `yaml:"count" json:"count,omitempty"`
	// Author sets whether the author of a change may approve it. Default: true.
	Author *bool `yaml:"author" json:"author,omitempty"`
}

// Policy is a set of conftest rules.
type Policy struct {
	// Dirs lists the directories that contain the Rego rules, relative to sluice.yml.
	Dirs []string `yaml:"dirs" json:"dirs,omitempty"`
	// Overriders lists the logins that may override a policy denial.
	Overriders []string `yaml:"overriders" json:"overriders,omitempty"`
}
