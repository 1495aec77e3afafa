package graph

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/redact"
)

// Redactor withholds the attribute values that may be secrets. Only a provider's schema defines which attributes are
// sensitive, and the source is read without a schema. So a value is also withheld if its attribute's name suggests a
// secret.
type Redactor struct {
	// Mask replaces every known secret in its argument.
	Mask func(text string) string
}

// maxScalarBytes is the length of the longest string that is shown, and is enough for any name, address or size. A
// longer string is replaced with [WithheldDocument].
const maxScalarBytes = 256

// publicAttributeNames are shown even on a resource that stores secrets, as are the names that
// [isIdentifierAttributeName] accepts.
var publicAttributeNames = []string{"metadata", "tags", "length", "count"}

// RedactGraph redacts the attributes, read errors and dangling references of g in place.
func (r Redactor) RedactGraph(g *Graph) {
	for i := range g.Nodes {
		r.redactNode(&g.Nodes[i])
	}
	for i := range g.Dangling {
		g.Dangling[i].Value = r.redactReference(g.Dangling[i].Value)
	}
}

// RedactID returns physicalID, or "" if it would be withheld as an attribute value.
func (r Redactor) RedactID(physicalID string) string {
	if _, isWithheld := r.redactString(physicalID, false).(Withheld); isWithheld {
		return ""
	}
	return physicalID
}

// redactNode replaces each attribute value of node that may be a secret with a placeholder, and masks the node's read
// error. It also deletes the resource's attributes whose names start with "_", because that prefix is reserved for
// Sluice.
func (r Redactor) redactNode(node *Node) {
	if reason, isUnread := node.Attrs[AttrUnobserved].(string); isUnread {
		node.Attrs[AttrUnobserved] = r.Mask(reason)
	}
	storesSecrets := isSecretStoreKind(node.Kind)
	for name, value := range node.Attrs {
		switch {
		case name == AttrInstances || name == AttrUnobserved || name == attrStatus:
			// Keep these attributes, because Sluice wrote them and has already redacted them.
		case strings.HasPrefix(name, "_"):
			// Delete the resource's attribute, so that it cannot be mistaken for one that Sluice wrote.
			delete(node.Attrs, name)
		default:
			isPublic := isIdentifierAttributeName(name) || slices.Contains(publicAttributeNames, name)
			node.Attrs[name] = r.redactValue(value, IsSecretAttributeName(name) || storesSecrets && !isPublic)
		}
	}
}

// redactReference returns reference, the text of a dangling reference, with the known secrets masked. If reference is a
// URL that may contain a credential, its query is masked too, because a CI file can include a private file through a
// URL with a token in the query.
func (r Redactor) redactReference(reference string) string {
	masked := r.Mask(reference)
	baseURL, _, hasQuery := strings.Cut(masked, "?")
	if hasQuery && strings.Contains(baseURL, "://") && mayContainCredential(masked) {
		return baseURL + "?" + redact.Mask
	}
	return masked
}

// redactValue returns value with each possible secret replaced by a [Withheld] placeholder. It modifies lists and
// objects in place. If isSecret is true, it withholds every number and non-empty string in value.
func (r Redactor) redactValue(value any, isSecret bool) any {
	switch value := value.(type) {
	case string:
		return r.redactString(value, isSecret)
	case json.Number:
		if isSecret || r.containsKnownSecret(string(value)) {
			return WithheldSensitive
		}
	case []any:
		for i, element := range value {
			value[i] = r.redactValue(element, isSecret)
		}
	case Attrs:
		for name, element := range value {
			if r.containsKnownSecret(name) {
				return WithheldSensitive
			}
			value[name] = r.redactValue(element, isSecret || IsSecretAttributeName(name))
		}
	}
	return value
}

// redactString returns text, or a [Withheld] placeholder if isSecret is true, if text may contain a secret, or if it is
// too long or structured to be checked. An empty text is never withheld.
func (r Redactor) redactString(text string, isSecret bool) any {
	switch {
	case text == "":
		return text
	case isSecret:
		return WithheldSensitive
	case len(text) > maxScalarBytes || strings.ContainsAny(text, "\n{"):
		return WithheldDocument
	case r.containsKnownSecret(text), mayContainCredential(text):
		return WithheldSensitive
	}
	return text
}

func (r Redactor) containsKnownSecret(text string) bool { return r.Mask(text) != text }
