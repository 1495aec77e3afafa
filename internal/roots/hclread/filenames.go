package hclread

import (
	"path"
	"strings"
)

// IsJSONFile reports whether the engines parse the file called name as JSON, not as native syntax.
func IsJSONFile(name string) bool { return strings.HasSuffix(name, ".json") }

// GetExtension returns the extension of name that precedes any .json: ".tf" for both main.tf and main.tf.json.
func GetExtension(name string) string { return path.Ext(strings.TrimSuffix(name, ".json")) }

// IsConfigFile reports whether either engine may load the file at the slash-separated path name as configuration.
func IsConfigFile(name string) bool {
	extension := GetExtension(name)
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(path.Base(name), ".")
}

// IsLoadedFile reports whether the engine loads the file at the slash-separated path name as configuration. The engine
// is OpenTofu if isOpenTofu is set, and otherwise Terraform. Terraform ignores .tofu files. OpenTofu ignores x.tf if
// x.tofu exists, and x.tf.json if x.tofu.json exists. fileExists is called to check for that .tofu file.
func IsLoadedFile(name string, isOpenTofu bool, fileExists func(name string) bool) bool {
	switch {
	case !IsConfigFile(name):
		return false
	case GetExtension(name) == ".tofu":
		return isOpenTofu
	case !isOpenTofu:
		return true
	}
	stem, jsonSuffix, _ := strings.CutLast(name, ".tf")
	return !fileExists(stem + ".tofu" + jsonSuffix)
}

// IsOverrideFile reports whether the engines merge the configuration file at the slash-separated path name into
// the module's other files.
func IsOverrideFile(name string) bool {
	stem := strings.TrimSuffix(strings.TrimSuffix(path.Base(name), ".json"), GetExtension(name))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}
