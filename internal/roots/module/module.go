// Package module reads Terraform modules without running an engine.
//
// It follows a root through the local modules that it calls, and finds every file and state that the root may read.
// Where a source or a path is unknown, every possible match is an input.
package module

import (
	"cmp"
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Module is the configuration in one directory, with its override files merged in.
type Module struct {
	Dir   string
	Files []File
	// Backend is the backend, cloud or live block, or nil.
	Backend     *Block
	HasProvider bool
	Variables   []Block
	Calls       []Block
	StateReads  []Block
	// Resources, Outputs and Providers are complete only if [inputs.Cache.KeepsAllBlocks] is set. Resources includes
	// data sources.
	Resources, Outputs, Providers []Block
	// Err is the error of the first file that cannot be parsed.
	Err error

	locals map[string]hclread.Expr
	// isPathInUse is the result of [hclread.NewPathFilter] for Files.
	isPathInUse func(hclread.PathReference) bool
	// isStatic means that the module's inputs do not depend on its variables, so its instances need no evaluation.
	isStatic bool
}

// File is one of a module's files.
type File struct {
	Path string
	*hclread.File
}

// Block is a block and the path of its file.
type Block struct {
	Path string
	*hclread.Block
}

func (b Block) getPosition() inputs.Position { return inputs.Position{File: b.Path, Line: b.Line} }

// newModule returns the module in dir that consists of files. It merges them in the engines' order: ordinary files
// first, then override files.
func newModule(dir string, files []File) *Module {
	m := &Module{Dir: dir, Files: files}
	var outlines []*hclread.File
	for _, isOverride := range []bool{false, true} {
		for _, file := range files {
			if hclread.IsOverrideFile(file.Path) == isOverride {
				m.Err = cmp.Or(m.Err, file.Err.WithFile(file.Path))
				m.addBlocks(file.Path, file.Blocks, isOverride)
				outlines = append(outlines, file.File)
			}
		}
	}
	m.isPathInUse = hclread.NewPathFilter(outlines...)
	hasReads := func(file File) bool {
		return len(file.Programs)+len(file.FileCalls)+len(file.PathArguments) > 0 ||
			slices.ContainsFunc(file.PathReferences, m.isPathInUse)
	}
	m.isStatic = len(m.StateReads) == 0 && len(m.Calls) == 0 && !slices.ContainsFunc(files, hasReads)
	return m
}

// WithOverlay returns the module with the files of overlay copied over its own, as Terragrunt copies a unit's files.
func (m *Module) WithOverlay(overlay *Module) *Module {
	if len(overlay.Files) == 0 || overlay == m {
		return m
	}
	isReplaced := func(file File) bool {
		return slices.ContainsFunc(overlay.Files, func(replacement File) bool {
			return path.Base(replacement.Path) == path.Base(file.Path)
		})
	}
	remainingFiles := slices.DeleteFunc(slices.Clone(m.Files), isReplaced)
	return newModule(m.Dir, append(remainingFiles, overlay.Files...))
}

// addBlocks adds each of blocks to the field of m for its block type. The blocks come from the file at filePath, which
// is an override file if isOverride is set.
func (m *Module) addBlocks(filePath string, blocks []hclread.Block, isOverride bool) {
	for i := range blocks {
		block := Block{Path: filePath, Block: &blocks[i]}
		switch block.Type {
		case "terraform", "check":
			m.addBlocks(filePath, block.Blocks, isOverride)
		case "backend", "cloud", "live":
			m.Backend = &block
		case "provider":
			m.HasProvider = true
			m.Providers = addBlock(m.Providers, block, isOverride)
		case "variable":
			m.Variables = addBlock(m.Variables, block, isOverride)
		case "module":
			m.Calls = addBlock(m.Calls, block, isOverride)
		case "resource", "data", "ephemeral":
			m.Resources = addBlock(m.Resources, block, isOverride)
			if block.ReadsState() {
				m.StateReads = addBlock(m.StateReads, block, isOverride)
			}
		case "output":
			m.Outputs = addBlock(m.Outputs, block, isOverride)
		case "locals":
			m.addLocals(block.Attrs)
		}
	}
}

func (m *Module) addLocals(attrs []hclread.Attr) {
	if m.locals == nil {
		m.locals = map[string]hclread.Expr{}
	}
	for _, attr := range attrs {
		m.locals[attr.Name] = attr.Expr
	}
}

// addBlock appends block to blocks and returns the result. If isOverride is set and one of blocks has the same address
// as block, it merges block into that element instead.
func addBlock(blocks []Block, block Block, isOverride bool) []Block {
	if !isOverride {
		return append(blocks, block)
	}
	index := slices.IndexFunc(blocks, func(other Block) bool {
		return other.Type == block.Type && slices.Equal(other.Labels, block.Labels) &&
			(block.Type != "provider" || other.GetAttr("alias").Source == block.GetAttr("alias").Source)
	})
	if index < 0 {
		return append(blocks, block)
	}
	blocks[index] = Block{Path: block.Path, Block: mergeOverride(blocks[index].Block, block.Block)}
	return blocks
}

// mergeOverride returns the result of applying override, a block of an override file, to base. The result has all of
// override, plus the attributes and the nested blocks of base whose name or type override lacks.
func mergeOverride(base, override *hclread.Block) *hclread.Block {
	merged := *override
	merged.Attrs, merged.Blocks = slices.Clone(override.Attrs), slices.Clone(override.Blocks)
	for _, attr := range base.Attrs {
		if override.GetAttr(attr.Name).IsZero() {
			merged.Attrs = append(merged.Attrs, attr)
		}
	}
	for _, nested := range base.Blocks {
		if !slices.ContainsFunc(override.Blocks, func(other hclread.Block) bool { return other.Type == nested.Type }) {
			merged.Blocks = append(merged.Blocks, nested)
		}
	}
	return &merged
}

// GetLocal returns the expression of the local value called name, or the zero Expr.
func (m *Module) GetLocal(name string) hclread.Expr { return m.locals[name] }

// FindVariable returns the declaration of the variable called name.
func (m *Module) FindVariable(name string) (Block, bool) {
	for _, variable := range m.Variables {
		if variable.Name() == name {
			return variable, true
		}
	}
	return Block{}, false
}
