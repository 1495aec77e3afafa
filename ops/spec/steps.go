package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Phase is a named sequence of steps in an Op of kind steps.
type Phase struct {
	Name  string   `yaml:"name"`
	Steps []OpStep `yaml:"steps"`
}

// OpStep is one step of a phase. It has exactly one of the keys init, plan, show, gate, apply, run, live_plan, live_ls
// and live_check.
type OpStep struct {
	// ID is the name by which later steps refer to this step's outputs.
	ID string `yaml:"id"`
	// Init runs init in this root.
	Init string `yaml:"init"`
	// Plan saves a plan of this root. Outputs: file, json, digest, changed, destroys.
	Plan string `yaml:"plan"`
	// Show renders the file output of a plan step. Output: text, which is redacted.
	Show Ref `yaml:"show"`
	// Gate waits for one approval that covers these file outputs of plan steps.
	Gate []Ref `yaml:"gate"`
	// Apply applies the file output of a plan step, subject to the Op's gate. Output: applied.
	Apply Ref `yaml:"apply"`
	// Run is a shell script. Output: stdout.
	Run string `yaml:"run"`
	// LivePlan reads the drift and the adoptable resources of this live root. Outputs: drift, unowned, adoptable,
	// contested, text.
	LivePlan string `yaml:"live_plan"`
	// LiveLs lists the resources that have the ownership tags of this live root. Outputs: count, json.
	LiveLs string `yaml:"live_ls"`
	// LiveCheck checks whether this root can run as a live root. Outputs: blocked, text.
	LiveCheck string `yaml:"live_check"`
	// Inputs sets environment variables of a run step to outputs of earlier steps.
	Inputs map[string]Ref `yaml:"inputs"`
	// Profile is the name of the step's timeout and retry settings. Default: no timeout and no retries.
	Profile string `yaml:"profile"`
}

// Ref is a reference to an output of an earlier step, in the format ID.OUTPUT.
type Ref string

// Split returns the step ID and the output name.
func (r Ref) Split() (id, output string) {
	id, output, _ = strings.Cut(string(r), ".")
	return id, output
}

// StepKind is the type of a step. Its value is the step's key in sluice.yml.
type StepKind string

// The step kinds. The last three require choudoufu.
const (
	InitKind      StepKind = "init"
	PlanKind      StepKind = "plan"
	ShowKind      StepKind = "show"
	GateKind      StepKind = "gate"
	ApplyKind     StepKind = "apply"
	RunKind       StepKind = "run"
	LivePlanKind  StepKind = "live_plan"
	LiveLsKind    StepKind = "live_ls"
	LiveCheckKind StepKind = "live_check"
)

// The names of step outputs. The fields of [OpStep] list the outputs of each step kind.
const (
	FileOutput      = "file"
	JSONOutput      = "json"
	DigestOutput    = "digest"
	ChangedOutput   = "changed"
	DestroysOutput  = "destroys"
	TextOutput      = "text"
	AppliedOutput   = "applied"
	StdoutOutput    = "stdout"
	DriftOutput     = "drift"
	UnownedOutput   = "unowned"
	AdoptableOutput = "adoptable"
	ContestedOutput = "contested"
	CountOutput     = "count"
	BlockedOutput   = "blocked"
)

var outputsByStepKind = map[StepKind][]string{
	PlanKind:      {FileOutput, JSONOutput, DigestOutput, ChangedOutput, DestroysOutput},
	ShowKind:      {TextOutput},
	ApplyKind:     {AppliedOutput},
	RunKind:       {StdoutOutput},
	LivePlanKind:  {DriftOutput, UnownedOutput, AdoptableOutput, ContestedOutput, TextOutput},
	LiveLsKind:    {CountOutput, JSONOutput},
	LiveCheckKind: {BlockedOutput, TextOutput},
}

// GetKind returns the step's kind, or "" unless exactly one of the kind keys is set.
func (s OpStep) GetKind() StepKind {
	var kinds []StepKind
	for kind, isSet := range map[StepKind]bool{
		InitKind:      s.Init != "",
		PlanKind:      s.Plan != "",
		ShowKind:      s.Show != "",
		GateKind:      len(s.Gate) > 0,
		ApplyKind:     s.Apply != "",
		RunKind:       s.Run != "",
		LivePlanKind:  s.LivePlan != "",
		LiveLsKind:    s.LiveLs != "",
		LiveCheckKind: s.LiveCheck != "",
	} {
		if isSet {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) != 1 {
		return ""
	}
	return kinds[0]
}

// GetRoot returns the name of the root that the step operates on, or "" if the step does not name a root.
func (s OpStep) GetRoot() string { return cmp.Or(s.Init, s.Plan, s.LivePlan, s.LiveLs, s.LiveCheck) }

// Profile is the timeout and retry settings of a step.
type Profile struct {
	// Timeout limits each attempt. When it expires, the engine is interrupted and never killed.
	Timeout time.Duration `yaml:"timeout"`
	// Retries is the maximum number of additional attempts after a failure. An apply cannot have retries.
	Retries int `yaml:"retries"`
	// Backoff is the delay before the first retry. It doubles for each further retry.
	Backoff time.Duration `yaml:"backoff"`
}

// The names of the built-in profiles.
const (
	LongInfra      = "long-infra"
	FastIdempotent = "fast-idempotent"
)

// GetProfiles returns the built-in profiles merged with the Op's profiles, which take precedence.
func (o Op) GetProfiles() map[string]Profile {
	profiles := map[string]Profile{
		LongInfra:      {Timeout: 20 * time.Minute, Retries: 2, Backoff: 30 * time.Second},
		FastIdempotent: {Timeout: 5 * time.Minute, Retries: 2, Backoff: 5 * time.Second},
	}
	maps.Copy(profiles, o.Profiles)
	return profiles
}

// ListSteps returns the steps of all phases, in order.
func (o Op) ListSteps() []OpStep {
	var steps []OpStep
	for _, phase := range o.Phases {
		steps = append(steps, phase.Steps...)
	}
	return steps
}

// ListGateStepRoots returns the names of the roots whose plans a gate step references.
func (o Op) ListGateStepRoots() []string {
	var rootNames []string
	steps := o.ListSteps()
	for _, plan := range steps {
		gatesPlan := func(step OpStep) bool { return slices.Contains(step.Gate, plan.Output(FileOutput)) }
		if plan.Plan != "" && slices.ContainsFunc(steps, gatesPlan) {
			rootNames = append(rootNames, plan.Plan)
		}
	}
	return rootNames
}

// IsAlwaysGated reports whether the Op is of kind steps and always passes a gate step before it applies a plan of the
// root called rootName.
func (o Op) IsAlwaysGated(rootName string) bool {
	if o.Kind != Steps {
		return false
	}
	steps := o.ListSteps()
	for _, plan := range steps {
		planFile := plan.Output(FileOutput)
		firstUseIndex := slices.IndexFunc(steps, func(step OpStep) bool {
			return step.Apply == planFile || slices.Contains(step.Gate, planFile)
		})
		if plan.Plan == rootName && firstUseIndex >= 0 && steps[firstUseIndex].Apply == planFile {
			return false
		}
	}
	return true
}
