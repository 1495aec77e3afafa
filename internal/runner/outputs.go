package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/ops/spec"
)

var errNoOutput = errors.New("no output")

// ResolveVars returns the root's vars from sluice.yml, with the outputs of other roots filled in.
func (t *Task) ResolveVars(ctx context.Context) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(t.Root.Vars)) {
		value, err := t.resolveVar(ctx, t.Root.Vars[name])
		if err != nil {
			return nil, fmt.Errorf("vars.%s: %w", name, err)
		}
		values[name] = value
	}
	return values, nil
}

// resolveAvailableVars returns the root's vars for init, where a module's source or a provider's for_each may need
// them. It omits the vars that another root cannot supply yet. The plan reports those later.
func (t *Task) resolveAvailableVars(ctx context.Context) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, variable := range t.Root.Vars {
		if value, err := t.resolveVar(ctx, variable); err == nil {
			values[name] = value
		}
	}
	return values
}

// resolveVar returns the JSON value of variable: its literal value, or the output of the root that it names. The error
// wraps errNoOutput if that root's state lacks the output, but an apply of that root could add it.
func (t *Task) resolveVar(ctx context.Context, variable spec.Var) (json.RawMessage, error) {
	if variable.Root == "" {
		return variable.Value, nil
	}
	upstream := t.getSibling(variable.Root)
	outputs, err := upstream.readOutputs(ctx)
	if err != nil {
		// Include only the text of err, without wrapping it. Otherwise the upstream root's diagnostics would be
		// reported with file paths in this root's directory.
		return nil, fmt.Errorf("reading the outputs of %s: %s", variable.Root, err.Error())
	}
	if output, found := outputs[variable.Output]; found {
		return output.Value, nil
	}
	if upstream.Root.LacksOutput(variable.Output) {
		return nil, fmt.Errorf("%s declares no output named %q; correct the name in %s",
			variable.Root, variable.Output, spec.FileName)
	}
	return nil, fmt.Errorf("%s has %w named %q in its state; add the output and apply that root",
		variable.Root, errNoOutput, variable.Output)
}

// readOutputs returns the outputs in the root's state, which it reads once, and masks the sensitive ones.
func (t *Task) readOutputs(ctx context.Context) (map[string]engine.Output, error) {
	engineRoot, err := t.Init(ctx)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outputs == nil {
		t.outputs, err = engineRoot.ReadOutputs(ctx)
		t.session.maskSensitiveOutputs(t.outputs)
	}
	return t.outputs, err
}
