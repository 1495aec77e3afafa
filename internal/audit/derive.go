package audit

import (
	"cmp"
	"fmt"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// derivedEntry is an audit entry, with the locations of the states that it concerns. The roots page lists the entry in
// the history of each of those states.
type derivedEntry struct {
	Entry
	states []string
}

// deriver converts the ledger events of one project to audit entries, in order. It indexes the entries that later
// events may refer to.
type deriver struct {
	projectName, commitURLPrefix string

	entriesByLine map[*ledger.Line]*derivedEntry
	// requests and applies are keyed by ledger record ID. applies holds the entries of started and finished records.
	requests, applies map[string]*derivedEntry
	// approvals holds the first approval or override with each evidence ID.
	approvals map[string]*derivedEntry
	// firstApprovers maps the ID of a request's entry to the first person who approved that request.
	firstApprovers map[string]Optional
	// unfinishedStarts holds the started records that have no finished record yet.
	unfinishedStarts map[applyKey]*ledger.Record
}

// applyKey identifies an apply. It is the same for the started and the finished record of one apply.
type applyKey struct {
	run     string
	subject ledger.Subject
}

// deriveEntries returns one entry for each of events.
func deriveEntries(projectName, commitURLPrefix string, events []ledger.Event) []*derivedEntry {
	converter := deriver{
		projectName:      projectName,
		commitURLPrefix:  commitURLPrefix,
		entriesByLine:    make(map[*ledger.Line]*derivedEntry, len(events)),
		requests:         map[string]*derivedEntry{},
		applies:          map[string]*derivedEntry{},
		approvals:        map[string]*derivedEntry{},
		firstApprovers:   map[string]Optional{},
		unfinishedStarts: map[applyKey]*ledger.Record{},
	}
	entries := make([]*derivedEntry, len(events))
	for i, event := range events {
		entries[i] = converter.newEntry(event)
		if event.Change == ledger.Written {
			converter.entriesByLine[event.Line] = entries[i]
			converter.describeLine(entries[i], event)
		} else {
			describeLineEdit(entries[i], event, converter.entriesByLine[event.Line])
		}
	}
	return entries
}

// newEntry returns an entry with the ID, the commit time and the evidence of event.
func (d deriver) newEntry(event ledger.Event) *derivedEntry {
	idInput := fmt.Appendf(nil, "%s\n%s\n%x", EntrySchema, d.projectName, event.Key)
	if event.Change != ledger.Written {
		// Include the change and its commit in the ID, because the same line can be removed and restored several times.
		idInput = fmt.Appendf(idInput, "\n%s\n%s", event.Change, event.Revision.Commit)
	}
	evidence := result.AuditEvidence{
		Source: "ledger", Branch: ledger.Branch, Path: event.Path, Commit: event.Revision.Commit,
	}
	if d.commitURLPrefix != "" {
		evidence.URL = d.commitURLPrefix + event.Revision.Commit
	}
	return &derivedEntry{Entry: Entry{
		Schema:   EntrySchema,
		ID:       textutil.FormatSHA256(idInput),
		Project:  d.projectName,
		At:       FormatTime(event.Revision.Time),
		Evidence: evidence,
	}}
}

// describeLineEdit fills entry for event, which removes or restores a ledger line. original is the entry that was
// derived when that line was written. Removing an approval or an override is reported as a revocation.
func describeLineEdit(entry *derivedEntry, event ledger.Event, original *derivedEntry) {
	entry.Who = Optional(event.Revision.Author)
	entry.What = original.What
	entry.Digest = original.Digest
	entry.states = original.states
	entry.Detail = Detail{
		Op:          original.Detail.Op,
		GateName:    original.Detail.GateName,
		Roots:       original.Detail.Roots,
		CommittedBy: event.Revision.Author,
		Entry:       original.ID,
		Kind:        string(original.Kind),
	}
	switch {
	case event.Change == ledger.Restored:
		entry.Kind, entry.Result = LineRestored, "restored"
	case original.Kind == Approval:
		entry.Kind, entry.Result = ApprovalRevoked, "revoked"
		entry.addApproval(original)
	case original.Kind == Override:
		entry.Kind, entry.Result = OverrideRevoked, "revoked"
		entry.addApproval(original)
	default:
		entry.Kind, entry.Result = LineRemoved, "removed"
	}
}

// describeLine fills entry from the newly written line of event.
func (d deriver) describeLine(entry *derivedEntry, event ledger.Event) {
	record := event.Record
	setCommonFields(entry, event)
	switch {
	case event.Err != nil:
		describeUnknownLine(entry, event)
	case record.Recovery != "":
		d.describeRecovery(entry, record)
	case record.Amends != "":
		d.describeAmendment(entry, record)
	case record.Kind == ledger.Pending:
		d.describeRequest(entry, record)
	case record.Kind == ledger.Approval, record.Kind == ledger.Override:
		d.describeApproval(entry, record)
	case record.Kind == ledger.Revocation:
		d.describeRevocation(entry, record)
	case record.Kind == ledger.Started, record.Kind == ledger.Finished:
		d.describeStartOrFinish(entry, record)
	case record.Kind == ledger.Refused:
		d.describeRefusal(entry, record)
	case record.Kind == ledger.Unlocked:
		d.describeUnlock(entry, record)
	case record.Kind == ledger.SettingsActivated:
		d.describeSettings(entry, record)
	default:
		describeUnknownLine(entry, event)
	}
}

// setCommonFields copies the values that every kind of record may have from event.Record to entry.
func setCommonFields(entry *derivedEntry, event ledger.Event) {
	record := event.Record
	entry.At = cmp.Or(FormatTime(record.At), entry.At)
	entry.Who = Optional(record.By)
	entry.Digest = Optional(record.Digest)
	entry.What = cmp.Or(record.Root, record.Gate, record.Op, event.Path)
	if record.Wave != 0 {
		entry.What = fmt.Sprint("wave-", record.Wave)
	}
	entry.Detail = Detail{
		Op:          record.Op,
		GateName:    record.Gate,
		Wave:        record.Wave,
		Intent:      record.Intent,
		Commit:      record.Commit,
		Run:         record.Run,
		RunID:       record.RunID,
		JobURL:      record.RunURL,
		Reason:      cmp.Or(record.Reason, string(record.Refusal)),
		CommittedBy: event.Revision.Author,
		Changes:     record.Changes,
	}
	if record.Root != "" {
		entry.Detail.Roots = []string{record.Root}
		entry.states = []string{record.Subject.ID}
	}
}

// describeUnknownLine fills entry for a ledger line that this release cannot interpret. It does not copy the line's
// text, which could contain a secret.
func describeUnknownLine(entry *derivedEntry, event ledger.Event) {
	entry.Kind = Unknown
	entry.Result = cmp.Or(string(event.Record.Result), "unreadable")
	entry.Detail.Kind = string(event.Record.Kind)
	entry.Detail.Line = event.Number
}
