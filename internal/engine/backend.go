package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// The default paths of the local backend, relative to the working directory.
const (
	defaultStateFile    = "terraform.tfstate"
	defaultWorkspaceDir = "terraform.tfstate.d"
)

// Backend is the state backend that init configured, after it merged all sources of settings.
type Backend struct {
	Type string
	// Config may contain credentials. Nested settings have dotted keys, such as workspaces.name.
	Config map[string]string
	// StateFile is an absolute path, and is set only for the local backend.
	StateFile string
}

// readBackend returns the backend that init recorded in workDir, or the local backend if init recorded none. For the
// local backend, workspace determines [Backend.StateFile].
func readBackend(workDir, workspace string) (Backend, error) {
	type settings struct {
		Type   string
		Config json.RawMessage
	}
	var record struct {
		Backend    settings
		StateStore settings `json:"state_store"`
	}
	if err := readJSONFile(getBackendRecordPath(workDir), &record); err != nil {
		return Backend{}, err
	}
	backend := Backend{Type: cmp.Or(record.Backend.Type, record.StateStore.Type, "local"), Config: map[string]string{}}
	flattenSettings(backend.Config, "", record.Backend.Config)
	flattenSettings(backend.Config, "", record.StateStore.Config)
	if backend.Type != "local" {
		return backend, nil
	}
	statePath := cmp.Or(backend.Config["path"], defaultStateFile)
	if workspace != "" && workspace != defaultWorkspace {
		workspaceDir := cmp.Or(backend.Config["workspace_dir"], defaultWorkspaceDir)
		statePath = filepath.Join(workspaceDir, workspace, defaultStateFile)
	}
	backend.StateFile = makeAbsolute(workDir, statePath)
	return backend, nil
}

// getBackendRecordPath returns the path of the [backendRecord] in workDir. That file is named terraform.tfstate, but it
// does not contain a state.
func getBackendRecordPath(workDir string) string {
	return filepath.Join(workDir, defaultDataDir, "terraform.tfstate")
}

// flattenSettings adds each non-null member of object to settings, at any depth. The key is keyPrefix followed by the
// member's dotted path, such as workspaces.name. A value other than a string keeps its JSON form.
func flattenSettings(settings map[string]string, keyPrefix string, object json.RawMessage) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // If object is not a JSON object, members stays empty.
	for name, value := range members {
		var text string
		switch {
		case string(value) == "null":
		case value[0] == '{':
			flattenSettings(settings, keyPrefix+name+".", value)
		case json.Unmarshal(value, &text) == nil:
			settings[keyPrefix+name] = text
		default:
			settings[keyPrefix+name] = string(value)
		}
	}
}

// formatBackendConfig returns a .tfbackend file that is equivalent to a -backend-config=KEY=VALUE flag for each
// setting.
func formatBackendConfig(settings map[string]string) []byte {
	file := hclwrite.NewEmptyFile()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		file.Body().SetAttributeValue(key, parseBackendValue(key, settings[key]))
	}
	return file.Bytes()
}

// parseBackendValue converts text, the value of the backend setting key, to an HCL value. A valid list or object, such
// as the s3 backend's endpoints, is parsed as HCL. Any other text is returned as a string. The setting "credentials" is
// always a string, because the gcs backend expects JSON text there.
func parseBackendValue(key, text string) cty.Value {
	isCollection := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	if !isCollection || key == "credentials" {
		return cty.StringVal(text)
	}
	expression, diagnostics := hclsyntax.ParseExpression([]byte(text), key, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return cty.StringVal(text)
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() {
		return cty.StringVal(text)
	}
	return value
}
