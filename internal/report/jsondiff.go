package report

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/ops/result"
)

// ConvertPlan returns the redacted report entry of a root for which only the plan's JSON is available, with a diff
// like the one that the engine prints. It adds the secrets of plan to masks.
func ConvertPlan(rootName string, plan *changeset.Plan, masks *redact.Masks) result.Root {
	masks.Add(plan.ListSecrets()...)
	root := result.Root{
		Name:    rootName,
		Status:  result.RootUnchanged,
		Counts:  plan.CountChanges(),
		Changes: plan.ListChanges(),
	}
	if len(root.Changes) > 0 {
		root.Status = result.RootChanged
	}
	for i, change := range root.Changes {
		root.Changes[i] = change.Redact(masks.Redact)
	}
	selectAll := func(_ changeset.Action, attributes []changeset.Attribute) []changeset.Attribute { return attributes }
	root.Text = DrawDiff(plan, masks.Redact, selectAll)
	return root
}

// DrawDiff renders the diff of plan from its JSON, and applies redactText to it. For each change, filterAttributes
// returns the attributes to show.
func DrawDiff(
	plan *changeset.Plan,
	redactText func(string) string,
	filterAttributes func(changeset.Action, []changeset.Attribute) []changeset.Attribute,
) string {
	writer := diffWriter{redactText: redactText}
	var blocks []string
	for change, attributes := range plan.ListDiffs() {
		writer.output.Reset()
		writer.writeChange(change, filterAttributes(change.Action, attributes))
		blocks = append(blocks, redactText(writer.output.String()))
	}
	return strings.Join(blocks, "\n")
}

// diffWriter writes a diff with the engine's indentation, so that [parseDiffLines] can parse it for highlighting and
// grouping. Its output is an input of [ComputeDriftKey].
type diffWriter struct {
	output     bytes.Buffer
	redactText func(string) string
}

func (w *diffWriter) writeStrings(texts ...string) {
	for _, text := range texts {
		w.output.WriteString(text)
	}
}

// writeChange writes the heading of change and a line for each of attributes, with the equals signs aligned.
func (w *diffWriter) writeChange(change changeset.Change, attributes []changeset.Attribute) {
	const maxPathColumnWidth = 40
	w.writeStrings(formatChangeHeading(change))
	pathColumnWidth := 0
	for i := range attributes {
		if attributes[i].Path == "" {
			attributes[i].Path = "value"
		}
		pathColumnWidth = max(pathColumnWidth, min(len(attributes[i].Path), maxPathColumnWidth))
	}
	for _, attribute := range attributes {
		padding := strings.Repeat(" ", max(pathColumnWidth-len(attribute.Path), 0))
		w.writeStrings("      ", getAttributeSign(change.Action, attribute), " ", attribute.Path, padding, " = ")
		w.writeValues(attribute)
	}
}

// getAttributeSign returns "+" if attribute is added, "-" if it is removed, and otherwise "~".
func getAttributeSign(action changeset.Action, attribute changeset.Attribute) string {
	var absent changeset.Scalar
	hasKnownValues := !attribute.Sensitive && !attribute.Unknown
	switch {
	case action == changeset.Create || hasKnownValues && attribute.Before == absent:
		return "+"
	case action == changeset.Delete || hasKnownValues && attribute.After == absent:
		return "-"
	}
	return "~"
}

// writeValues writes the old and new values of attribute, and ends the line.
func (w *diffWriter) writeValues(attribute changeset.Attribute) {
	lineEnd := "\n"
	if attribute.ForcesReplacement {
		lineEnd = forcesReplacementSuffix + lineEnd
	}
	before := formatLiteral(attribute.Before)
	after := formatLiteral(attribute.After)
	if attribute.Unknown {
		after = unknownValueText
	}
	switch {
	case attribute.Sensitive:
		w.writeStrings("(sensitive value)", lineEnd)
	case !attribute.Unknown && (needsHeredoc(attribute.Before) || needsHeredoc(attribute.After)):
		w.writeStrings(heredocStart, lineEnd)
		w.writeLineDiff(w.formatHeredocBody(attribute.Before), w.formatHeredocBody(attribute.After))
		w.writeStrings("        EOT\n")
	case before != "" && after != "":
		w.writeStrings(before, " -> ", after, lineEnd)
	default:
		w.writeStrings(before, after, lineEnd)
	}
}

// formatLiteral returns the text of value, in quotes if value is a string.
func formatLiteral(value changeset.Scalar) string {
	if value.IsString {
		return strconv.Quote(value.Text)
	}
	return value.Text
}

// needsHeredoc reports whether value is easier to compare line by line: it has several lines, or is a long JSON object.
func needsHeredoc(value changeset.Scalar) bool {
	const maxInlineJSONBytes = 60
	if strings.Contains(value.Text, "\n") {
		return true
	}
	return len(value.Text) > maxInlineJSONBytes && value.Text[0] == '{' && json.Valid([]byte(value.Text))
}

// formatHeredocBody returns value as newline-terminated lines, and indents single-line JSON. It redacts value first,
// because a secret or a pattern may no longer match after a sign is added to each line.
func (w *diffWriter) formatHeredocBody(value changeset.Scalar) string {
	if value.Text == "" {
		return ""
	}
	text := w.redactText(value.Text)
	var indented bytes.Buffer
	if !strings.Contains(text, "\n") && json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return strings.TrimSuffix(text, "\n") + "\n"
}

// writeLineDiff writes the content of a heredoc: every line of before and after, with a sign on those that differ.
func (w *diffWriter) writeLineDiff(before, after string) {
	writeLines := func(sign, text string) {
		for line := range strings.Lines(text) {
			w.writeStrings("          ", sign, " ", line)
		}
	}
	offset := 0
	for _, edit := range udiff.Lines(before, after) {
		writeLines(" ", before[offset:edit.Start])
		writeLines("-", before[edit.Start:edit.End])
		writeLines("+", edit.New)
		offset = edit.End
	}
	writeLines(" ", before[offset:])
}
