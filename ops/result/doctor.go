package result

// DoctorReport lists the checks of a project or a saved plan.
type DoctorReport struct {
	Version int           `json:"version"`
	Checks  []DoctorCheck `json:"checks"`
}

// DoctorCheck is one check and, unless it passed, the fix.
type DoctorCheck struct {
	Name   string      `json:"name"`
	Status CheckStatus `json:"status"`
	Detail string      `json:"detail"`
	Fix    string      `json:"fix,omitempty"`
}

// CheckStatus is the outcome of a [DoctorCheck].
type CheckStatus string

// The outcomes of a check. A warning means that a setting is unsafe or could not be checked. A failure means that the
// pipeline cannot work.
const (
	CheckOK      CheckStatus = "ok"
	CheckWarning CheckStatus = "warning"
	CheckFailed  CheckStatus = "failed"
)
