package spec

// Planned is a plan step. [ShowStep], [GateStep] and [ApplyStep] accept only this type, so the compiler rejects a
// program that applies a file that no plan step created.
type Planned struct{ OpStep }

// NewPhase returns a named sequence of steps.
func NewPhase(name string, steps ...OpStep) Phase { return Phase{Name: name, Steps: steps} }

// InitStep returns a step that runs init in root.
func InitStep(root string) OpStep { return OpStep{Init: root} }

// PlanStep returns a step that saves a plan of root.
func PlanStep(id, root string) Planned { return Planned{OpStep{ID: id, Plan: root}} }

// ShowStep returns a step that renders plan as redacted text.
func ShowStep(id string, plan Planned) OpStep { return OpStep{ID: id, Show: plan.Output(FileOutput)} }

// GateStep returns a step that waits for one approval that covers all of plans.
func GateStep(plans ...Planned) OpStep {
	var step OpStep
	for _, plan := range plans {
		step.Gate = append(step.Gate, plan.Output(FileOutput))
	}
	return step
}

// ApplyStep returns a step that applies plan.
func ApplyStep(plan Planned) OpStep { return OpStep{Apply: plan.Output(FileOutput)} }

// RunStep returns a step that runs a shell script. inputs maps environment variable names to outputs of earlier steps.
func RunStep(id, script string, inputs map[string]Ref) OpStep {
	return OpStep{ID: id, Run: script, Inputs: inputs}
}

// LivePlanStep returns a step that reads the drift and the adoptable resources of a live (choudoufu) root.
func LivePlanStep(id, root string) OpStep { return OpStep{ID: id, LivePlan: root} }

// LiveLsStep returns a step that lists the resources that have the ownership tags of a live (choudoufu) root.
func LiveLsStep(id, root string) OpStep { return OpStep{ID: id, LiveLs: root} }

// LiveCheckStep returns a step that checks whether root can run as a live (choudoufu) root.
func LiveCheckStep(id, root string) OpStep { return OpStep{ID: id, LiveCheck: root} }

// Output returns a reference to the step's output called name.
func (s OpStep) Output(name string) Ref { return Ref(s.ID + "." + name) }

// With returns a copy of the step that uses the timeout and retry settings of profile.
func (s OpStep) With(profile string) OpStep {
	s.Profile = profile
	return s
}
