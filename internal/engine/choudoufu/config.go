package choudoufu

import (
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// SidecarFileName is the file in a root's directory that may hold the body of its live block.
const SidecarFileName = "estate.chdf.hcl"

// The messages for a policy that Sluice refuses to run.
const (
	DeletesUntaggedMessage = "the policy may delete resources that no estate owns, which Sluice never allows; " +
		`set undeclared_untagged to "keep" or "report"`
	DeletesTaggedMessage = "the root has delete: never, but its policy deletes resources that are removed from " +
		`the configuration; set undeclared_tagged to "keep", "untag" or "report" in its policy block`
)

// Position is a line of a file.
type Position struct {
	File string
	Line int
}

// Config is a root's live block or sidecar file. Its Position is that of the first such declaration.
type Config struct {
	Position
	// Estate is empty if choudoufu derives the name from the configured tags.
	Estate string
	// Conflicts are the positions of backend blocks, cloud blocks and any further live declaration.
	Conflicts []Position
	// UndeclaredTagged is the policy for resources that have the estate's tags but are not in the configuration.
	UndeclaredTagged PolicyRule
	// UndeclaredUntagged is the policy for resources that have no such tags and are not in the configuration.
	UndeclaredUntagged PolicyRule
}

// PolicyRule is one attribute of the policy block. An omitted attribute has the position of the live declaration.
type PolicyRule struct {
	Position
	// MayDelete is set unless the attribute's value is known to keep resources.
	MayDelete bool
}

// ReadConfig returns a root's live configuration, from a live block in configFiles or from the sidecar file at
// sidecarPath. It returns nil if the root has neither. It reads each file with readFile, which must return nil for a
// missing file.
func ReadConfig(configFiles []string, sidecarPath string, readFile func(path string) []byte) *Config {
	var config *Config
	var conflicts []Position
	addDeclaration := func(position Position, body *hclread.Block) {
		if config == nil {
			config = newConfig(position, body)
		} else {
			conflicts = append(conflicts, position)
		}
	}
	for _, path := range configFiles {
		file := hclread.ParseFile(readFile(path), hclread.FullTerraform, hclread.IsJSONFile(path))
		for settings := range file.FindBlocks("terraform") {
			for i, block := range settings.Blocks {
				// Skip a live block in an override file, because choudoufu silently ignores it.
				if block.Type == "live" && !hclread.IsOverrideFile(filepath.ToSlash(path)) {
					addDeclaration(Position{path, block.Line}, &settings.Blocks[i])
				} else if block.Type == "backend" || block.Type == "cloud" {
					conflicts = append(conflicts, Position{path, block.Line})
				}
			}
		}
	}
	if sidecar := readFile(sidecarPath); sidecar != nil {
		addDeclaration(Position{sidecarPath, 1}, &hclread.ParseFile(sidecar, hclread.VarFile, false).Block)
	}
	if config != nil {
		config.Conflicts = conflicts
	}
	return config
}

// newConfig returns the Config for body, the content of the live block or sidecar file at position. An omitted policy
// has choudoufu's default, which deletes undeclared resources only if they have the estate's tags.
func newConfig(position Position, body *hclread.Block) *Config {
	config := &Config{
		Position:           position,
		UndeclaredTagged:   PolicyRule{Position: position, MayDelete: true},
		UndeclaredUntagged: PolicyRule{Position: position},
	}
	config.Estate, _ = body.GetAttr("estate").ParseLiteral()
	for policy := range body.FindBlocks("policy") {
		config.UndeclaredTagged.readAttribute(policy.GetAttr("undeclared_tagged"), "keep", "untag", "report")
		config.UndeclaredUntagged.readAttribute(policy.GetAttr("undeclared_untagged"), "keep", "report")
	}
	return config
}

// readAttribute sets the rule from expr, the value of a policy attribute. MayDelete becomes true unless expr is a
// literal in safeValues. The rule is unchanged if the attribute is omitted.
func (r *PolicyRule) readAttribute(expr hclread.Expr, safeValues ...string) {
	if expr.IsZero() {
		return
	}
	value, _ := expr.ParseLiteral()
	r.Line = expr.Line
	r.MayDelete = !slices.Contains(safeValues, value)
}
