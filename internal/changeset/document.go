package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// document is the part of the output of `show -json` that Sluice reads, for a plan or a state.
// It replaces tfjson.Plan, which decodes every value and rounds some numbers.
type document struct {
	FormatVersion   string                              `json:"format_version"`
	Errored         bool                                `json:"errored"`
	Variables       map[string]struct{ Value rawValue } `json:"variables"`
	PlannedValues   *stateValues                        `json:"planned_values"`
	ResourceChanges []*resourceChange                   `json:"resource_changes"`
	ResourceDrift   []*resourceChange                   `json:"resource_drift"`
	OutputChanges   map[string]valueChange              `json:"output_changes"`
	Invocations     []invocation                        `json:"action_invocations"`
	DeferredChanges []struct {
		Resource resourceChange `json:"resource_change"`
	} `json:"deferred_changes"`
	PriorState    struct{ Values stateValues } `json:"prior_state"`
	Configuration struct {
		RootModule moduleConfig `json:"root_module"`
	} `json:"configuration"`

	// Values is set only in the JSON of a state, and Lineage only in a state file.
	Values  *stateValues `json:"values"`
	Lineage string       `json:"lineage"`
}

type resourceChange struct {
	Address         string              `json:"address"`
	PreviousAddress string              `json:"previous_address"`
	Mode            tfjson.ResourceMode `json:"mode"`
	Type            string              `json:"type"`
	Provider        string              `json:"provider_name"`
	Deposed         string              `json:"deposed"`
	Reason          tfjson.ActionReason `json:"action_reason"`
	Change          valueChange         `json:"change"`
}

type valueChange struct {
	Actions         tfjson.Actions `json:"actions"`
	Before          rawValue       `json:"before"`
	After           rawValue       `json:"after"`
	AfterUnknown    rawValue       `json:"after_unknown"`
	BeforeSensitive rawValue       `json:"before_sensitive"`
	AfterSensitive  rawValue       `json:"after_sensitive"`
	Importing       rawValue       `json:"importing"`
	ReplacePaths    [][]rawValue   `json:"replace_paths"`
}

type invocation struct {
	Address   string                         `json:"address"`
	Provider  string                         `json:"provider_name"`
	Values    rawValue                       `json:"config_values"`
	Sensitive rawValue                       `json:"config_sensitive"`
	Unknown   rawValue                       `json:"config_unknown"`
	Trigger   *tfjson.LifecycleActionTrigger `json:"lifecycle_action_trigger"`
}

type stateValues struct {
	Outputs map[string]struct {
		Sensitive bool     `json:"sensitive"`
		Value     rawValue `json:"value"`
	} `json:"outputs"`
	RootModule stateModule `json:"root_module"`
}

type stateModule struct {
	Resources    []stateResource `json:"resources"`
	ChildModules []stateModule   `json:"child_modules"`
}

type stateResource struct {
	Values    valueRange `json:"values"`
	Sensitive valueRange `json:"sensitive_values"`
}

type moduleConfig struct {
	Variables map[string]struct {
		Sensitive bool     `json:"sensitive"`
		Default   rawValue `json:"default"`
	} `json:"variables"`
	Outputs map[string]struct {
		Sensitive  bool       `json:"sensitive"`
		Expression expression `json:"expression"`
	} `json:"outputs"`
	ModuleCalls map[string]struct {
		Arguments map[string]expression `json:"expressions"`
		Module    moduleConfig          `json:"module"`
	} `json:"module_calls"`
}

type expression struct {
	Constant rawValue `json:"constant_value"`
}

// hasNullChange reports whether resource_changes or resource_drift contains a null. No engine writes one, so such a
// document is not a plan.
func (d *document) hasNullChange() bool {
	return slices.Contains(d.ResourceChanges, nil) || slices.Contains(d.ResourceDrift, nil)
}

