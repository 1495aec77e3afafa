package action

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// actionsTriggers maps a value of GITHUB_EVENT_NAME to its trigger. Any other event is [forge.OnDemand].
var actionsTriggers = map[string]forge.Trigger{
	"pull_request": forge.OnPullRequest,
	// The two review events count as pull request events, because they also check out the pull request's code, so the
	// restrictions on forks must apply to them.
	"pull_request_review":         forge.OnPullRequest,
	"pull_request_review_comment": forge.OnPullRequest,
	"merge_group":                 forge.OnMergeQueue,
	"push":                        forge.OnPush,
	"schedule":                    forge.OnSchedule,
	"issue_comment":               forge.OnComment,
}

// eventPayload has the fields that Sluice reads from the file GITHUB_EVENT_PATH.
type eventPayload struct {
	PullRequest struct {
		Number int
		Head   struct {
			SHA, Ref string
			// Repo is null if the fork was deleted.
			Repo struct {
				FullName string `json:"full_name"`
			}
		}
		Base struct{ Ref string }
	} `json:"pull_request"`
	MergeGroup struct {
		HeadSHA string `json:"head_sha"`
		BaseRef string `json:"base_ref"`
	} `json:"merge_group"`
	Issue struct {
		Number      int
		PullRequest *struct{} `json:"pull_request"`
	}
	Comment struct{ ID int64 }
}

// readActionsEvent returns the event that started a job on GitHub or Forgejo, according to kind. It reads the runner's
// variables with getenv, and rejects the event pull_request_target.
func readActionsEvent(kind forge.Kind, getenv func(string) string) (forge.Event, error) {
	eventName := getenv("GITHUB_EVENT_NAME")
	if eventName == "pull_request_target" {
		return forge.Event{}, errors.New("refusing to run on pull_request_target: a plan runs the pull request's " +
			"code, and this event would give a fork the repository's secrets; use pull_request")
	}
	event := forge.Event{
		Trigger: cmp.Or(actionsTriggers[eventName], forge.OnDemand),
		Actor:   cmp.Or(getenv("GITHUB_TRIGGERING_ACTOR"), getenv("GITHUB_ACTOR")),
		RunID:   parseID(getenv("GITHUB_RUN_ID")),
		RunURL:  getActionsRunURL(kind, getenv),
	}
	switch event.Trigger {
	case forge.OnPullRequest, forge.OnMergeQueue, forge.OnComment:
		if err := readPayloadInto(&event, getenv("GITHUB_EVENT_PATH"), getenv("GITHUB_REPOSITORY")); err != nil {
			return forge.Event{}, fmt.Errorf("reading the %s event from GITHUB_EVENT_PATH: %w", eventName, err)
		}
	}
	return event, nil
}

// getActionsRunURL returns the URL of the run's web page. GitHub addresses a run by its ID, and Forgejo by its number.
func getActionsRunURL(kind forge.Kind, getenv func(string) string) string {
	run := getenv("GITHUB_RUN_ID")
	if kind == forge.Forgejo {
		run = getenv("GITHUB_RUN_NUMBER")
	}
	serverURL := strings.TrimRight(getenv("GITHUB_SERVER_URL"), "/")
	return serverURL + "/" + getenv("GITHUB_REPOSITORY") + "/actions/runs/" + run
}

// readPayloadInto sets the fields of event that depend on event.Trigger, from the payload file at path. repository is
// the job's repository, as owner/name.
func readPayloadInto(event *forge.Event, path, repository string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var payload eventPayload
	if err := json.Unmarshal(data, &payload); err != nil {
		return err
	}
	switch event.Trigger {
	case forge.OnMergeQueue:
		event.Head = payload.MergeGroup.HeadSHA
		event.BaseBranch = strings.TrimPrefix(payload.MergeGroup.BaseRef, "refs/heads/")
		return nil
	case forge.OnComment:
		event.Thread = forge.Thread{Number: payload.Issue.Number, PullRequest: payload.Issue.PullRequest != nil}
		event.CommentID = payload.Comment.ID
	default:
		pull := payload.PullRequest
		event.Thread = forge.Thread{Number: pull.Number, PullRequest: true}
		event.Head = pull.Head.SHA
		event.BaseBranch = pull.Base.Ref
		// Treat a pull request from Forgejo's AGit workflow as a fork, because any user with read access can open one,
		// without pushing a branch.
		isAGit := strings.HasPrefix(pull.Head.Ref, "refs/pull/")
		headRepository := pull.Head.Repo.FullName
		event.Fork = isAGit || headRepository == "" || !strings.EqualFold(headRepository, repository)
	}
	if event.Thread.Number == 0 {
		return errors.New("the payload has no pull request or issue number; check the workflow's trigger")
	}
	return nil
}

// parseID parses text as a decimal ID. It returns 0 if text is not a number, such as the value of an unset variable.
func parseID(text string) int64 {
	id, _ := strconv.ParseInt(text, 10, 64)
	return id
}
