package action

import (
	"cmp"
	"errors"

	"github.com/sluice-ci/sluice/forge"
)

// gitLabTriggers maps a value of CI_PIPELINE_SOURCE to its trigger. Any other source is [forge.OnDemand].
var gitLabTriggers = map[string]forge.Trigger{
	"merge_request_event": forge.OnPullRequest,
	"push":                forge.OnPush,
	"schedule":            forge.OnSchedule,
}

// readGitLabEvent returns the event of a job on GitLab.
func readGitLabEvent(getenv func(string) string) (forge.Event, error) {
	event := forge.Event{
		Trigger: cmp.Or(gitLabTriggers[getenv("CI_PIPELINE_SOURCE")], forge.OnDemand),
		Actor:   getenv("GITLAB_USER_LOGIN"),
		RunID:   parseID(getenv("CI_PIPELINE_ID")),
		RunURL:  cmp.Or(getenv("CI_JOB_URL"), getenv("CI_PIPELINE_URL")),
	}
	// Detect a merge request by CI_MERGE_REQUEST_IID, because a merge request's child pipeline has that variable but a
	// different CI_PIPELINE_SOURCE.
	number := int(parseID(getenv("CI_MERGE_REQUEST_IID")))
	if number == 0 {
		if event.Trigger == forge.OnPullRequest {
			return forge.Event{}, errors.New("this merge request pipeline has no CI_MERGE_REQUEST_IID; " +
				"pass the runner's variables to sluice")
		}
		return event, nil
	}
	targetProjectID := getenv("CI_MERGE_REQUEST_PROJECT_ID")
	isFork := func(projectID string) bool {
		return targetProjectID != "" && projectID != "" && projectID != targetProjectID
	}
	event.Head = getenv("CI_COMMIT_SHA")
	event.BaseBranch = getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
	event.Fork = isFork(getenv("CI_PROJECT_ID"))
	if getenv("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train" {
		// In a merge train, do not check whether the source project is a fork, because a maintainer has accepted the
		// code, as in GitHub's merge queue.
		event.Trigger = forge.OnMergeQueue
		return event, nil
	}
	event.Trigger = forge.OnPullRequest
	event.Thread = forge.Thread{Number: number, PullRequest: true}
	event.Head = cmp.Or(getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"), event.Head)
	event.Fork = event.Fork || isFork(getenv("CI_MERGE_REQUEST_SOURCE_PROJECT_ID"))
	return event, nil
}
