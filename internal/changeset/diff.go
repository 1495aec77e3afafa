package changeset

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// Attribute is one value that a change modifies.
type Attribute struct {
	// Path is, for example, tags.Name or rule[0].port. It is empty for a whole output.
	Path string
	// Before and After are zero when the attribute is Sensitive.
	Before, After Scalar
	// Unknown is set when After is known only after the apply.
	Unknown   bool
	Sensitive bool
	// ForcesReplacement is set when the attribute, or the top-level attribute that contains it, forces a replacement.
	ForcesReplacement bool
}

// Scalar is a leaf of a value, not redacted. The zero Scalar is absent or null.
type Scalar struct {
	// Text is the content of a string, or the JSON of any other value.
	Text     string
	IsString bool
}

func (v rawValue) toScalar() Scalar {
	if v.isNull() {
		return Scalar{}
	}
	return Scalar{Text: v.decodeText(), IsString: v.isString()}
}

// ListDiffs yields each change of [Plan.ListChanges] with the attributes that it modifies.
func (p *Plan) ListDiffs() iter.Seq2[Change, []Attribute] {
	return func(yield func(Change, []Attribute) bool) {
		if p == nil {
			return
		}
		for i := range p.entries {
			entry := &p.entries[i]
			if entry.isReported() && !yield(entry.Change, entry.listChangedAttributes()) {
				return
			}
		}
	}
}

// listChangedAttributes returns the attributes that differ between e.before and e.after, except for the ignored ones.
// It returns nil for a forgotten resource. A sensitive or unknown container becomes one attribute, so that the keys of
// a sensitive map stay hidden.
func (e *entry) listChangedAttributes() []Attribute {
	if e.Action == Forget {
		return nil
	}
	sensitivePaths, unknownPaths := findMarkedPaths(e.sensitiveMarks...), findMarkedPaths(e.unknownMarks)
	afterLeaves := listLeaves(e.after)
	for path := range unknownPaths {
		afterLeaves = append(afterLeaves, leaf{path: path})
	}
	slices.SortStableFunc(afterLeaves, compareLeaves)

	var attributes []Attribute
	for path, pair := range joinLeaves(listLeaves(e.before), afterLeaves) {
		unknownPath, isUnknown := unknownPaths.findPrefix(path)
		if !isUnknown && pair.isUnchanged() || e.ignored.matchAttribute(e, path) {
			continue
		}
		sensitivePath, isSensitive := sensitivePaths.findPrefix(path)
		attribute := Attribute{Unknown: isUnknown, Sensitive: isSensitive}
		switch {
		case isSensitive:
			path = sensitivePath
		case isUnknown && unknownPath != path:
			continue
		default:
			attribute.Before, attribute.After = pair.before.toScalar(), pair.after.toScalar()
		}
		attribute.Path = strings.TrimPrefix(path, ".")
		attribute.ForcesReplacement = !isUnknown &&
			slices.Contains(e.forcingAttributes, getFirstPathSegment(attribute.Path))
		attributes = appendOrMerge(attributes, attribute)
	}
	return attributes
}

// appendOrMerge appends attribute to attributes, or merges it into the last element if that has the same path. The
// leaves of one sensitive container all have the same path. The merged attribute is unknown only if all of its leaves
// are unknown.
func appendOrMerge(attributes []Attribute, attribute Attribute) []Attribute {
	last := len(attributes) - 1
	if last < 0 || attributes[last].Path != attribute.Path {
		return append(attributes, attribute)
	}
	attributes[last].Unknown = attributes[last].Unknown && attribute.Unknown
	return attributes
}

// getFirstPathSegment returns the top-level attribute name in path, such as "rule" for rule[0].port.
func getFirstPathSegment(path string) string {
	if end := strings.IndexAny(path, ".["); end >= 0 {
		return path[:end]
	}
	return path
}

// leafPair is the leaf at one path, before and after a change.
type leafPair struct{ before, after rawValue }

// isUnchanged reports whether the leaf is the same before and after the change. Absent, null and empty values count as
// equal, because providers treat them so.
func (p leafPair) isUnchanged() bool {
	isEmpty := func(leaf rawValue) bool { return leaf.isNull() || leaf.isContainer() }
	return bytes.Equal(p.before, p.after) || isEmpty(p.before) && isEmpty(p.after)
}

// joinLeaves yields each path that is in before or in after, with its leaf from each. Both slices must be sorted by
// path.
func joinLeaves(before, after []leaf) iter.Seq2[string, leafPair] {
	return func(yield func(string, leafPair) bool) {
		for len(before)+len(after) > 0 {
			var path string
			if len(after) == 0 || len(before) > 0 && compareLeaves(before[0], after[0]) < 0 {
				path = before[0].path
			} else {
				path = after[0].path
			}
			var pair leafPair
			for ; len(before) > 0 && before[0].path == path; before = before[1:] {
				pair.before = before[0].value
			}
			for ; len(after) > 0 && after[0].path == path; after = after[1:] {
				pair.after = after[0].value
			}
			if !yield(path, pair) {
				return
			}
		}
	}
}
