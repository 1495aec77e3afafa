package spec

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// DefaultLockTimeout is how long an apply waits for a state lock if its Op sets no lock_timeout.
const DefaultLockTimeout = 5 * time.Minute

const defaultGateTimeout = 48 * time.Hour

// Op is one operation on a set of roots.
type Op struct {
	// Name is the Op's key in [Spec.Ops]. [Spec.GetOp] and [Spec.ListOps] set it.
	Name string `yaml:"-"`
	// Kind is the type of the operation.
	Kind Kind `yaml:"kind"`
	// Trigger sets the events that start the Op. Default: manual runs only.
	Trigger Trigger `yaml:"trigger"`
	// Roots lists names or globs of the roots to operate on. Default: all.
	Roots []string `yaml:"roots"`

	// Depends lists the Ops that must have applied the commit before this Op runs.
	// It is transitive: this Op also waits for the Ops that those depend on.
	Depends []string `yaml:"depends"`

	// Finding sets where a plan or watch Op publishes its result. Default: comment for a pull request, issue for a
	// scheduled watch, and otherwise report.
	Finding Finding `yaml:"finding"`
	// Detail sets how much of a plan is published. Default: full.
	Detail Detail `yaml:"detail"`
	// Labels lists the labels of the issue or pull request that the Op opens.
	Labels []string `yaml:"labels"`
	// Assignees lists the assignees of the issue or pull request that the Op opens.
	Assignees []string `yaml:"assignees"`
	// Ignore lists differences that a watch Op does not count as drift.
	Ignore []Ignore `yaml:"ignore"`
	// Shards is the number of parallel jobs among which a plan or watch Op divides its roots.
	Shards int `yaml:"shards"`

	// Gate sets when an apply requires an approval. Default: always.
	Gate Gate `yaml:"gate"`
	// GateName is the gate's name in approval requests and commands. Default: approve-OP.
	GateName string `yaml:"gate_name"`
	// GateTimeout is how long an approval request and its approvals remain valid. Default: 48h.
	GateTimeout time.Duration `yaml:"gate_timeout"`
	// GateDescription is shown to the approver.
	GateDescription string `yaml:"gate_description"`
	// Environment is the forge's deployment environment for the apply job.
	Environment string `yaml:"environment"`
	// LockTimeout is how long an apply waits for a state lock. Default: 5m.
	LockTimeout time.Duration `yaml:"lock_timeout"`

	// Compensate sets a command to run after a failed apply.
	Compensate *Compensation `yaml:"compensate"`

	// Phases lists the groups of steps in an Op of kind steps.
	Phases []Phase `yaml:"phases"`
	// Outcomes publishes step outputs, redacted, in the run's result and as outputs of the CI step.
	Outcomes map[string]Ref `yaml:"outcomes"`
	// Profiles defines named timeout and retry settings for steps.
	Profiles map[string]Profile `yaml:"profiles"`
	// Before lists shell scripts that run, without the forge token, before the Op starts.
	Before []string `yaml:"before"`
	// After lists shell scripts that run after the Op ends, whether it succeeds or fails.
	After []string `yaml:"after"`

	// Rollout is the module version change that an Op of kind rollout makes.
	Rollout *ModuleUpgrade `yaml:"rollout"`

	// Upgrade passes -upgrade to init.
	Upgrade bool `yaml:"upgrade"`
	// Reconfigure passes -reconfigure to init.
	Reconfigure bool `yaml:"reconfigure"`

	// Auth is the cloud identity of the Op's job.
	Auth Auth `yaml:"auth"`
	// Setup lists CI steps that run after the checkout.
	Setup []Step `yaml:"setup"`
	// BeforeScript lists shell commands that run immediately before sluice.
	BeforeScript []string `yaml:"before_script"`
	// Permissions adds scopes to the job's token on GitHub.
	Permissions Permissions `yaml:"permissions"`
	// Variables sets environment variables for the job.
	Variables map[string]Variable `yaml:"variables"`
	// PassEnv lists token variables that Sluice passes to the engine. By default it removes them.
	PassEnv []string `yaml:"pass_env"`
	// Runner lists the labels or tags that select the runner.
	Runner []string `yaml:"runner"`
	// Image is the job's container image.
	Image string `yaml:"image"`
	// Timeout limits the job's duration. Default: 6h for an Op that can change infrastructure, and otherwise the
	// forge's default.
	Timeout time.Duration `yaml:"timeout"`
}

// Trigger sets the events that start an Op. An absent (nil) branch list disables the event, and an empty list means the
// default branch.
type Trigger struct {
	// PullRequest lists the target branches of the pull requests that start the Op.
	PullRequest []string `yaml:"pull_request"`
	// Push lists the branches whose pushes start the Op.
	Push []string `yaml:"push"`
	// Schedule is a five-field cron expression, in UTC.
	Schedule string `yaml:"schedule"`
}

func (t Trigger) isPullRequestOnly() bool {
	return t.PullRequest != nil && t.Push == nil && t.Schedule == ""
}

// Step is one entry of setup: either an action or a script.
type Step struct {
	// Name is the step's name in the job log.
	Name string `yaml:"name"`
	// Uses is an action, pinned to a commit or a release.
	Uses string `yaml:"uses"`
	// With sets the action's inputs.
	With map[string]Variable `yaml:"with"`
	// Run is a shell script.
	Run string `yaml:"run"`
	// Env sets environment variables for the step.
	Env map[string]Variable `yaml:"env"`
}

