package terragrunt

import (
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// Layout lists the other files and directories that a unit's configuration comes from.
type Layout struct {
	// Includes lists the files that the unit includes.
	Includes []string
	// HasSource means that the engine's configuration comes from terraform.source.
	HasSource bool
	// Modules lists the local directories that the source may be.
	Modules []string
}

// IsSourceDownloaded reports whether the unit has a source that is not known to be a local directory.
func (l Layout) IsSourceDownloaded() bool { return l.HasSource && len(l.Modules) == 0 }

// ReadLayout returns the includes and the source directories of the unit in dir, or nil if dir has no unit. It reads
// less than [ReadUnit]: only what discovery needs to distinguish units from included files and modules.
func ReadLayout(dir string, tree *inputs.Tree) *Layout {
	if file := openUnit(dir, tree.NewInputs()); file != nil {
		return new(file.readLayout())
	}
	return nil
}

// readLayout returns the file's includes, and the local directories that terraform.source may refer to. The source
// comes from the last layer that sets one.
func (c *configFile) readLayout() Layout {
	var layout Layout
	for _, include := range c.includes {
		layout.Includes = append(layout.Includes, include.path)
	}
	for _, layer := range slices.Backward(c.listLayers()) {
		for block := range layer.FindBlocks("terraform") {
			sourceExpr := block.GetAttr("source")
			if sourceExpr.IsZero() {
				continue
			}
			layout.HasSource = true
			for _, source := range layer.scope.EvaluateStrings(sourceExpr) {
				if dir, isLocal := layer.resolveSource(source, sourceExpr.Line); isLocal {
					layout.Modules = append(layout.Modules, dir)
				}
			}
			return layout
		}
	}
	return layout
}

// resolveSource returns the directory in the repository that source refers to. source is one possible value of the
// terraform.source attribute, and line is that attribute's line number. isLocal is false if the source is downloaded,
// unknown or outside the repository. It records a volatile input if source is unknown, unpinned or uncommitted.
func (c *configFile) resolveSource(source hclread.PartialString, line int) (dir string, isLocal bool) {
	source.Prefix = strings.TrimPrefix(source.Prefix, "file://")
	position := c.getPosition(line)
	if !c.mayBeLocalSource(source) {
		description := module.DescribeMovingSource(source, hclread.PartialString{})
		if description != "" && source != (hclread.PartialString{}) {
			c.inputs.AddVolatile(inputs.MovingSource, position, "terraform.source %s", description)
		}
		return "", false
	}
	rawPath, _, hasQuery := strings.Cut(source.Prefix, "?")
	if source.IsPartial && !hasQuery {
		// The source is partly unknown, so record an unknown read, which makes every tracked file a possible input. A
		// narrower pattern is not enough, because the module may call modules anywhere in the repository.
		c.inputs.AddUnknownRead(c.newFileContext(c.dir).TraceLine("the source", line))
		c.inputs.AddVolatile(inputs.MovingSource, position, "terraform.source is not known before the plan")
		return "", false
	}
	dir, isInside := inputs.ResolvePath(c.dir, rawPath)
	c.inputs.CheckModuleDirectory("terraform.source", position, dir, isInside)
	return dir, isInside
}

// mayBeLocalSource reports whether source may be a local path rather than a download. Like Terragrunt, it also accepts
// a relative path that does not start with a dot, if the first segment exists in c.dir.
func (c *configFile) mayBeLocalSource(source hclread.PartialString) bool {
	_, isLocal := module.ParseLocalSource(source)
	firstSegment, _, _ := strings.Cut(source.Prefix, "/")
	return isLocal || c.inputs.Exists(path.Join(c.dir, firstSegment))
}
