package yamlin

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

const (
	// maxKeyCount limits a block mapping, because parse time is quadratic in its number of keys.
	maxKeyCount = 10_000
	// maxKeyLength limits a key, because the parser copies it into the path of every value below it.
	maxKeyLength = 1024
)

// block is an open mapping or list in block style.
type block struct {
	column   int
	keyCount int
}

// blockStack holds the open blocks, outermost first.
type blockStack []block

// enterColumn closes the blocks that are indented beyond column, and returns the block at column, opening it if needed.
func (s *blockStack) enterColumn(column int) *block {
	blocks := *s
	for len(blocks) > 0 && blocks[len(blocks)-1].column > column {
		blocks = blocks[:len(blocks)-1]
	}
	if len(blocks) == 0 || blocks[len(blocks)-1].column < column {
		blocks = append(blocks, block{column: column})
	}
	*s = blocks
	return &blocks[len(blocks)-1]
}

// checkTokenLimits returns an error if tokens exceed maxDepth, maxKeyCount or maxKeyLength. It works on tokens instead
// of the syntax tree, because these limits bound the cost of the parser itself.
func checkTokenLimits(tokens token.Tokens, maxDepth int) error {
	var blocks blockStack
	flowDepth := 0
	for _, current := range tokens {
		line := current.Position.Line
		switch current.Type {
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth = max(flowDepth-1, 0)
		case token.SequenceEntryType:
			blocks.enterColumn(current.Position.Column)
		case token.MappingValueType:
			key := current.Prev
			if key != nil && len(key.Value) > maxKeyLength {
				return &Error{line, fmt.Sprintf("a key is longer than %d characters; shorten it", maxKeyLength)}
			}
			if key != nil && flowDepth == 0 {
				mapping := blocks.enterColumn(key.Position.Column)
				mapping.keyCount++
				if mapping.keyCount > maxKeyCount {
					return &Error{line, fmt.Sprintf("a mapping has more than %d keys; split it", maxKeyCount)}
				}
			}
		}
		if len(blocks)+flowDepth > maxDepth {
			return &Error{line, fmt.Sprintf("YAML nesting exceeds %d levels; flatten it", maxDepth)}
		}
	}
	return nil
}
