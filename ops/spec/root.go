package spec

import "encoding/json"

// WorkspacePlaceholder in a var_files path is replaced with the root's workspace.
const WorkspacePlaceholder = "{workspace}"

// Root is one entry of roots: a directory or a glob, and the settings for the roots that it matches.
type Root struct {
	// Dir is a directory or a glob, relative to sluice.yml.
	Dir string `yaml:"dir"`
	// Name is the root's name. Two names for one directory define two roots. Default: the directory.
	Name string `yaml:"name"`
	// Workspaces defines one root for each listed workspace, named NAME@WORKSPACE.
	Workspaces []string `yaml:"workspaces"`
	// VarFiles lists variable files, relative to the root. {workspace} is replaced with the root's workspace.
	VarFiles []string `yaml:"var_files"`
	// BackendConfig is passed to init as -backend-config values.
	BackendConfig map[string]string `yaml:"backend_config"`
	// DependsOn lists names, directories or globs of the roots that must be applied first.
	DependsOn []string `yaml:"depends_on"`
	// Vars sets input variables, each to a literal value or to {root: NAME, output: NAME}.
	Vars map[string]Var `yaml:"vars"`
	// Inputs lists files that the root reads and Sluice cannot detect, as paths or globs relative to the root.
	// If it is set, even to an empty list, the root is planned only when a detected or listed input changes.
	Inputs []string `yaml:"inputs"`
	// Unstable lists values that differ in every plan, as ADDRESS.ATTRIBUTE, output.NAME or var.NAME.
	// They are excluded from the plan digest, and listed for the approver.
	Unstable []string `yaml:"unstable"`
	// TeardownCheck is a read-only shell script that exits 0 if a destroy has deleted all resources.
	TeardownCheck string `yaml:"teardown_check"`
	// Delete sets whether an apply may delete a resource that was removed from the configuration. Default: owned-only.
	Delete Delete `yaml:"delete"`
	// Auth maps an Op name to the cloud identity that the Op uses for these roots.
	Auth map[string]Auth `yaml:"auth"`
}

// Var is the value of an input variable: either a literal or an output of another root.
type Var struct {
	// Value is the literal, encoded as JSON. It is nil if Root and Output are set.
	Value  json.RawMessage `json:"value,omitempty"`
	Root   string          `json:"root,omitempty"`
	Output string          `json:"output,omitempty"`
}

// Delete sets whether an apply may delete a resource that was removed from the root's configuration.
type Delete string

// The delete modes.
const (
	// DeleteNever requires a live root (choudoufu, without a state) whose policy retains such resources.
	DeleteNever Delete = "never"
	// DeleteOwnedOnly deletes only resources that the root owns, which is every engine's default behaviour.
	DeleteOwnedOnly Delete = "owned-only"
	// DeleteGated forbids an Op with "gate: never" from applying the root.
	DeleteGated Delete = "gated"
)

// Values lists the valid delete modes.
func (Delete) Values() []string { return toStrings(DeleteNever, DeleteOwnedOnly, DeleteGated) }
