// Package deployed builds the graph of the resources that are deployed, compares it with the graph of the declared
// ones, and encodes it as a snapshot.
//
// An edge joins two resources only if an attribute of one holds the ID of the other, or the state records a dependency
// between them. An ID that several resources share yields no edge.
package deployed

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
)

// Root holds the deployed resources of one root.
type Root struct {
	Name, Workspace string
	Resources       []Resource
	// ReadError is set if the root's resources could not be listed.
	ReadError string
	// SecretsUnknown means that any value may be a secret that is not marked as sensitive, so only IDs are shown.
	SecretsUnknown bool
}

// Resource is one deployed instance of a resource.
type Resource struct {
	// Address includes the instance keys, as in module.a["x"].aws_vpc.main[0].
	Address, Type string
	// Values has [graph.WithheldSensitive] in place of each value that is marked as sensitive.
	Values graph.Attrs
	// DependsOn holds the addresses, without instance keys, of the direct and the transitive dependencies.
	DependsOn []string
	// ReadError is set if it is unknown whether this declared instance is deployed.
	ReadError string
}

// typesWithSecretID are the resource types whose ID is their random value itself, or a fast hash of their content.
var typesWithSecretID = []string{
	"random_string", "random_id", "random_bytes", "random_password", "random_uuid",
	"local_file", "local_sensitive_file",
}

// getPhysicalID returns the provider's ID of r, or "" if that may reveal a secret.
func (r Resource) getPhysicalID() string {
	if slices.Contains(typesWithSecretID, r.Type) {
		return ""
	}
	id, _ := r.Values["id"].(string)
	return id
}

// stateModule is a module in the output of "show -json".
type stateModule struct {
	Resources []struct {
		Address         string   `json:"address"`
		Mode            string   `json:"mode"`
		Type            string   `json:"type"`
		DeposedKey      string   `json:"deposed_key"`
		Values          any      `json:"values"`
		SensitiveValues any      `json:"sensitive_values"`
		DependsOn       []string `json:"depends_on"`
	} `json:"resources"`
	Children []stateModule `json:"child_modules"`
}

// ParseStateResources returns the managed resources in stateJSON, the output of "show -json", except deposed ones.
func ParseStateResources(stateJSON []byte) ([]Resource, error) {
	var state struct {
		Values struct {
			RootModule stateModule `json:"root_module"`
		} `json:"values"`
	}
	decoder := json.NewDecoder(bytes.NewReader(stateJSON))
	decoder.UseNumber()
	if decoder.Decode(&state) != nil {
		// Omit the decoder's error, because it can quote secrets from the state.
		return nil, errors.New(`the output of "show -json" is not a state; ` +
			`run that engine command in the root's directory to inspect the output`)
	}
	return state.Values.RootModule.appendResources(nil), nil
}

// appendResources appends the managed resources of m and its child modules to resources, except deposed ones, and
// returns the extended list.
func (m stateModule) appendResources(resources []Resource) []Resource {
	for _, instance := range m.Resources {
		if instance.Mode != "managed" || instance.DeposedKey != "" {
			continue
		}
		values, _ := withholdSensitive(instance.Values, instance.SensitiveValues).(graph.Attrs)
		resources = append(resources, Resource{
			Address: instance.Address, Type: instance.Type, Values: values, DependsOn: instance.DependsOn,
		})
	}
	for _, child := range m.Children {
		resources = child.appendResources(resources)
	}
	return resources
}

// withholdSensitive converts value, which is decoded JSON, to an attribute value in which each sensitive part is
// replaced with [graph.WithheldSensitive]. marks has the same structure as value, and is true where value is sensitive.
// Attributes that are null or an empty string are omitted.
func withholdSensitive(value, marks any) any {
	if marks == true && value != nil {
		return graph.WithheldSensitive
	}
	switch value := value.(type) {
	case map[string]any:
		marksByName, _ := marks.(map[string]any)
		attrs := graph.Attrs{}
		for name, element := range value {
			if element != nil && element != "" {
				attrs[name] = withholdSensitive(element, marksByName[name])
			}
		}
		return attrs
	case []any:
		marksByIndex, _ := marks.([]any)
		for i, element := range value {
			var elementMarks any
			if i < len(marksByIndex) {
				elementMarks = marksByIndex[i]
			}
			value[i] = withholdSensitive(element, elementMarks)
		}
	}
	return value
}

// removeInstanceKeys removes every instance key from address, so that module.a["x"].aws_vpc.main[0] becomes
// module.a.aws_vpc.main. It handles quoted keys that contain brackets.
func removeInstanceKeys(address string) string {
	var result strings.Builder
	var isInKey, isInQuotes bool
	for i := 0; i < len(address); i++ {
		switch char := address[i]; {
		case isInQuotes && char == '\\':
			i++
		case char == '"':
			isInQuotes = !isInQuotes
		case !isInQuotes && (char == '[' || char == ']'):
			isInKey = char == '['
		case !isInKey:
			result.WriteByte(char)
		}
	}
	return result.String()
}
