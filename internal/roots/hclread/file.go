// Package hclread reads Terraform and Terragrunt files without running an engine.
//
// [ParseFile] returns an outline of a file, not its syntax tree: the blocks that define backends, module calls and
// variables, and the expressions that refer to other files. A [Scope] evaluates static expressions. A value that
// needs a provider, a state or the environment is unknown, and is never guessed.
package hclread

import (
	"fmt"
	"iter"
)

// Dialect is a kind of file.
type Dialect uint8

// The dialects.
const (
	// Terraform is engine configuration. Its outline omits outputs and most resources.
	Terraform Dialect = iota
	// Terragrunt is a unit's configuration, or a file that it includes or reads.
	Terragrunt
	// VarFile is a file that has only attributes.
	VarFile
	// Template is a file that is passed to templatefile.
	Template
	// FullTerraform is [Terraform] with every block, and with the syntax tree of each attribute.
	FullTerraform
)

// File is the outline of a file. It does not depend on the file's path, so it can be cached by content.
type File struct {
	Block
	FileCalls      []FileCall
	PathReferences []PathReference
	// PathArguments are the arguments of resources, data sources and modules whose names indicate a path.
	PathArguments []PathReference
	Programs      []Program
	// Providers are the sorted local names of the providers that the file needs.
	Providers []string
	// Err is the first syntax error. If it is set, Blocks has only the blocks that the parser recovered.
	Err *Error
}

// Block is a block, or the top level of a file.
type Block struct {
	Type   string
	Labels []string
	Line   int
	Attrs  []Attr
	Blocks []Block
}

// Attr is an attribute.
type Attr struct {
	Name string
	Expr Expr
}

// GetAttr returns the expression of the attribute called name, or the zero Expr.
func (b *Block) GetAttr(name string) Expr {
	for _, attr := range b.Attrs {
		if attr.Name == name {
			return attr.Expr
		}
	}
	return Expr{}
}

// Name returns the block's last label, or "".
func (b *Block) Name() string {
	if len(b.Labels) == 0 {
		return ""
	}
	return b.Labels[len(b.Labels)-1]
}

// FindBlocks yields the directly nested blocks of type blockType.
func (b *Block) FindBlocks(blockType string) iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		for i := range b.Blocks {
			if b.Blocks[i].Type == blockType && !yield(&b.Blocks[i]) {
				return
			}
		}
	}
}

// ReadsState reports whether the block is a data source that reads another root's outputs.
func (b *Block) ReadsState() bool { return isStateDataSource(b.Type, b.Labels) }

func isStateDataSource(blockType string, labels []string) bool {
	return blockType == "data" && len(labels) == 2 &&
		(labels[0] == "terraform_remote_state" || labels[0] == "tfe_outputs")
}

// Error is the reason why a file cannot be parsed. It never quotes a value from the file.
type Error struct {
	// File is set by [Error.WithFile].
	File    string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// WithFile returns a copy of e with its File field set to file. It returns nil if e is nil.
func (e *Error) WithFile(file string) error {
	if e == nil {
		return nil
	}
	return &Error{File: file, Line: e.Line, Message: e.Message}
}
