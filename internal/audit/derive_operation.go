package audit

import (
	"cmp"

	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// resultStateVersion is the result of an [ApplyFollowUp] entry that adds only the state's version.
const resultStateVersion = "state-version"

// describeStartOrFinish fills entry from a started or a finished record.
func (d deriver) describeStartOrFinish(entry *derivedEntry, record *ledger.Record) {
	d.applies[record.ID] = entry
	entry.Result = cmp.Or(string(record.Result), "unknown")
	switch record.Subject.Kind {
	case ledger.SubjectOp:
		describeStepsRun(entry, record, record.Subject.ID)
	case ledger.SubjectAfterHooks:
		describeStepsRun(entry, record, record.Subject.ID+"/after")
	case ledger.SubjectAdoption:
		d.describeApply(entry, record, AdoptionStarted, Adoption)
	default:
		d.describeApply(entry, record, ApplyStarted, Apply)
	}
}

// describeStepsRun fills entry from the record of a steps Op, or of an Op's after hooks. name is the Op's name,
// followed by "/after" for the hooks.
func describeStepsRun(entry *derivedEntry, record *ledger.Record, name string) {
	entry.Kind = Steps
	entry.What = name
	entry.Who = ""
	entry.Detail.StartedBy = record.By
}

// describeApply fills entry from the record of an apply or an adoption. The entry's kind is startedKind for a started
// record, and finishedKind for a finished record.
func (d deriver) describeApply(entry *derivedEntry, record *ledger.Record, startedKind, finishedKind Kind) {
	entry.Kind = finishedKind
	entry.setPlanAndState(record)
	entry.setTeardown(record)
	if record.Result == ledger.Failed {
		entry.Detail.Failed = entry.Detail.Roots
	}
	if record.Kind == ledger.Started {
		entry.Kind, entry.Result = startedKind, "started"
		d.unfinishedStarts[applyKey{record.Run, record.Subject}] = record
		d.describeAuthorization(entry, record)
		return
	}
	if record.Result == ledger.Baseline || record.Result == ledger.Abandoned {
		// Record no authorization for a baseline or an abandon. A person declared that result and nothing ran, so no
		// gate was involved.
		entry.What = record.Root
		return
	}
	if started := d.takeStartedRecord(record); started != nil {
		d.describeAuthorization(entry, started)
		return
	}
	d.describeAuthorization(entry, record)
	if entry.Detail.Gate == result.AuditGateNotRequired && record.Result != ledger.Unchanged {
		entry.Detail.Gate = result.AuditGateUnrecorded
	}
}

// takeStartedRecord returns the started record with the same run and subject as finished, and removes it from
// d.unfinishedStarts. It returns nil if there is none.
func (d deriver) takeStartedRecord(finished *ledger.Record) *ledger.Record {
	key := applyKey{finished.Run, finished.Subject}
	started := d.unfinishedStarts[key]
	delete(d.unfinishedStarts, key)
	return started
}

// setPlanAndState copies the plan digest, and the location and version of the state, from record to e. It omits the
// state for an adoption, which writes no state.
func (e *derivedEntry) setPlanAndState(record *ledger.Record) {
	e.Detail.PlanDigest = record.Digest
	if record.Subject.Kind != ledger.SubjectAdoption {
		e.Detail.StateVersions = []result.AuditStateVersion{
			{Root: record.Root, Location: cmp.Or(record.Location, record.Subject.ID), VersionID: record.StateVersion},
		}
	}
}

// setTeardown records in e whether the teardown check of record is pending and, if it is not, the check's result.
func (e *derivedEntry) setTeardown(record *ledger.Record) {
	e.Detail.TeardownPending = record.TeardownPending
	if !record.TeardownPending {
		e.Detail.Teardown = record.Teardown
	}
}

// describeAmendment fills entry from an amendment, which is a record that adds information to an earlier started or
// finished record: an unsaved state, a teardown check's result or the state's version.
func (d deriver) describeAmendment(entry *derivedEntry, record *ledger.Record) {
	d.linkToApply(entry, record, record.Amends)
	entry.Who = ""
	entry.Detail.StartedBy = record.By
	if record.Unsaved != nil {
		entry.Kind, entry.Result = StateUnsaved, string(ledger.InspectionRequired)
		entry.Detail.Addresses = record.Unsaved.Addresses
		entry.Detail.RecoveryFile = record.Unsaved.File
		return
	}
	entry.Kind = ApplyFollowUp
	entry.setTeardown(record)
	switch hasPassed := entry.Detail.Teardown; {
	case hasPassed == nil:
		entry.Result = resultStateVersion
	case *hasPassed:
		entry.Result = "teardown-passed"
	default:
		entry.Result = "teardown-failed"
	}
}

// describeRecovery fills entry from record, which states that a person recovered or discarded an unsaved state.
func (d deriver) describeRecovery(entry *derivedEntry, record *ledger.Record) {
	entry.Kind, entry.Result = StateRecovery, string(record.Recovery)
	startedID := record.Amends
	if record.Kind == ledger.Finished {
		entry.Detail.ApplyResult = string(record.Result)
		entry.setTeardown(record)
		if started := d.takeStartedRecord(record); started != nil {
			startedID = started.ID
		}
	}
	d.linkToApply(entry, record, startedID)
}

// linkToApply copies the root, the plan digest and the state from record to entry. amendedID is the ID of the ledger
// record that record amends. If the amended record has an audit entry, entry gets a reference to it, and its digest.
func (d deriver) linkToApply(entry *derivedEntry, record *ledger.Record, amendedID string) {
	entry.What = record.Root
	entry.setPlanAndState(record)
	if amended := d.applies[amendedID]; amended != nil {
		entry.Detail.Amends = amended.ID
		entry.Digest = amended.Digest
	}
}

// describeUnlock fills entry from the record of the release of a state lock.
func (d deriver) describeUnlock(entry *derivedEntry, record *ledger.Record) {
	d.describeAuthorization(entry, record)
	entry.Kind, entry.Result = Unlock, cmp.Or(string(record.Result), "released")
	entry.Who = Optional(record.By)
	entry.What = record.Root
	entry.Detail.Location = cmp.Or(record.Location, record.Subject.ID)
	if lock := record.Lock; lock != nil {
		entry.Detail.LockID = lock.ID
		entry.Detail.Operation = lock.Operation
		entry.Detail.LockedBy = lock.Who
		entry.Detail.LockedAt = FormatTime(lock.Created)
	}
}

// describeSettings fills entry from a record that activates gate settings.
func (d deriver) describeSettings(entry *derivedEntry, record *ledger.Record) {
	d.describeAuthorization(entry, record)
	entry.Kind, entry.Result = Settings, "in-force"
	entry.What = "gate-settings"
	settings := record.Settings
	entry.Detail.Mode = string(cmp.Or(settings.Approval.Mode, spec.Verified))
	entry.Detail.Gates = map[string]string{}
	for op, gate := range settings.Gates {
		entry.Detail.Gates[op] = string(gate.Gate)
	}
	signers, _ := sshsig.ParseSigners(spec.SignersFile, settings.Signers) // An invalid line contributes no signer.
	entry.Detail.Signers = signers.ListNames()
	entry.Detail.RecoveryKeys = settings.RecoveryKeys
	// Omit the commit if the settings were reset with break-glass, because it would mislead: only the policy comes from
	// record.Commit, and the approval mode and the signers come from another commit.
	if record.Gate == ledger.BreakGlass {
		entry.Detail.Commit = ""
	}
}