// Variable is literal text, or a reference to a secret or variable that the forge stores.
// Text that the forge would evaluate as an expression is rejected.
type Variable struct {
	Text string `yaml:"-"`
	// Secret is the name of a secret that the forge stores.
	Secret string `yaml:"secret"`
	// Var is the name of a variable that the forge stores.
	Var string `yaml:"var"`
}

// Permissions maps a GitHub token scope to read or write.
type Permissions map[string]string

// Ignore matches a difference that does not count as drift.
type Ignore struct {
	// Roots lists root names or globs. Default: all.
	Roots []string `yaml:"roots"`
	// Address is a resource address, in which * matches any text.
	Address string `yaml:"address"`
	// Attributes lists attribute paths, such as tags.Owner. Default: the whole resource.
	Attributes []string `yaml:"attributes"`
}

// Compensation is the response to a failed apply. Sluice has no automatic rollback.
type Compensation struct {
	// Command is a shell script that runs in the root's directory with the root's cloud identity.
	Command string `yaml:"command"`
}

// ListOpNames returns the names of all Ops, sorted.
func (s *Spec) ListOpNames() []string { return listSortedKeys(s.Ops) }

// ListOps returns all Ops, sorted by name, with defaults applied.
func (s *Spec) ListOps() []Op {
	ops := make([]Op, 0, len(s.Ops))
	for _, name := range s.ListOpNames() {
		ops = append(ops, s.Ops[name].withDefaults(name))
	}
	return ops
}

// GetOp returns the Op called name, with defaults applied. The error is a [Problems].
func (s *Spec) GetOp(name string) (Op, error) {
	op, ok := s.Ops[name]
	if !ok {
		message := fmt.Sprintf("no Op is named %q; %s", name, SuggestName(name, s.ListOpNames()))
		return Op{}, Problems{{File: s.source.file, Message: message}}
	}
	return op.withDefaults(name), nil
}

// ListPrerequisites returns the names of the transitive dependencies of the Op called name, in breadth-first order.
func (s *Spec) ListPrerequisites(name string) []string {
	names := []string{name}
	for i := 0; i < len(names); i++ {
		for _, prerequisite := range s.Ops[names[i]].Depends {
			if !slices.Contains(names, prerequisite) {
				names = append(names, prerequisite)
			}
		}
	}
	return names[1:]
}

// ListDependents returns the Ops that have a push trigger and transitively depend on the Op called name. Sluice
// restarts these Ops when that Op succeeds.
func (s *Spec) ListDependents(name string) []Op {
	return slices.DeleteFunc(s.ListOps(), func(op Op) bool {
		return op.Trigger.Push == nil || !slices.Contains(s.ListPrerequisites(op.Name), name)
	})
}

// GetBranch returns the branch that op applies. An empty result means the default branch of origin.
func (s *Spec) GetBranch(op Op) string {
	if len(op.Trigger.Push) > 0 {
		return op.Trigger.Push[0]
	}
	return s.DefaultBranch
}

// IsGated reports whether the Op can change infrastructure. Such an Op has a gate and writes to the ledger.
func (o Op) IsGated() bool {
	switch o.Kind {
	case Apply, Destroy, Adopt:
		return true
	case Steps:
		isApplyOrGate := func(step OpStep) bool { return step.Apply != "" || len(step.Gate) > 0 }
		return slices.ContainsFunc(o.ListSteps(), isApplyOrGate)
	default:
		return false
	}
}

// Applies reports whether the Op applies its branch's configuration to the root called rootName.
func (o Op) Applies(rootName string) bool {
	if o.Kind != Steps {
		return o.Kind == Apply && MatchOrAll(o.Roots, rootName)
	}
	steps := o.ListSteps()
	for _, plan := range steps {
		appliesPlan := func(step OpStep) bool { return step.Apply == plan.Output(FileOutput) }
		if plan.Plan == rootName && slices.ContainsFunc(steps, appliesPlan) {
			return true
		}
	}
	return false
}

// withDefaults returns a copy of the Op with Name and all default values set.
func (o Op) withDefaults(name string) Op {
	o.Name = name
	o.Detail = cmp.Or(o.Detail, Full)
	switch {
	case o.IsGated():
		o.Gate = cmp.Or(o.Gate, Always)
		o.GateName = cmp.Or(o.GateName, "approve-"+name)
		o.GateTimeout = cmp.Or(o.GateTimeout, defaultGateTimeout)
		o.LockTimeout = cmp.Or(o.LockTimeout, DefaultLockTimeout)
	case o.Kind != Steps && o.Trigger.isPullRequestOnly():
		o.Finding = cmp.Or(o.Finding, FindingComment)
	case o.Kind == Watch && o.Trigger.Schedule != "" && o.Trigger.PullRequest == nil:
		// Default to an issue for a scheduled watch. A run that finds drift exits 0, so the drift would otherwise
		// appear only in the log of a passing job.
		o.Finding = cmp.Or(o.Finding, FindingIssue)
	}
	o.Finding = cmp.Or(o.Finding, FindingReport)
	return o
}
