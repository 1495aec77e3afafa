package changeset

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// ListSecrets returns every string and number that the plan marks as sensitive anywhere.
func (p *Plan) ListSecrets() []string {
	if p == nil {
		return nil
	}
	return p.secrets.listMaskable()
}

// ListPlanSecrets returns every string and number that planJSON, the output of `show -json`, marks as sensitive. Unlike
// [Parse], it accepts the JSON of a plan that failed.
func ListPlanSecrets(planJSON []byte) ([]string, error) {
	var doc document
	if json.Unmarshal(planJSON, &doc) != nil || doc.hasNullChange() {
		return nil, errors.New(`cannot list the plan's secrets: the output of "show -json" is not a plan`)
	}
	return doc.collectSecrets(planJSON).listMaskable(), nil
}

// ListStateSecrets returns the sensitive strings and numbers in the output of `show -json` for a state.
func ListStateSecrets(stateJSON []byte) ([]string, error) {
	var state struct {
		Values *stateValues `json:"values"`
	}
	if json.Unmarshal(stateJSON, &state) != nil {
		return nil, errors.New(`cannot list the state's secrets: the output of "show -json" is not a state`)
	}
	secrets := secretSet{}
	secrets.addState(state.Values, stateJSON)
	return secrets.listMaskable(), nil
}

// ListScalars returns the non-empty strings and the numbers in a JSON value, so that the caller can mask them.
func ListScalars(value json.RawMessage) []string {
	if !json.Valid(value) {
		return nil
	}
	secrets := secretSet{}
	secrets.addValue(bytes.TrimSpace(value))
	return secrets.listMaskable()
}

// secretSet maps the text of each sensitive leaf to whether it can be masked. A sensitive boolean is stored as the key
// "" with the value false. That entry makes the set non-empty, so that the plan counts as sensitive. The boolean itself
// is not masked, because masking "true" would hide nothing.
type secretSet map[string]bool

func (s secretSet) listMaskable() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(text string) bool { return !s[text] })
}

// addValue adds every leaf of value.
func (s secretSet) addValue(value rawValue) {
	switch {
	case value.isContainer():
		for _, member := range value.listMembers() {
			s.addValue(member)
		}
	case value.isBoolean():
		s[""] = false
	case !value.isNull() && string(value) != `""`:
		s[value.decodeText()] = true
	}
}

// addMarked adds the leaves of values that are at or below sensitivePaths.
func (s secretSet) addMarked(sensitivePaths pathSet, values ...rawValue) {
	if len(sensitivePaths) == 0 {
		return
	}
	for _, value := range values {
		for _, leaf := range listLeaves(value) {
			if _, isSensitive := sensitivePaths.findPrefix(leaf.path); isSensitive {
				s.addValue(leaf.value)
			}
		}
	}
}

// addChange adds the old and the new value at each path that is marked sensitive before or after change. Both values
// are added, because if change only adds or removes the sensitive mark, the unmarked value is the same secret.
func (s secretSet) addChange(change *valueChange) {
	s.addMarked(findMarkedPaths(change.BeforeSensitive, change.AfterSensitive), change.Before, change.After)
}

// addState adds the secrets of state, which was decoded from source.
func (s secretSet) addState(state *stateValues, source []byte) {
	if state == nil {
		return
	}
	for _, output := range state.Outputs {
		if output.Sensitive {
			s.addValue(output.Value)
		}
	}
	s.addStateModule(state.RootModule, source)
}

func (s secretSet) addStateModule(module stateModule, source []byte) {
	for _, resource := range module.Resources {
		s.addMarked(findMarkedPaths(resource.Sensitive.extractValue(source)), resource.Values.extractValue(source))
	}
	for _, child := range module.ChildModules {
		s.addStateModule(child, source)
	}
}

// addModuleConfig adds the literal values of the sensitive variables and outputs of module and of its child modules.
// arguments has the expressions that the caller of module passes to its variables.
func (s secretSet) addModuleConfig(module moduleConfig, arguments map[string]expression) {
	for name, variable := range module.Variables {
		if variable.Sensitive {
			s.addValue(variable.Default)
			s.addValue(arguments[name].Constant)
		}
	}
	for _, output := range module.Outputs {
		if output.Sensitive {
			s.addValue(output.Expression.Constant)
		}
	}
	for _, call := range module.ModuleCalls {
		s.addModuleConfig(call.Module, call.Arguments)
	}
}

// collectSecrets returns the secrets of d, which was decoded from source.
func (d *document) collectSecrets(source []byte) secretSet {
	secrets := secretSet{}
	rootArguments := map[string]expression{}
	for name, variable := range d.Variables {
		rootArguments[name] = expression{Constant: variable.Value}
	}
	secrets.addModuleConfig(d.Configuration.RootModule, rootArguments)
	secrets.addState(d.PlannedValues, source)
	secrets.addState(&d.PriorState.Values, source)
	for _, resource := range slices.Concat(d.ResourceChanges, d.ResourceDrift) {
		secrets.addChange(&resource.Change)
	}
	for _, deferred := range d.DeferredChanges {
		secrets.addChange(&deferred.Resource.Change)
	}
	for _, output := range d.OutputChanges {
		secrets.addChange(&output)
	}
	for _, invocation := range d.Invocations {
		secrets.addMarked(findMarkedPaths(invocation.Sensitive), invocation.Values)
	}
	return secrets
}