// listEntries returns an entry for each change in the plan. The resources come first, sorted by address. The action
// invocations and the outputs follow, also sorted by address.
func (d *document) listEntries() []entry {
	hasDrifted := map[string]bool{}
	for _, resource := range d.ResourceDrift {
		if !resource.Change.Actions.NoOp() {
			hasDrifted[resource.Address] = true
		}
	}
	entries := make([]entry, 0, len(d.ResourceChanges))
	for _, resource := range d.ResourceChanges {
		if entry := resource.toEntry(); entry.Action != actionNoOp {
			entry.hasDrifted = hasDrifted[resource.Address]
			entries = append(entries, entry)
		}
	}
	resourceCount := len(entries)
	for _, invocation := range d.Invocations {
		entries = append(entries, invocation.toEntry())
	}
	for name, change := range d.OutputChanges {
		if !change.Actions.NoOp() {
			entries = append(entries, change.toEntry(kindOutput, change.classifyOutput(name)))
		}
	}
	slices.SortFunc(entries[:resourceCount], compareEntries)
	slices.SortFunc(entries[resourceCount:], compareEntries)
	return entries
}

// listVariables returns an entry for each input variable, sorted by name.
func (d *document) listVariables() []entry {
	var variables []entry
	for _, name := range slices.Sorted(maps.Keys(d.Variables)) {
		variable := entry{Address: "var." + name, kind: kindVariable, after: d.Variables[name].Value}
		if d.Configuration.RootModule.Variables[name].Sensitive {
			variable.sensitiveMarks = []rawValue{rawValue("true")}
		}
		variables = append(variables, variable)
	}
	return variables
}

func compareEntries(a, b entry) int {
	return cmp.Or(
		comparePaths(a.Address, b.Address),
		strings.Compare(a.Deposed, b.Deposed),
		slices.Compare(a.identity, b.identity),
	)
}

func (c *valueChange) toEntry(kind string, change Change) entry {
	return entry{
		Change: change, kind: kind, identity: []string{c.joinActions()},
		before: c.Before, after: c.After, unknownMarks: c.AfterUnknown,
		sensitiveMarks: []rawValue{c.BeforeSensitive, c.AfterSensitive},
	}
}

func (c *valueChange) joinActions() string {
	names := make([]string, len(c.Actions))
	for i, action := range c.Actions {
		names[i] = string(action)
	}
	return strings.Join(names, ", ")
}

// listForcingAttributes returns the sorted top-level attributes that force a replacement. It omits the nested part of
// each attribute path, because that part can contain the keys of a sensitive map.
func (c *valueChange) listForcingAttributes() []string {
	var names []string
	for _, path := range c.ReplacePaths {
		if len(path) > 0 {
			names = append(names, path[0].decodeText())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *resourceChange) toEntry() entry {
	change := Change{Address: r.Address, Deposed: r.Deposed, Imported: !r.Change.Importing.isNull()}
	if r.PreviousAddress != r.Address && r.Mode != tfjson.DataResourceMode {
		change.From = r.PreviousAddress
	}
	change.Action = r.classifyAction(change)

	result := r.Change.toEntry(r.Type, change)
	result.identity = append(result.identity, r.Provider, change.From)
	for _, leaf := range listLeaves(r.Change.Importing) {
		result.identity = append(result.identity, leaf.path, leaf.value.decodeText())
	}
	result.forcingAttributes = r.Change.listForcingAttributes()
	result.Reason = r.describeReason(&result)
	// Detect a data source read inside a check block. Match the reason by prefix, because Terraform appends "_block" to
	// it and OpenTofu does not.
	result.isCheckRead = change.Action == actionRead && strings.HasPrefix(string(r.Reason), "read_because_check_nested")
	return result
}

func (i invocation) toEntry() entry {
	result := entry{
		Address: i.Address, Action: Invoke, kind: kindAction, identity: []string{string(Invoke), i.Provider},
		after: i.Values, unknownMarks: i.Unknown, sensitiveMarks: []rawValue{i.Sensitive},
	}
	if trigger := i.Trigger; trigger != nil {
		indexes := fmt.Sprint(trigger.ActionTriggerBlockIndex, trigger.ActionsListIndex)
		result.Reason = "triggered by " + trigger.TriggeringResourceAddress
		result.identity = append(result.identity,
			trigger.TriggeringResourceAddress, trigger.ActionTriggerEvent, indexes)
	}
	return result
}
