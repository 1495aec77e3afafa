package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// ErrStateConflict means that a push would overwrite a newer state, or a state of another lineage.
var ErrStateConflict = errors.New("the backend holds a newer or unrelated state")

// stateSnapshot is the part of a state file that decides whether it may replace another.
type stateSnapshot struct {
	Lineage   string
	Serial    uint64
	Outputs   map[string]any
	Resources []snapshotResource
	// EncryptionVersion is set by OpenTofu's state encryption, which leaves only Lineage and Serial readable.
	EncryptionVersion string `json:"encryption_version"`
}

type snapshotResource struct {
	Module, Mode, Type, Name string
	Instances                []map[string]any
}

// priorModule is a module in the prior_state of a plan's JSON.
type priorModule struct {
	Address   string
	Resources []struct {
		Mode, Type, Name string
		Index, Values    any
	}
	ChildModules []priorModule `json:"child_modules"`
}

// parsePriorState returns the refreshed resources in the prior_state of planJSON, or an empty snapshot if planJSON is
// invalid.
//
// A plan encodes an attribute of dynamic type differently than a state file does, so a resource with such an attribute
// matches none in the backend. That is safe: it only makes [decidePush] refuse more often.
func parsePriorState(planJSON []byte) stateSnapshot {
	var plan struct {
		PriorState struct {
			Values struct {
				RootModule priorModule `json:"root_module"`
			}
		} `json:"prior_state"`
	}
	if decodeWithExactNumbers(planJSON, &plan) != nil {
		return stateSnapshot{}
	}
	return stateSnapshot{Resources: plan.PriorState.Values.RootModule.listResources()}
}

// listResources returns one snapshotResource for each resource instance in the module and its descendants.
func (m priorModule) listResources() []snapshotResource {
	var resources []snapshotResource
	for _, resource := range m.Resources {
		resources = append(resources, snapshotResource{
			Module: m.Address, Mode: resource.Mode, Type: resource.Type, Name: resource.Name,
			Instances: []map[string]any{{"index_key": resource.Index, "attributes": resource.Values}},
		})
	}
	for _, child := range m.ChildModules {
		resources = append(resources, child.listResources()...)
	}
	return resources
}

// parseStateSnapshot parses a state file. Empty content, from a backend with no state, gives the zero snapshot.
func parseStateSnapshot(content []byte) (stateSnapshot, error) {
	var snapshot stateSnapshot
	if len(content) > 0 && decodeWithExactNumbers(content, &snapshot) != nil {
		// Do not wrap the decoder's error, because it can quote secrets from the state.
		return snapshot, errors.New("the state is not valid JSON")
	}
	return snapshot, nil
}

// decodeWithExactNumbers decodes the first JSON value in data into target, and keeps numbers as [json.Number].
func decodeWithExactNumbers(data []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// hashObjects returns one hash for each managed resource instance and each output in the state, sorted. It ignores null
// attributes, because the engine adds them when it upgrades an object to a newer provider's schema.
func (s stateSnapshot) hashObjects() []string {
	var hashes []string
	addHash := func(fields ...any) {
		encoded, _ := json.Marshal(fields) // The fields were decoded from JSON.
		hashes = append(hashes, fmt.Sprintf("%.16x", sha256.Sum256(encoded)))
	}
	for name, output := range s.Outputs {
		addHash(name, output)
	}
	for _, resource := range s.Resources {
		if resource.Mode != "managed" {
			continue
		}
		for _, instance := range resource.Instances {
			attributes := removeNulls(instance["attributes"])
			addHash(resource.Module, resource.Type, resource.Name, instance["index_key"], attributes)
		}
	}
	slices.Sort(hashes)
	return hashes
}

// countObjects returns the number of managed resource instances in the state.
func (s stateSnapshot) countObjects() (count int) {
	for _, resource := range s.Resources {
		if resource.Mode == "managed" {
			count += len(resource.Instances)
		}
	}
	return count
}

// removeNulls returns a copy of a decoded JSON value without the null members of its objects, at any depth.
func removeNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for name, member := range value {
			if member != nil {
				members[name] = removeNulls(member)
			}
		}
		return members
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			elements[i] = removeNulls(element)
		}
		return elements
	}
	return value
}

func (s stateSnapshot) isEmpty() bool { return len(s.Resources) == 0 && len(s.Outputs) == 0 }

