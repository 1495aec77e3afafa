package graph

// Attrs holds a node's attributes by name. A value is a string, a number, a boolean, a list, a nested Attrs, a *[Ref]
// or a [Withheld]. A top-level name that starts with "_" is reserved for Sluice, and is shown at every detail level
// except [DetailStacks].
type Attrs map[string]any

// Ref is the placeholder for a value that other nodes produce.
type Ref struct {
	// Nodes holds the IDs of the producers.
	Nodes []string `json:"$ref"`
}

// Withheld is the placeholder for a value that is not shown.
type Withheld struct {
	Reason string `json:"$withheld"`
}

// The placeholder for each reason to withhold a value.
var (
	// WithheldSensitive replaces a value that is or may be a secret.
	WithheldSensitive = Withheld{"sensitive"}
	// WithheldUnknown replaces a value that cannot be evaluated from the source alone.
	WithheldUnknown = Withheld{"unknown"}
	// WithheldDocument replaces long or structured text, in which a secret cannot be detected.
	WithheldDocument = Withheld{"document"}
)

// The reserved attribute names.
const (
	// AttrBehaviour holds the estimator's figures for the node.
	AttrBehaviour = "_behaviour"
	// AttrInstances maps the address of each deployed instance to its physical ID.
	AttrInstances = "_instances"
	// AttrUnobserved holds the error of a node with [StatusUnread].
	AttrUnobserved = "_unobserved"
	// attrStatus holds the color name of the node's status.
	attrStatus = "_status"
	// attrMemberStatus lists, by color name, the members of a collapsed node that are not managed.
	attrMemberStatus = "_memberStatus"
)

// AttrMemberCount is the attribute that counts the nodes that a collapsed node replaces.
const AttrMemberCount = "members"

// Status is the result of comparing a declaration with what is deployed.
type Status string

// The statuses.
const (
	// StatusManaged means declared and deployed.
	StatusManaged Status = "managed"
	// StatusForeign means deployed, although the declaration is missing or disabled.
	StatusForeign Status = "foreign"
	// StatusPending means declared, but not deployed.
	StatusPending Status = "pending"
	// StatusUnread means that the source or the state cannot be read.
	StatusUnread Status = "unread"
)

// getColorName returns the name of the color in which an external renderer draws s.
func (s Status) getColorName() string {
	switch s {
	case StatusManaged:
		return "good"
	case StatusForeign:
		return "warn"
	case StatusPending:
		return "accent"
	case StatusUnread:
		return "neutral"
	}
	return ""
}

// SetAttribute sets the attribute name to value, and allocates n.Attrs if necessary.
func (n *Node) SetAttribute(name string, value any) {
	if n.Attrs == nil {
		n.Attrs = Attrs{}
	}
	n.Attrs[name] = value
}

// SetStatus sets n.Status, and the attribute that holds the color name of status.
func (n *Node) SetStatus(status Status) {
	n.Status = status
	n.SetAttribute(attrStatus, status.getColorName())
}

// MarkUnread sets [StatusUnread], and stores reason in [AttrUnobserved].
func (n *Node) MarkUnread(reason string) {
	n.SetStatus(StatusUnread)
	n.SetAttribute(AttrUnobserved, reason)
}

// NewUnreadRootNode returns the single node that represents a root that cannot be read.
func NewUnreadRootNode(rootName, reason string) Node {
	node := Node{ID: rootName, Kind: KindRoot, Language: LanguageTerraform, Stack: rootName}
	node.MarkUnread(reason)
	return node
}

// lookupPath returns the nested value at path, or nil if an attribute on the path is missing. It unwraps a list of one
// element, because a nested block is stored as such a list. If a value on the path is not an object, as with a
// placeholder, it returns that value.
func (a Attrs) lookupPath(path ...string) any {
	value := a[path[0]]
	if list, isList := value.([]any); isList && len(list) == 1 {
		value = list[0]
	}
	if nested, isObject := value.(Attrs); isObject && len(path) > 1 {
		return nested.lookupPath(path[1:]...)
	}
	return value
}
