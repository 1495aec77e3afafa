package yamlout

import (
	"bytes"
	"fmt"
	"strings"
)

// Marshal returns document as YAML.
func Marshal(document Map) []byte {
	var output writer
	output.writeEntries(document, "", "")
	return output.Bytes()
}

type writer struct{ bytes.Buffer }

// writeEntries writes mapping with indent before each key. The first key gets firstPrefix instead, which in a list
// item ends with "- ".
func (w *writer) writeEntries(mapping Map, firstPrefix, indent string) {
	for i, entry := range mapping {
		prefix := indent
		if i == 0 {
			prefix = firstPrefix
		} else if entry.BlankLineBefore {
			w.WriteByte('\n')
		}
		for line := range strings.Lines(entry.Comment) {
			fmt.Fprintf(w, "%s# %s\n", strings.TrimSuffix(prefix, "- "), escapeComment(strings.TrimSuffix(line, "\n")))
		}
		key := FormatScalar(entry.Key)
		if indent == "" && entry.Key == "on" {
			key = entry.Key // By convention, a workflow's top-level "on" key has no quotes.
		}
		w.writeValue(prefix+key+":", entry.Value, indent+"  ")
	}
}

// writeValue writes prefix followed by value. Any further lines of value start with indent.
func (w *writer) writeValue(prefix string, value Node, indent string) {
	if line, ok := value.formatInline(); ok {
		fmt.Fprintf(w, "%s %s\n", prefix, line)
		return
	}
	switch value := value.(type) {
	case String:
		w.writeLiteralBlock(prefix, string(value), indent)
	case Map:
		w.WriteString(prefix + "\n")
		w.writeEntries(value, indent, indent)
	case List:
		w.WriteString(prefix + "\n")
		w.writeItems(value, indent)
	}
}

func (w *writer) writeItems(list List, indent string) {
	for _, item := range list {
		if mapping, ok := item.(Map); ok && len(mapping) > 0 {
			w.writeEntries(mapping, indent+"- ", indent+"  ")
		} else {
			w.writeValue(indent+"-", item, indent+"  ")
		}
	}
}

// writeLiteralBlock writes prefix followed by text as a literal block scalar, with indent before each non-empty line.
// The block header is "|" if text ends with a newline, and otherwise "|-".
func (w *writer) writeLiteralBlock(prefix, text, indent string) {
	body, hasFinalNewline := strings.CutSuffix(text, "\n")
	if hasFinalNewline {
		w.WriteString(prefix + " |\n")
	} else {
		w.WriteString(prefix + " |-\n")
	}
	for line := range strings.SplitSeq(body, "\n") {
		if line != "" {
			w.WriteString(indent + line)
		}
		w.WriteByte('\n')
	}
}
