package yamlin

// Kind is the type of a [Node].
type Kind int

// The node kinds.
const (
	Null Kind = iota
	String
	Number
	Bool
	List
	Mapping
)

// String describes the kind for an error message, as in "found a list".
func (k Kind) String() string {
	return [...]string{"null", "a string", "a number", "a boolean", "a list", "a mapping"}[k]
}

// Node is a YAML value. All aliases of an anchor share one Node, so callers must not modify a parsed tree.
// The getters accept a nil receiver, which stands for an absent value.
type Node struct {
	Kind Kind
	Line int
	// Text is a scalar's source text, without quotes. It is empty for a list or a mapping.
	Text string
	// Tag is the explicit tag, such as "!reference", or empty.
	Tag string
	// Items holds the elements of a list.
	Items []*Node
	// Keys lists the keys of a mapping in source order.
	Keys []string
	// Fields holds the entries of a mapping by key.
	Fields map[string]Field

	// valueCount counts this node and its descendants with aliases expanded, so it can far exceed the file's size.
	valueCount int
}

// Field is one entry of a mapping.
type Field struct {
	// Line is the line of the key.
	Line  int
	Value *Node
}

// IsScalar reports whether n is a string, a number or a boolean.
func (n *Node) IsScalar() bool {
	return n != nil && (n.Kind == String || n.Kind == Number || n.Kind == Bool)
}

// IsMapping reports whether n is a mapping.
func (n *Node) IsMapping() bool { return n != nil && n.Kind == Mapping }

// Get returns the value at a path of mapping keys, or nil if that value is absent or null.
func (n *Node) Get(path ...string) *Node {
	switch {
	case n == nil || n.Kind == Null:
		return nil
	case len(path) == 0:
		return n
	}
	return n.Fields[path[0]].Value.Get(path[1:]...)
}

// GetText returns the text of the scalar at path, or "" if there is no scalar.
func (n *Node) GetText(path ...string) string {
	if value := n.Get(path...); value != nil {
		return value.Text
	}
	return ""
}

// GetItems returns the elements of the list at path, or nil if there is no list.
func (n *Node) GetItems(path ...string) []*Node {
	if value := n.Get(path...); value != nil {
		return value.Items
	}
	return nil
}

// SetField adds key to the mapping n, or replaces its field and keeps its position in Keys.
func (n *Node) SetField(key string, field Field) {
	if _, exists := n.Fields[key]; !exists {
		n.Keys = append(n.Keys, key)
	}
	if n.Fields == nil {
		n.Fields = map[string]Field{}
	}
	n.Fields[key] = field
}
