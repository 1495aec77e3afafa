package api

import "github.com/sluice-ci/sluice/forge"

// SelectLatestStatuses returns the last status of each context in history, which is ordered oldest first.
func SelectLatestStatuses(history []forge.Status) map[string]forge.Status {
	latest := map[string]forge.Status{}
	for _, status := range history {
		latest[status.Context] = status
	}
	return latest
}

// ParseStatusState converts the state of a GitHub or Forgejo commit status. Any state other than pending or success,
// such as "error" or "warning", is a failure.
func ParseStatusState(name string) forge.State {
	if state := forge.State(name); state == forge.Pending || state == forge.Success {
		return state
	}
	return forge.Failure
}

// ParseCheckState converts the state of a status, check run or job of any forge. A check that was skipped or waits for
// a manual action has neither passed nor failed, so it is pending.
func ParseCheckState(name string) forge.State {
	switch name {
	case "success":
		return forge.Success
	case "failure", "failed", "error", "cancelled", "canceled", "timed_out", "startup_failure":
		return forge.Failure
	}
	return forge.Pending
}
