package post

import (
	"fmt"
	"strings"
)

// Marker is the first line of a post: an HTML comment that identifies the post's purpose.
type Marker string

// NewFindingMarker returns the marker of the post that has the plan or the drift report of an Op.
func NewFindingMarker(opName string) Marker { return Marker("<!-- sluice:finding:" + opName + " -->") }

// NewNoticeMarker returns the marker of the post that has the approval request of an Op.
func NewNoticeMarker(opName string) Marker { return Marker("<!-- sluice:notice:" + opName + " -->") }

// Matches reports whether body starts with m.
func (m Marker) Matches(body string) bool { return strings.HasPrefix(body, string(m)) }

// Field is a hidden header line that a later run reads with [GetField]. Value must not contain "-->".
type Field struct{ Name, Value string }

// FormatHeader returns the hidden start of a post: m, an HTML comment for each of fields, and an empty line.
func (m Marker) FormatHeader(fields ...Field) string {
	var header strings.Builder
	fmt.Fprintln(&header, m)
	for _, field := range fields {
		fmt.Fprintf(&header, "<!-- %s: %s -->\n", field.Name, field.Value)
	}
	return header.String() + "\n"
}

// GetField returns the value of the field called name in the header of body, or "". It stops at the first line that is
// not an HTML comment, so untrusted text after the header cannot supply a field.
func GetField(body, name string) string {
	for line := range strings.Lines(body) {
		if !strings.HasPrefix(line, "<!-- ") {
			break
		}
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "<!-- "+name+": "); found {
			return strings.TrimSuffix(value, " -->")
		}
	}
	return ""
}
