package choudoufu

// Refusal is the error for an apply that choudoufu refused without changing anything.
type Refusal string

// The reasons for a refusal.
const (
	ApprovalMismatch Refusal = "approval-mismatch"
	WrongEstate      Refusal = "wrong-estate"
)

func (r Refusal) Error() string { return string(r) }

// GetAdvice returns the explanation and the next step to show to the user.
func (r Refusal) GetAdvice() string {
	if r == WrongEstate {
		return "the approved plan belongs to another estate, so nothing was applied. " +
			"Check the root's estate, and plan again."
	}
	return "the live system changed after the plan was made, so nothing was applied. " +
		"Plan again, and approve the new plan."
}

// FindRefusal returns the refusal that the output of an apply reports, or "" if it reports none.
func FindRefusal(output string) Refusal {
	switch {
	case containsPhrase(output, "The approved plan belongs to a different estate"):
		return WrongEstate
	case containsPhrase(output, "The approved plan no longer matches the live system"):
		return ApprovalMismatch
	}
	return ""
}
