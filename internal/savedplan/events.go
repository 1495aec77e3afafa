package savedplan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// State is the kind of an event, and also the state that a run has after that event.
type State string

// The event kinds. [Refused] and [TeardownPassed] leave the run's state unchanged.
const (
	Planned State = "planned"
	// Refused is an attempt to apply that was rejected before it changed anything.
	Refused   State = "refused"
	Started   State = "started"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	// InspectionRequired means that an apply was interrupted, with an unknown result. It is never retried.
	InspectionRequired State = "inspection-required"
	// TeardownPassed and TeardownFailed are the results of a root's teardown check, after a destroy.
	TeardownPassed State = "teardown-passed"
	TeardownFailed State = "teardown-failed"
)

// IsError reports whether an event of kind s records a refusal, a failure or an interruption.
func (s State) IsError() bool {
	return slices.Contains([]State{Refused, Failed, Cancelled, InspectionRequired, TeardownFailed}, s)
}

// Event is one line of [EventsFile].
type Event struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	Kind    State     `json:"kind"`
	// Message is redacted. It is for display only, and is never parsed.
	Message string `json:"message,omitempty"`
	// RecordDigest is the digest of [RecordFile]. Only the first event has it.
	RecordDigest string `json:"record,omitempty"`
}

// encodeEvent returns event as a line of [EventsFile], with the current version and time.
func encodeEvent(event Event) []byte {
	event.Version = Version
	event.At = time.Now().UTC()
	line, _ := json.Marshal(event) // An Event can always be encoded.
	return append(line, '\n')
}

// AppendEvent adds an event to the run, and returns once it is synced to disk.
func (r *Run) AppendEvent(kind State, message string) error {
	existing, err := r.ReadFile(EventsFile)
	if err != nil {
		return err
	}
	line := encodeEvent(Event{Kind: kind, Message: message})
	// Start a new line if the file ends with a partial line from a killed process, so that the new event can be parsed.
	if !bytes.HasSuffix(existing, []byte("\n")) {
		line = append([]byte("\n"), line...)
	}
	if err := appendAndSync(r.GetPath(EventsFile), line); err != nil {
		return fmt.Errorf("recording the event %q of the run %s: %w", kind, r.ID, err)
	}
	return nil
}

// ReadEvents returns the run's events and its state. The state is [InspectionRequired] if an apply started, recorded no
// result and has no running process. A line that cannot be parsed also counts as an InspectionRequired event, because
// it may have been a [Started] event.
func (r *Run) ReadEvents() ([]Event, State, error) {
	// Test the lock before reading the file. In the opposite order, an apply that finishes between the two steps would
	// appear to have exited without a result.
	isAlive, _ := r.store.IsRunAlive(r.ID)
	content, err := r.ReadFile(EventsFile)
	if err != nil {
		return nil, "", err
	}
	var events []Event
	state := InspectionRequired
	for line := range bytes.Lines(content) {
		var event Event
		if json.Unmarshal(line, &event) != nil {
			event = newInspectionEvent(time.Time{}, "A line of "+EventsFile+" cannot be read.")
		}
		events = append(events, event)
		if event.Kind != Refused && event.Kind != TeardownPassed {
			state = event.Kind
		}
	}
	if state == Started && !isAlive {
		const message = "The apply started, and its process exited without recording a result."
		return append(events, newInspectionEvent(events[len(events)-1].At, message)), InspectionRequired, nil
	}
	return events, state, nil
}

// newInspectionEvent returns an [InspectionRequired] event with the given time and message. [Run.ReadEvents] adds such
// events to its result, and does not store them.
func newInspectionEvent(at time.Time, message string) Event {
	return Event{Version: Version, At: at, Kind: InspectionRequired, Message: message}
}

// IsRecordIntact reports whether [RecordFile], as [Store.Open] read it, is unchanged since the run was created. It
// compares the file's digest with the digest in the first event.
func (r *Run) IsRecordIntact() bool {
	events, _, err := r.ReadEvents()
	return err == nil && len(events) > 0 && events[0].RecordDigest == r.recordDigest
}
