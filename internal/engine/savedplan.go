package engine

import (
	"context"
	"encoding/json"
	"os"
)

// SavedPlan is a copy of a [Plan] that remains valid after [Engine.Close]. Every field is secret.
type SavedPlan struct {
	// File is the content of the engine's binary plan file.
	File    []byte                     `json:"-"`
	Changed bool                       `json:"changed"`
	Text    string                     `json:"text"`
	Vars    map[string]json.RawMessage `json:"vars,omitempty"`
}

// Export returns a copy of the plan, including the content of its plan file, that remains valid after [Engine.Close].
func (p *Plan) Export() (SavedPlan, error) {
	content, err := os.ReadFile(p.path)
	return SavedPlan{File: content, Changed: p.Changed, Text: p.Text, Vars: p.vars}, err
}

// RestorePlan converts saved into a Plan that this root can apply. It never plans again.
func (r *Root) RestorePlan(ctx context.Context, saved SavedPlan) (*Plan, error) {
	plan, err := r.newPlan(saved.Vars)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(plan.path, saved.File, 0o600); err != nil {
		return nil, err
	}
	plan.Changed = saved.Changed
	plan.Text = saved.Text
	if plan.Changed {
		plan.JSON, err = r.showPlan(ctx, plan, nil)
	}
	return plan, err
}
