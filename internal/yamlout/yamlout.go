// Package yamlout writes readable YAML: keys in insertion order, with comments and blank lines.
//
// Every string parses back to the same string under YAML 1.1 (GitLab) and YAML 1.2 (GitHub, Forgejo). The encoder of
// goccy/go-yaml does not guarantee that: it leaves 1234e56 unquoted and drops tabs. [FormatScalar] makes every quoting
// decision.
package yamlout

import (
	"strconv"
	"strings"
)

// Node is a YAML value: [Map], [List], [FlowList], [String], [CommentedString], [Int] or [Bool].
type Node interface {
	// formatInline returns the one-line form of the value. ok is false if the value needs several lines.
	formatInline() (line string, ok bool)
}

type (
	// Map is a mapping that preserves insertion order.
	Map []Entry
	// List is a sequence in block style, with one item per line.
	List []Node
	// FlowList is a sequence of strings on one line.
	FlowList []string
	// String is a string. A multi-line string is written as a literal block if that preserves it exactly.
	String string
	// CommentedString is a one-line string with a trailing comment.
	CommentedString struct{ Text, Comment string }
	// Int is an integer.
	Int int
	// Bool is a boolean.
	Bool bool
)

// Entry is one key and value of a [Map].
type Entry struct {
	Key   string
	Value Node
	// Comment is written above the key.
	Comment string
	// BlankLineBefore separates the entry from the previous one.
	BlankLineBefore bool
}

// NewMap returns a mapping with one entry.
func NewMap(key string, value Node) Map { return Map{{Key: key, Value: value}} }

// NewStringMap returns a mapping of alternating keys and string values. It omits the keys whose value is empty.
func NewStringMap(keysAndValues ...string) Map {
	var mapping Map
	for i := 0; i < len(keysAndValues); i += 2 {
		mapping.AddString(keysAndValues[i], keysAndValues[i+1])
	}
	return mapping
}

// Add appends an entry, and returns it so that the caller can set its Comment or BlankLineBefore.
func (m *Map) Add(key string, value Node) *Entry {
	*m = append(*m, Entry{Key: key, Value: value})
	return &(*m)[len(*m)-1]
}

// AddString appends an entry unless value is empty.
func (m *Map) AddString(key, value string) {
	if value != "" {
		m.Add(key, String(value))
	}
}

// AddMap appends an entry unless value is empty.
func (m *Map) AddMap(key string, value Map) {
	if len(value) > 0 {
		m.Add(key, value)
	}
}

func (m Map) formatInline() (string, bool)  { return "{}", len(m) == 0 }
func (l List) formatInline() (string, bool) { return "[]", len(l) == 0 }
func (i Int) formatInline() (string, bool)  { return strconv.Itoa(int(i)), true }
func (b Bool) formatInline() (string, bool) { return strconv.FormatBool(bool(b)), true }

func (s String) formatInline() (string, bool) {
	if fitsLiteralBlock(string(s)) {
		return "", false
	}
	return FormatScalar(string(s)), true
}

func (s CommentedString) formatInline() (string, bool) {
	return FormatScalar(s.Text) + " # " + escapeComment(s.Comment), true
}

func (l FlowList) formatInline() (string, bool) {
	items := make([]string, len(l))
	for i, item := range l {
		items[i] = FormatFlowScalar(item)
	}
	return "[" + strings.Join(items, ", ") + "]", true
}
