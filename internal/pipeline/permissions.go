package pipeline

import "github.com/sluice-ci/sluice/ops/spec"

// The access levels of a token scope.
const (
	read  = "read"
	write = "write"
)

// getOpPermissions returns the token scopes that the workflow's Op needs to run and to publish its result.
func getOpPermissions(config *spec.Spec, workflow Workflow) spec.Permissions {
	switch op := workflow.Op; {
	case op.IsGated():
		return getGatedOpPermissions(config, op)
	case op.Kind == spec.Rollout && op.GetRolloutSecret() == "":
		return spec.Permissions{"contents": read, "pull-requests": read, "statuses": read, "checks": read}
	case op.Kind == spec.Rollout:
		// Grant only read access. The rollout opens its pull requests with a user account's token, because a pull
		// request that is opened with the job's token does not trigger the plan workflow.
		return spec.Permissions{"contents": read}
	}
	return getUngatedOpPermissions(config, workflow)
}

// getGatedOpPermissions returns the token scopes of op, an Op that can change infrastructure.
//
// The scopes for reading issues and pull requests are granted whatever approval.mode is. They are needed to verify
// approvals, and a commit that switches from verified to another mode must itself be approved in verified mode.
// "actions: read" is needed to check whether another apply is still running, and "actions: write" to restart the Ops
// that depend on op.
func getGatedOpPermissions(config *spec.Spec, op spec.Op) spec.Permissions {
	permissions := spec.Permissions{
		"contents": write, "statuses": write, "issues": read, "pull-requests": read, "actions": read,
	}
	if len(config.ListDependents(op.Name)) > 0 {
		permissions["actions"] = write
	}
	return permissions
}

// getUngatedOpPermissions returns the token scopes of a workflow whose Op changes no infrastructure. They depend on the
// trigger, and on where the Op publishes its result.
func getUngatedOpPermissions(config *spec.Spec, workflow Workflow) spec.Permissions {
	permissions := spec.Permissions{"contents": read}
	if workflow.Trigger.PullRequest != nil {
		permissions["pull-requests"] = read
		if workflow.Op.Kind == spec.Plan && isVerifiedMode(config) {
			permissions["statuses"] = write
		}
	}
	switch workflow.Op.Finding {
	case spec.FindingComment:
		permissions["pull-requests"] = write
	case spec.FindingIssue:
		permissions["issues"] = write
	case spec.FindingPullRequest:
		permissions["contents"] = write
		permissions["pull-requests"] = write
	}
	return permissions
}

// getNoticePermissions returns the token scopes of the job that runs "sluice notice".
func getNoticePermissions() spec.Permissions {
	return spec.Permissions{"contents": read, "issues": write, "pull-requests": write}
}

// getCommandPermissions returns the token scopes of the job that handles /sluice comments.
func getCommandPermissions() spec.Permissions {
	return spec.Permissions{"actions": write, "contents": write, "issues": write, "pull-requests": write}
}
