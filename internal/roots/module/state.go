package module

import (
	"maps"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// BackendConfig is the known part of a backend's configuration, and its position.
type BackendConfig struct {
	// Kind is the backend's type.
	Kind string
	// Settings may contain credentials.
	Settings map[string]string
	File     string
	Line     int
}

// StateRead is one instance of a data source that reads another root's outputs.
type StateRead struct {
	// Name is the data source's address in its module.
	Name string
	// ModulePrefix is the start of the addresses in that module, such as "module.app.". It is "" for the root module.
	ModulePrefix string
	File         string
	Line         int
	Address      backend.Address
	// Patterns holds the possible addresses if Address.Object is unknown. [backend.Unknown] matches any text in them.
	Patterns []backend.Address
	// IsOptional marks a read that may not happen, or that has defaults.
	IsOptional bool
}

// FlattenSettings converts config, a backend's configuration object, to the flat map that package backend accepts.
// Nested attributes get keys such as workspaces.name, and unknown values become [backend.Unknown].
func FlattenSettings(config cty.Value) map[string]string {
	settings := map[string]string{}
	addSettings(settings, "", config)
	return settings
}

// addSettings adds the attributes of object to settings, with keyPrefix before their names.
func addSettings(settings map[string]string, keyPrefix string, object cty.Value) {
	attributes, isKnown := hclread.GetAttributes(object)
	if !isKnown && keyPrefix == "" {
		settings[backend.Unknown] = ""
	}
	for name, value := range attributes {
		key := keyPrefix + name
		text, isPrimitive := hclread.ConvertToString(value)
		switch {
		case isPrimitive:
			settings[key] = strings.ReplaceAll(text, hclread.Placeholder, backend.Unknown)
		case !value.IsKnown():
			settings[key] = backend.Unknown
		default:
			addSettings(settings, key+".", value)
		}
	}
}

// evaluateBackend returns the configuration in block, which is a backend, cloud or live block, evaluated in scope. It
// returns the zero value if block is nil.
func evaluateBackend(block *Block, scope *hclread.Scope) BackendConfig {
	if block == nil {
		return BackendConfig{}
	}
	config := BackendConfig{
		Kind:     block.Type,
		Settings: FlattenSettings(scope.EvaluateBlock(block.Block)),
		File:     block.Path,
		Line:     block.Line,
	}
	if block.Type == "backend" {
		config.Kind = block.Name()
	}
	for _, nested := range block.Blocks {
		addSettings(config.Settings, nested.Type+".", scope.EvaluateBlock(&nested))
	}
	return config
}

// ResolveAddress returns the address of the state of workspace.
// The relative path of a local state starts from baseDir, and is unknown if baseDir is "".
func (c BackendConfig) ResolveAddress(baseDir, workspace string) backend.Address {
	if c.Kind != "local" {
		settings := maps.Clone(c.Settings)
		for key, value := range settings {
			// Treat a setting that contains the checkout's absolute path as unknown, because it differs between
			// machines.
			if strings.Contains(value, inputs.CheckoutPlaceholder) {
				settings[key] = backend.Unknown
			}
		}
		return backend.ResolveAddress(c.Kind, settings, workspace)
	}
	address := backend.ResolveAddress(c.Kind, c.Settings, workspace)
	isRelative := !path.IsAbs(address.Object)
	name, isInside := inputs.ResolvePath(baseDir, address.Object)
	switch {
	case !address.IsObjectKnown() || baseDir == "" && isRelative:
		address.Object = backend.Unknown
	case isInside || isRelative:
		address.Object = name
	}
	return address
}

// addStateReads records a read for each instance of dataSource, a terraform_remote_state or a tfe_outputs.
func (i *instance) addStateReads(dataSource Block) {
	scopes, isExact := i.scope.ExpandLoops(dataSource.GetLoops())
	for _, scope := range scopes {
		config := evaluateRemoteBackend(dataSource, scope)
		workspace := evaluateSetting(dataSource.GetAttr("workspace"), scope)
		read := StateRead{
			Name:         "data." + strings.Join(dataSource.Labels, "."),
			ModulePrefix: i.getAddressPrefix(),
			File:         dataSource.Path,
			Line:         dataSource.Line,
			Address:      config.ResolveAddress(i.root.Dir, workspace),
			IsOptional:   !isExact || i.mayBeDisabled || !dataSource.GetAttr("defaults").IsZero(),
		}
		if !read.Address.IsObjectKnown() {
			read.Patterns = config.listPatterns(dataSource.GetAttr("config"), scope, i.root.Dir, workspace)
		}
		i.stateReads = append(i.stateReads, read)
	}
}

// evaluateRemoteBackend returns the backend that dataSource reads from.
func evaluateRemoteBackend(dataSource Block, scope *hclread.Scope) BackendConfig {
	if dataSource.Labels[0] == "terraform_remote_state" {
		return BackendConfig{
			Kind:     evaluateSetting(dataSource.GetAttr("backend"), scope),
			Settings: FlattenSettings(scope.Evaluate(dataSource.GetAttr("config"))),
		}
	}
	return BackendConfig{Kind: "remote", Settings: map[string]string{
		"organization":    evaluateSetting(dataSource.GetAttr("organization"), scope),
		"workspaces.name": evaluateSetting(dataSource.GetAttr("workspace"), scope),
	}}
}

// evaluateSetting returns the value of expr as a string: "" if it is null, and [backend.Unknown] if it is unknown.
func evaluateSetting(expr hclread.Expr, scope *hclread.Scope) string {
	value := scope.Evaluate(expr)
	if text, isKnown := hclread.ConvertToString(value); isKnown || value.IsNull() {
		return text
	}
	return backend.Unknown
}
