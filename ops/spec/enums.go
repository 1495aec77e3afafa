package spec

// enum is a string type with a fixed set of values. Validation and the JSON Schema generator both read that set.
type enum interface{ Values() []string }

func toStrings[T ~string](values ...T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// Kind is the type of an Op.
type Kind string

// The Op kinds.
const (
	Plan    Kind = "plan"
	Apply   Kind = "apply"
	Watch   Kind = "watch"
	Destroy Kind = "destroy"
	Adopt   Kind = "adopt"
	Rollout Kind = "rollout"
	Audit   Kind = "audit"
	Steps   Kind = "steps"
)

// Values lists the valid Op kinds.
func (Kind) Values() []string {
	return toStrings(Plan, Apply, Watch, Destroy, Adopt, Rollout, Audit, Steps)
}

// Finding sets where an Op publishes its result.
type Finding string

// The finding modes.
const (
	FindingReport      Finding = "report"
	FindingComment     Finding = "comment"
	FindingIssue       Finding = "issue"
	FindingPullRequest Finding = "pull-request"
)

// Values lists the valid finding modes.
func (Finding) Values() []string {
	return toStrings(FindingReport, FindingComment, FindingIssue, FindingPullRequest)
}

// Detail sets how much of a plan an Op publishes.
type Detail string

// The detail levels.
const (
	// Full publishes the engine's plan text, redacted.
	Full Detail = "full"
	// Addresses publishes resource addresses and no values.
	Addresses Detail = "addresses"
)

// Values lists the valid detail levels.
func (Detail) Values() []string { return toStrings(Full, Addresses) }

// Gate sets when an apply requires an approval.
type Gate string

// The gate modes.
const (
	Always    Gate = "always"
	OnDestroy Gate = "on-destroy"
	Never     Gate = "never"
)

// Values lists the valid gate modes.
func (Gate) Values() []string { return toStrings(Always, OnDestroy, Never) }
