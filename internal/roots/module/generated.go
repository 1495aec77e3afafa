package module

import (
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// inputHintPattern matches configuration that may have inputs.
// It avoids parsing, for each unit, the generated files that only configure providers and backends.
var inputHintPattern = textutil.LazyPattern(`\b(data|resource|ephemeral|module)\s+"|file\w*\(`)

// ParseGeneratedFile parses text, which a Terragrunt generate block writes to the file at the path name. text may
// contain [hclread.Placeholder]. ok is false if text cannot be parsed, or has no block or function call that could read
// a file or a state.
func ParseGeneratedFile(name, text string) (generated File, ok bool) {
	if !inputHintPattern().MatchString(text) {
		return File{}, false
	}
	file := hclread.ParseFile([]byte(text+"\n"), hclread.Terraform, false)
	return File{Path: name, File: file}, file.Err == nil
}

// ParseGeneratedBackend returns the backend in text, which a generate block writes and which may contain
// [hclread.Placeholder]. The result's Kind is "" if text declares no backend.
func ParseGeneratedBackend(text string) BackendConfig {
	if !mayDeclareBackend(text) {
		return BackendConfig{}
	}
	file := hclread.ParseFile([]byte(text+"\n"), hclread.Terraform, false)
	config := evaluateBackend(newModule("", []File{{File: file}}).Backend, hclread.NewScope(nil))
	for key, value := range config.Settings {
		if strings.Contains(value, backend.Unknown) {
			config.Settings[key] = backend.Unknown
		}
	}
	// Mark all settings as unknown, because the syntax error may come from a placeholder that stands for more settings.
	if file.Err != nil {
		config.Settings = map[string]string{backend.Unknown: ""}
	}
	return config
}

// mayDeclareBackend reports whether a line of text starts with "backend" or "cloud". This fast check avoids parsing,
// for each unit, the generated files that only configure providers.
func mayDeclareBackend(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "backend") || strings.HasPrefix(line, "cloud") {
			return true
		}
	}
	return false
}

// WithGenerated returns the module with the generated files added. Its Backend is unchanged.
func (m *Module) WithGenerated(generated []File) *Module {
	if len(generated) == 0 {
		return m
	}
	merged := m.WithOverlay(&Module{Files: generated})
	merged.Backend = m.Backend
	return merged
}
