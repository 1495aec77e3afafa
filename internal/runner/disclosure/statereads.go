package disclosure

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/redact"
)

const remoteStateType = "terraform_remote_state"

// StateRead is one instance of a terraform_remote_state data source, with the outputs that it read. That data source
// drops the sensitive flag of every output.
type StateRead struct {
	engine.RemoteState
	// Outputs maps output names to the values that were read. It omits the values that equal the data source's own
	// defaults.
	Outputs map[string]json.RawMessage
}

type jsonModule struct {
	Resources []struct {
		Type   string          `json:"type"`
		Values json.RawMessage `json:"values"`
	} `json:"resources"`
	Children []jsonModule `json:"child_modules"`
}

type jsonState struct {
	Values struct {
		Root jsonModule `json:"root_module"`
	} `json:"values"`
}

// storedValue is a state file's representation of an attribute with a dynamic type.
type storedValue struct {
	Value map[string]json.RawMessage `json:"value"`
}

// errStateFormat is returned instead of the JSON decoder's errors, which can quote a secret from the document.
var errStateFormat = errors.New("the " + remoteStateType + " data sources in the engine's JSON have an unknown format")

// ParseShownReads returns the terraform_remote_state instances in document, which is the output of `show -json` for a
// state or a plan. For a plan, they have the values after the refresh.
func ParseShownReads(document []byte) ([]StateRead, error) {
	if !bytes.Contains(document, []byte(remoteStateType)) {
		return nil, nil
	}
	var shown struct {
		jsonState
		PriorState jsonState `json:"prior_state"`
	}
	if json.Unmarshal(document, &shown) != nil {
		return nil, errStateFormat
	}
	var reads []StateRead
	modules := []jsonModule{shown.Values.Root, shown.PriorState.Values.Root}
	for ; len(modules) > 0; modules = modules[1:] {
		modules = append(modules, modules[0].Children...)
		for _, resource := range modules[0].Resources {
			if resource.Type != remoteStateType {
				continue
			}
			var values struct {
				engine.RemoteState
				Outputs, Defaults map[string]json.RawMessage
			}
			if json.Unmarshal(resource.Values, &values) != nil {
				return nil, errStateFormat
			}
			reads = append(reads, newStateRead(values.RemoteState, values.Outputs, values.Defaults))
		}
	}
	return reads, nil
}

// ParseStoredReads returns the terraform_remote_state instances in stateFile. Their outputs are the values that the
// root read at its last apply.
func ParseStoredReads(stateFile []byte) ([]StateRead, error) {
	if !bytes.Contains(stateFile, []byte(remoteStateType)) {
		return nil, nil
	}
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Attributes json.RawMessage }
		}
	}
	if json.Unmarshal(stateFile, &state) != nil {
		return nil, errStateFormat
	}
	var reads []StateRead
	for _, resource := range state.Resources {
		if resource.Type != remoteStateType {
			continue
		}
		for _, instance := range resource.Instances {
			var stored struct {
				Backend, Workspace        string
				Config, Outputs, Defaults storedValue
			}
			if json.Unmarshal(instance.Attributes, &stored) != nil {
				return nil, errStateFormat
			}
			location := engine.RemoteState{
				Backend: stored.Backend, Workspace: stored.Workspace, Config: stored.Config.Value,
			}
			reads = append(reads, newStateRead(location, stored.Outputs.Value, stored.Defaults.Value))
		}
	}
	return reads, nil
}

// newStateRead returns the read of the state at location. It deletes from outputs each value that equals its entry in
// defaults.
func newStateRead(location engine.RemoteState, outputs, defaults map[string]json.RawMessage) StateRead {
	maps.DeleteFunc(outputs, func(name string, value json.RawMessage) bool {
		return isEqualJSON(value, defaults[name])
	})
	return StateRead{location, outputs}
}

// HasSameLocation reports whether both data sources have the same backend, workspace and configuration.
func (r StateRead) HasSameLocation(other StateRead) bool {
	return r.Backend == other.Backend && r.Workspace == other.Workspace &&
		maps.EqualFunc(r.Config, other.Config, isEqualJSON)
}

// MatchesOutputs reports whether outputs has every output in r.Outputs, with the same value.
func (r StateRead) MatchesOutputs(outputs map[string]engine.Output) bool {
	for name, value := range r.Outputs {
		if !isEqualJSON(value, outputs[name].Value) {
			return false
		}
	}
	return true
}

// ClassifyOutputs returns the strings and numbers in r.Outputs that must be masked. current has the present outputs of
// the state that r read, or is nil if they are unknown. mask redacts the known secrets. secrets has the values of the
// outputs that are sensitive in current, even if they have since been rotated. possibleSecrets has the values of the
// outputs that current lacks, and the former values of the non-sensitive outputs that now contain a known secret.
func (r StateRead) ClassifyOutputs(
	current map[string]engine.Output, mask func(string) string,
) (secrets, possibleSecrets []string) {
	for name, value := range r.Outputs {
		output, exists := current[name]
		values, currentValues := changeset.ListScalars(value), changeset.ListScalars(output.Value)
		switch {
		case output.Sensitive:
			secrets = append(secrets, values...)
		case !exists || slices.ContainsFunc(currentValues, func(text string) bool { return mask(text) != text }):
			isCurrent := func(text string) bool { return slices.Contains(currentValues, text) }
			possibleSecrets = append(possibleSecrets, slices.DeleteFunc(values, isCurrent)...)
		}
	}
	return secrets, possibleSecrets
}

// isEqualJSON reports whether a and b are both valid JSON and decode to the same value.
func isEqualJSON(a, b json.RawMessage) bool {
	decodeValue := func(data []byte) (value any, ok bool) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err := decoder.Decode(&value)
		return value, err == nil
	}
	first, isFirstValid := decodeValue(a)
	second, isSecondValid := decodeValue(b)
	return isFirstValid && isSecondValid && reflect.DeepEqual(first, second)
}

// FindReplacedValues returns each old attribute value, or part of one, that plan replaces with a known secret. Such
// text is most likely the former value of that secret. It covers the attributes that are not marked sensitive. mask
// redacts the known secrets.
func FindReplacedValues(plan *changeset.Plan, mask func(string) string) []string {
	if counts := plan.CountChanges(); counts.Update+counts.Replace+counts.Outputs == 0 {
		return nil
	}
	var replaced []string
	for _, attributes := range plan.ListDiffs() {
		for _, attribute := range attributes {
			if attribute.Before.Text == "" {
				continue
			}
			if after := mask(attribute.After.Text); after != attribute.After.Text {
				replaced = append(replaced, findReplacedText(mask(attribute.Before.Text), after)...)
			}
		}
	}
	return replaced
}

// findReplacedText returns the part of before that differs from after. Both are already masked. It also returns the
// tokens of that part separately, because the engine reformats JSON and multi-line values. It omits any text that after
// still contains, and returns nil unless after has more masks than before.
func findReplacedText(before, after string) []string {
	if strings.Count(after, redact.Mask) <= strings.Count(before, redact.Mask) {
		return nil
	}
	wholeAfter := after
	for before != "" && after != "" && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for before != "" && after != "" && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	tokens := strings.FieldsFunc(before, func(char rune) bool { return strings.ContainsRune("\" \t\r\n", char) })
	return slices.DeleteFunc(append(tokens, before), func(token string) bool {
		return strings.Contains(wholeAfter, token)
	})
}
