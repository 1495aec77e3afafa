package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
)

// Version is the format version of the lines that this release writes.
const Version = 2

// maxLineSize is the maximum size of one ledger line in bytes. It is several times the size of a request for 2,000
// roots, but small enough that git can still read a file of maxPartSize bytes plus one such line.
const maxLineSize = git.MaxFileSize - 1<<20

// revertHint ends the error for a line that cannot be parsed.
const revertHint = "revert the commit that wrote the line"

var (
	recordKinds = []Kind{
		Pending, Approval, Override, Revocation, Started, Finished, Refused, Unlocked, SettingsActivated,
	}
	// subjectKinds lists the valid kinds of subject. "" is the kind of the zero Subject.
	subjectKinds = []SubjectKind{
		"", SubjectState, SubjectStateLock, SubjectAdoption, SubjectSettings, SubjectOp, SubjectAfterHooks,
	}
)

// recordLine is the stored form of a [Record]. The line of a [Refused] record reuses two JSON fields: "reason" stores
// Record.Refusal, and, if the refusal is [RefusalSuperseded], "moved" stores Record.SupersededRoots.
type recordLine struct {
	recordFields
	subjectFields
	Plans []plannedLine `json:"roots,omitempty"`
}

// recordFields is [Record] without its MarshalJSON method.
type recordFields Record

// plannedLine is the stored form of a [Planned].
type plannedLine struct {
	Planned
	subjectFields
}

// subjectFields is the stored form of a [Subject]. The ID is in State if it is a state's location, else in SubjectID.
type subjectFields struct {
	SubjectKind SubjectKind `json:"subject,omitempty"`
	State       string      `json:"state,omitempty"`
	SubjectID   string      `json:"subject_id,omitempty"`
}

func encodeSubject(subject Subject) subjectFields {
	if subject.HasStateLocation() {
		return subjectFields{SubjectKind: subject.Kind, State: subject.ID}
	}
	return subjectFields{SubjectKind: subject.Kind, SubjectID: subject.ID}
}

func (f subjectFields) decodeSubject() Subject {
	subject := Subject{Kind: f.SubjectKind, ID: f.SubjectID}
	if subject.HasStateLocation() {
		subject.ID = f.State
	}
	return subject
}

func (f subjectFields) validateSubject() error {
	if !slices.Contains(subjectKinds, f.SubjectKind) {
		return fmt.Errorf("unknown subject kind %q; upgrade sluice, or %s", f.SubjectKind, revertHint)
	}
	if f.SubjectKind == "" && f.State != "" {
		return errors.New(`the record has a "state" but no "subject"; ` + revertHint)
	}
	return nil
}

// MarshalJSON returns the ledger line of r, without a line break.
func (r Record) MarshalJSON() ([]byte, error) {
	line := recordLine{recordFields: recordFields(r), subjectFields: encodeSubject(r.Subject)}
	for _, plan := range r.Roots {
		line.Plans = append(line.Plans, plannedLine{plan, encodeSubject(plan.Subject)})
	}
	if r.Kind == Refused {
		line.Reason = string(r.Refusal)
	}
	if r.Refusal == RefusalSuperseded {
		line.PlanChanges = r.SupersededRoots
	}
	return json.Marshal(&line)
}

// parseLine parses one line of any supported format version. The record is never nil: if there is an error, it holds
// the fields that could be decoded, so that the audit can report them.
func parseLine(text []byte) (*Record, error) {
	var line recordLine
	err := json.Unmarshal(text, &line)
	upgradeVersion1(&line)
	record := line.decodeRecord()
	switch {
	case len(text) > maxLineSize:
		return record, fmt.Errorf("longer than %d MiB; %s", maxLineSize>>20, revertHint)
	case line.Version > Version:
		return record, fmt.Errorf("format version %d was written by a newer sluice; upgrade sluice", line.Version)
	case err != nil:
		return record, fmt.Errorf("%w; %s", err, revertHint)
	}
	if record.ID == "" {
		// Derive an ID from the line's text, because a manually written line may have none.
		record.ID = fmt.Sprintf("%.13x", sha256.Sum256(text))
	}
	err = line.validate()
	// The record keeps line in memory, so release the plans, which decodeRecord has copied to record.Roots.
	line.Plans = nil
	return record, err
}

// decodeRecord converts l to a [Record]. It reverses the field mapping of [Record.MarshalJSON]. The result shares its
// memory with l, because a copy of every record would double the allocations needed to read a ledger.
func (l *recordLine) decodeRecord() *Record {
	record := (*Record)(&l.recordFields)
	record.Subject = l.decodeSubject()
	record.Roots = slices.Grow(record.Roots, len(l.Plans))
	for _, plan := range l.Plans {
		plan.Subject = plan.decodeSubject()
		record.Roots = append(record.Roots, plan.Planned)
	}
	if record.Kind == Refused {
		record.Refusal, record.Reason = RefusalReason(record.Reason), ""
	}
	if record.Refusal == RefusalSuperseded {
		record.SupersededRoots, record.PlanChanges = record.PlanChanges, nil
	}
	return record
}

// validate returns an error if l has an unsupported version, an unknown record kind or an invalid subject, or is a
// settings record without settings.
func (l *recordLine) validate() error {
	switch {
	case l.Version != Version:
		return errors.New("the record has no version; " + revertHint)
	case !slices.Contains(recordKinds, l.Kind):
		return fmt.Errorf("unknown record kind %q; upgrade sluice, or %s", l.Kind, revertHint)
	case l.Kind == SettingsActivated && l.Settings == nil:
		return errors.New("the settings record has no settings; " + revertHint)
	}
	for i := range l.Plans {
		if err := l.Plans[i].validateSubject(); err != nil {
			return err
		}
	}
	return l.validateSubject()
}
