package ledger

import (
	"strings"

	"github.com/sluice-ci/sluice/ops/spec"
)

// upgradeVersion1 converts a line of format version 1 to the current format, and leaves any other line unchanged.
//
// Version 1 is handled only in this file. In that version, the field "state" also named the subjects that are not
// states, and the operation was stored only as the display text in "intent".
func upgradeVersion1(line *recordLine) {
	if line.Version != 1 {
		return
	}
	line.Version = Version
	line.Operation, line.IsManual = inferVersion1Operation(line)

	var subject Subject
	switch {
	case line.Kind == Unlocked:
		subject = LockSubject(line.State)
	case line.State != "" || line.Root != "":
		subject = parseVersion1Subject(line.State)
	}
	line.subjectFields = encodeSubject(subject)
	for i := range line.Plans {
		line.Plans[i].subjectFields = encodeSubject(parseVersion1Subject(line.Plans[i].State))
	}
}

// version1SubjectFormats lists the prefix and suffix around a subject's ID in "state". The first match wins.
var version1SubjectFormats = []struct {
	prefix, suffix string
	kind           SubjectKind
}{
	{"(gate settings", ")", SubjectSettings},
	{"(lock of ", ")", SubjectStateLock},
	{"(adoption into ", ")", SubjectAdoption},
	{"(Op ", "/after)", SubjectAfterHooks},
	{"(Op ", ")", SubjectOp},
}

// parseVersion1Subject returns the subject that the "state" field of a version 1 line names. A value that matches none
// of version1SubjectFormats is the location of a state.
func parseVersion1Subject(state string) Subject {
	for _, format := range version1SubjectFormats {
		rest, hasPrefix := strings.CutPrefix(state, format.prefix)
		id, hasSuffix := strings.CutSuffix(rest, format.suffix)
		if hasPrefix && hasSuffix {
			return Subject{format.kind, id}
		}
	}
	return StateSubject(state)
}

// inferVersion1Operation derives the operation of a version 1 line from its kind, result, gate and intent. isManual is
// whether a person's command, not an Op, wrote the line. In version 1, an Op wrote the intent "", "destroy" or "adopt",
// and a person's command wrote "by hand" or a text such as `by hand: destroy, target "a.b"`.
func inferVersion1Operation(line *recordLine) (operation OperationKind, isManual bool) {
	isManual = line.Intent != "" && line.Intent != "destroy" && line.Intent != "adopt"
	// Extract the first option of the intent, such as "destroy". The later options are ignored, because they contain
	// resource addresses, which could be mistaken for an operation.
	firstOption, _, _ := strings.Cut(strings.TrimPrefix(line.Intent, "by hand: "), ", ")
	switch {
	case line.Kind == Approval || line.Kind == Override || line.Kind == Revocation:
		return "", false
	case line.Kind == SettingsActivated:
		operation = OperationSettings
	case line.Kind == Unlocked || line.Gate == spec.UnlockGate:
		operation = OperationUnlock
	case line.Result == Baseline:
		operation = OperationBaseline
	case line.Result == Abandoned:
		operation = OperationAbandon
	case firstOption == "adopt":
		operation = OperationAdopt
	case firstOption == "destroy":
		operation = OperationDestroy
	default:
		operation = OperationApply
	}
	return operation, isManual
}