func (s stateSnapshot) hasSameContent(other stateSnapshot) bool {
	return reflect.DeepEqual(s.Resources, other.Resources) && reflect.DeepEqual(s.Outputs, other.Outputs)
}

// BaseState describes the state that an apply started from.
type BaseState struct {
	Serial uint64 `json:"serial"`
	// Stored and Refreshed are the sorted hashes of the state's resource instances and outputs, before and after the
	// plan's refresh.
	Stored    []string `json:"stored,omitempty"`
	Refreshed []string `json:"refreshed,omitempty"`
	// ObjectCount is the number of the state's managed resource instances.
	ObjectCount int `json:"object_count,omitempty"`
}

// decidePush reports whether unsaved, the state after an apply, should be pushed over remote, the backend's current
// state. base describes the state that the apply started from. The result is false with no error if remote already has
// the content of unsaved. The error wraps [ErrStateConflict] if remote must not be overwritten.
//
// Sluice makes these checks itself, because those of "state push" are not enough. That command accepts any state that
// has no lineage, and overwrites any state that is empty. Its comparison of serials is unreliable too: each failed
// write raises the serial of unsaved, which can then exceed the serial that a later apply stored.
func decidePush(unsaved, remote stateSnapshot, base BaseState) (bool, error) {
	switch {
	case remote.isEmpty() && remote.Serial <= 1 && base.Serial <= 1:
		// The backend has no state, or the empty one that init creates.
		return true, nil
	case remote.hasSameContent(unsaved):
		// The backend already has this state: an earlier write succeeded, although its response was lost.
		return false, nil
	case remote.Lineage == "" && remote.isEmpty():
		// The state was deleted, so there is nothing to overwrite.
		return true, nil
	case remote.Lineage != unsaved.Lineage:
		return false, fmt.Errorf("%w: the stored state's lineage is %q, expected %q",
			ErrStateConflict, remote.Lineage, unsaved.Lineage)
	// The backend has nothing newer than the state before the apply, or has a snapshot that this apply stored.
	case remote.Serial <= base.Serial, remote.Serial < unsaved.Serial && isIntermediate(remote, unsaved, base):
		return true, nil
	}
	return false, fmt.Errorf("%w: its serial is %d, and the apply started from serial %d",
		ErrStateConflict, remote.Serial, base.Serial)
}

// isIntermediate reports whether remote is one of the snapshots that the engine stores while an apply is running. base
// describes the state before that apply, and unsaved is the state after it. Two conditions must hold. Every resource
// instance and output in remote has its value from before or from after the apply. And remote contains every one that
// the apply left unchanged.
func isIntermediate(remote, unsaved stateSnapshot, base BaseState) bool {
	remoteHashes, unsavedHashes := remote.hashObjects(), unsaved.hashObjects()
	hasHash := func(hashes []string, hash string) bool {
		_, found := slices.BinarySearch(hashes, hash)
		return found
	}
	isForeign := func(hash string) bool {
		return !hasHash(unsavedHashes, hash) && !hasHash(base.Stored, hash) && !hasHash(base.Refreshed, hash)
	}
	isMissing := func(hash string) bool { return hasHash(unsavedHashes, hash) && !hasHash(remoteHashes, hash) }
	return !slices.ContainsFunc(remoteHashes, isForeign) && !slices.ContainsFunc(base.Stored, isMissing)
}

// findStateDocument returns the last state that the engine printed in output, or nil.
// Terragrunt and its hooks can print other text around it.
func findStateDocument(output []byte) (document []byte) {
	for offset := 0; offset < len(output); {
		rest := output[offset:]
		line, _, _ := bytes.Cut(rest, []byte("\n"))
		offset += len(line) + 1
		var value json.RawMessage
		if !bytes.HasPrefix(line, []byte("{")) || json.NewDecoder(bytes.NewReader(rest)).Decode(&value) != nil {
			continue
		}
		var fields struct {
			Lineage *string
			// State is the field of a -json event that contains a state.
			State json.RawMessage
		}
		_ = json.Unmarshal(value, &fields) // An object with other types in these fields is not a state.
		if fields.Lineage != nil {
			document = value
		} else if nested := findStateDocument(fields.State); nested != nil {
			document = nested
		}
	}
	return document
}
