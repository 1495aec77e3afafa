package engine

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// engineEvent is one line of the engines' -json output. Any other line, such as the output of a Terragrunt hook,
// becomes an event with only a Message.
type engineEvent struct {
	Type       string            `json:"type"`
	Level      string            `json:"@level"`
	Message    string            `json:"@message"`
	Diagnostic *engineDiagnostic `json:"diagnostic"`
	// Changes is set in a change_summary, and Change in a planned_change.
	Changes struct {
		Operation string `json:"operation"`
	} `json:"changes"`
	Change struct {
		Action string `json:"action"`
	} `json:"change"`
	Outputs map[string]struct {
		Action    string         `json:"action"`
		Sensitive bool           `json:"sensitive"`
		Value     jsontext.Value `json:"value"`
	} `json:"outputs"`
}

// eventLog is a command's events in order.
type eventLog []engineEvent

// eventPrefix starts every event, because the engines sort an event's keys.
const eventPrefix = `{"@level":`

// decodeEvents decodes the lines of data as events. Text that is not a JSON event becomes an event with only a Message.
func decodeEvents(data []byte) eventLog {
	var events eventLog
	for line := range bytes.Lines(data) {
		// Search the whole line, because an event can follow a hook's output on the same line.
		if start := bytes.Index(line, []byte(eventPrefix)); start >= 0 {
			var decoded engineEvent
			if json.Unmarshal(line[start:], &decoded) == nil {
				if start > 0 {
					events = append(events, engineEvent{Message: string(line[:start])})
				}
				events = append(events, decoded)
				continue
			}
		}
		events = append(events, engineEvent{Message: strings.TrimRight(string(line), "\r\n")})
	}
	return events
}

func (events eventLog) getDiagnostics() []engineDiagnostic {
	var diagnostics []engineDiagnostic
	for _, event := range events {
		if event.Diagnostic != nil {
			diagnostics = append(diagnostics, *event.Diagnostic)
		}
	}
	return diagnostics
}

// hasEngineStarted reports whether the engine started. The first event that an engine writes has the type "version".
func (events eventLog) hasEngineStarted() bool {
	return slices.ContainsFunc(events, func(event engineEvent) bool { return event.Type == "version" })
}

// hasSummary reports whether there is a change_summary event for subcommand, which is "plan" or "apply". The engine
// writes that event even for an errored plan. For an apply, it writes the event only after it has stored the state.
func (events eventLog) hasSummary(subcommand string) bool {
	return slices.ContainsFunc(events, func(event engineEvent) bool {
		return event.Type == "change_summary" && (event.Changes.Operation == "plan") == (subcommand == "plan")
	})
}

// hasChanges reports whether a plan changes a resource or an output.
func (events eventLog) hasChanges() bool {
	isChange := func(action string) bool { return !slices.Contains([]string{"", "noop", "read", "open"}, action) }
	for _, event := range events {
		if event.Type == "planned_change" && isChange(event.Change.Action) {
			return true
		}
		for _, output := range event.Outputs {
			if isChange(output.Action) {
				return true
			}
		}
	}
	return false
}

// formatText returns the events as a human-readable log: the progress messages, followed by the diagnostics. When the
// engine cannot save the state, it prints that state in an event. The log never includes it.
func (events eventLog) formatText() string {
	var text strings.Builder
	for _, event := range events {
		switch {
		case event.Diagnostic != nil, event.Type == "version", event.Type == "planned_change":
		case event.Type == "outputs":
			text.WriteString(event.formatOutputs())
		default:
			text.WriteString(event.Message + "\n")
		}
	}
	return text.String() + formatDiagnostics(events.getDiagnostics())
}

// formatOutputs formats the output values in an apply's "outputs" event, with sensitive values hidden. It returns ""
// for a plan's event, whose outputs have an action instead of a value.
func (e engineEvent) formatOutputs() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(e.Outputs)) {
		output := e.Outputs[name]
		switch {
		case output.Action != "":
		case output.Sensitive:
			fmt.Fprintf(&text, "%s = <sensitive>\n", name)
		default:
			// Reformat the value to decode escapes such as \u0026, because an escaped secret would not be masked.
			value := output.Value.Clone()
			_ = value.Format(jsontext.WithIndent("  ")) // The value was decoded, so it is valid JSON.
			fmt.Fprintf(&text, "%s = %s\n", name, value)
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "\nOutputs:\n\n" + text.String()
}
