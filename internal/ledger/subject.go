package ledger

// SubjectKind is the type of thing that a record or a plan is about.
type SubjectKind string

// The kinds of subject.
const (
	// SubjectState is a root's state, which an apply or a destroy changes.
	SubjectState SubjectKind = "state"
	// SubjectStateLock is the lock of a state. Releasing it is not an apply, so it has its own history.
	SubjectStateLock SubjectKind = "state-lock"
	// SubjectAdoption is the adoption of existing resources into a live root's state.
	SubjectAdoption SubjectKind = "adoption"
	// SubjectSettings is the gate settings. A change to them needs an approval, as a root's plan does.
	SubjectSettings SubjectKind = "settings"
	// SubjectOp is an Op of kind steps. A steps Op's history lists the runs that completed every step.
	SubjectOp SubjectKind = "op"
	// SubjectAfterHooks is the after hooks of an Op. Its history lists the runs in which they passed.
	SubjectAfterHooks SubjectKind = "after-hooks"
)

// Subject identifies what a record or a plan is about. Each subject has its own [History], and consumes an approval
// independently of the others. The zero Subject belongs to records that are about a request or a whole run.
type Subject struct {
	Kind SubjectKind
	// ID is the state's location, the Op's name, or "" for the settings.
	ID string
}

// SettingsSubject is the subject of the gate settings.
var SettingsSubject = Subject{Kind: SubjectSettings}

// StateSubject returns the subject of a root's state. state is the state's location.
func StateSubject(state string) Subject { return Subject{SubjectState, state} }

// LockSubject returns the subject of a state's lock. state is the state's location.
func LockSubject(state string) Subject { return Subject{SubjectStateLock, state} }

// AdoptionSubject returns the subject of the adoptions of resources into a state. state is the state's location.
func AdoptionSubject(state string) Subject { return Subject{SubjectAdoption, state} }

// OpSubject returns the subject of the steps Op named op.
func OpSubject(op string) Subject { return Subject{SubjectOp, op} }

// AfterHooksSubject returns the subject of the after hooks of the Op named op.
func AfterHooksSubject(op string) Subject { return Subject{SubjectAfterHooks, op} }

// HasStateLocation reports whether s.ID is the location of a state.
func (s Subject) HasStateLocation() bool {
	return s.Kind == SubjectState || s.Kind == SubjectStateLock || s.Kind == SubjectAdoption
}

// String returns the name of s for display in messages. Program logic must not depend on this text.
func (s Subject) String() string {
	switch s.Kind {
	case SubjectStateLock:
		return "(lock of " + s.ID + ")"
	case SubjectAdoption:
		return "(adoption into " + s.ID + ")"
	case SubjectSettings:
		return "(gate settings)"
	case SubjectOp:
		return "(Op " + s.ID + ")"
	case SubjectAfterHooks:
		return "(Op " + s.ID + "/after)"
	default:
		return s.ID
	}
}
