package oidc

import (
	"maps"
	"slices"
	"strings"
)

// variables maps the names of environment variables to their values.
type variables map[string]string

// parseVariables reads NAME=value pairs. The last value of a name counts, as in os/exec.
func parseVariables(environ []string) variables {
	parsed := variables{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		parsed[name] = value
	}
	return parsed
}

// applyTo returns a copy of environ in which each variable of v has its value from v. An empty value removes the
// variable.
func (v variables) applyTo(environ []string) []string {
	result := slices.DeleteFunc(append([]string{}, environ...), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		_, replaced := v[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] != "" {
			result = append(result, name+"="+v[name])
		}
	}
	return result
}
