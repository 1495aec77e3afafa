package engine

import (
	"fmt"
	"strings"
)

// Intent is a plan's -destroy, -replace and -target flags. The zero Intent makes a root match its configuration.
type Intent struct {
	Destroy bool     `json:"destroy,omitempty"`
	Replace []string `json:"replace,omitempty"`
	Target  []string `json:"target,omitempty"`
}

// IsPartial reports whether the plan may omit some of the root's resources.
func (i Intent) IsPartial() bool { return len(i.Target) > 0 }

func (i Intent) buildArgs() []string {
	var args []string
	if i.Destroy {
		args = append(args, "-destroy")
	}
	for _, address := range i.Replace {
		args = append(args, "-replace="+address)
	}
	for _, address := range i.Target {
		args = append(args, "-target="+address)
	}
	return args
}

// String returns "" for the zero Intent, and otherwise a list such as: destroy, target "a.b".
func (i Intent) String() string {
	var parts []string
	for _, arg := range i.buildArgs() {
		part, address, hasAddress := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		if hasAddress {
			part = fmt.Sprintf("%s %q", part, address)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
