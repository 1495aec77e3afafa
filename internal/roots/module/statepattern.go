package module

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// stateNameSettings are the backend settings that name a state within its store.
var stateNameSettings = []string{"key", "prefix", "path", "secret_suffix"}

// listPatterns returns patterns for the addresses that a state may have when its name is only partly known. Each
// pattern keeps the known prefix and suffix of the setting that names the state, such as key. configExpr is the config
// argument of the data source, and baseDir is the root's directory.
func (c BackendConfig) listPatterns(
	configExpr hclread.Expr, scope *hclread.Scope, baseDir, workspace string,
) []backend.Address {
	alternatives := []BackendConfig{c}
	fields, _ := configExpr.ListFields()
	for _, field := range fields {
		if !slices.Contains(stateNameSettings, field.Name) || c.Settings[field.Name] != backend.Unknown {
			continue
		}
		alternatives = nil
		for _, value := range scope.EvaluateStrings(field.Expr) {
			alternative := BackendConfig{Kind: c.Kind, Settings: maps.Clone(c.Settings)}
			alternative.Settings[field.Name] = formatPattern(value)
			alternatives = append(alternatives, alternative)
		}
	}
	workspaces := []string{workspace}
	// If the workspace is unknown, add a separate pattern for the default workspace, because backends name its state
	// differently from the states of other workspaces.
	if workspace == backend.Unknown {
		workspaces = append(workspaces, backend.DefaultWorkspace)
	}
	var patterns []backend.Address
	for _, alternative := range alternatives {
		for _, workspace := range workspaces {
			patterns = append(patterns, alternative.resolvePattern(baseDir, workspace))
		}
	}
	return patterns
}

// formatPattern returns value with [backend.Unknown] for its unknown part.
func formatPattern(value hclread.PartialString) string {
	// Treat the whole value as unknown if the suffix may contain "../", because path.Clean would remove the unknown
	// part that precedes it.
	if value.IsPartial && strings.Contains(value.Suffix, "./") {
		return backend.Unknown
	}
	return value.JoinParts(backend.Unknown)
}

// resolvePattern is like [BackendConfig.ResolveAddress], but keeps the known prefix and suffix of a local state's path.
func (c BackendConfig) resolvePattern(baseDir, workspace string) backend.Address {
	if c.Kind != "local" {
		return c.ResolveAddress(baseDir, workspace)
	}
	pattern := backend.ResolveAddress(c.Kind, c.Settings, workspace)
	name, isInside := inputs.ResolvePath(baseDir, pattern.Object)
	if !strings.HasPrefix(pattern.Object, backend.Unknown) && (isInside || !path.IsAbs(pattern.Object)) {
		pattern.Object = name
	}
	return pattern
}

// MayOverlap reports whether two addresses, in which [backend.Unknown] matches any text, may be the same.
func MayOverlap(first, second backend.Address) bool {
	mayBeSameKind := first.Kind == "" || second.Kind == "" || mayBeEqual(first.Kind, second.Kind)
	mayBeSameStore := first.Store == "" || second.Store == "" || mayBeEqual(first.Store, second.Store)
	return mayBeSameKind && mayBeSameStore && mayBeEqual(first.Object, second.Object)
}

// mayBeEqual reports whether two patterns, in which [backend.Unknown] matches any text, may match the same string. It
// compares only the text before the first unknown part and after the last.
func mayBeEqual(firstPattern, secondPattern string) bool {
	first, second := parsePattern(firstPattern), parsePattern(secondPattern)
	if !first.IsPartial && !second.IsPartial {
		return firstPattern == secondPattern
	}
	// The prefixes are compatible if one starts with the other, and the shorter one is followed by an unknown part that
	// can match the remaining text. The same rule applies in reverse to the suffixes.
	isPrefixCompatible := first.IsPartial && strings.HasPrefix(second.Prefix, first.Prefix) ||
		second.IsPartial && strings.HasPrefix(first.Prefix, second.Prefix)
	isSuffixCompatible := first.IsPartial && strings.HasSuffix(second.Suffix, first.Suffix) ||
		second.IsPartial && strings.HasSuffix(first.Suffix, second.Suffix)
	return isPrefixCompatible && isSuffixCompatible
}

// parsePattern returns the text of pattern before its first [backend.Unknown] as Prefix, and the text after its last as
// Suffix. If pattern has no unknown part, both Prefix and Suffix are the whole pattern.
func parsePattern(pattern string) hclread.PartialString {
	parts := strings.Split(pattern, backend.Unknown)
	return hclread.PartialString{Prefix: parts[0], IsPartial: len(parts) > 1, Suffix: parts[len(parts)-1]}
}
