package forgetest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const defaultBranchRef = "refs/heads/" + DefaultBranch

// Job is the state of a CI job directly after its checkout step.
type Job struct {
	// Dir is a new shallow checkout of one commit. It has no credential that can push.
	Dir string
	// Env has the forge's variables, and Bot's token as SLUICE_TOKEN. It has no PATH or HOME, so append it to the
	// result of [testenv.NewEngineEnv].
	Env []string
	// OutputFile and SummaryFile are GITHUB_OUTPUT and GITHUB_STEP_SUMMARY. They are empty on GitLab.
	OutputFile, SummaryFile string
}

// jobEvent describes the event that starts a job, for any of the forges.
type jobEvent struct {
	// actionsName is GITHUB_EVENT_NAME, and gitLabSource is CI_PIPELINE_SOURCE.
	actionsName, gitLabSource string
	// ref defaults to the default branch, and commit to the tip of ref.
	ref, commit string
	actor       Account
	// op is SLUICE_OP on GitLab.
	op   string
	pull forge.PullRequest
	// payload is the content of the file GITHUB_EVENT_PATH.
	payload jsonObject
}

// NewPullRequestJob returns a job for the current head of the pull request number. On GitHub, the job checks out the
// test merge of the head into the base branch.
func (s *Server) NewPullRequestJob(number int) Job {
	s.t.Helper()
	return s.newJobForPullRequest(s.GetPullRequest(number))
}

// NewForkJob returns a job like that of [Server.NewPullRequestJob], as if the source branch were in a fork. The job has
// Reader's token.
func (s *Server) NewForkJob(number int) Job {
	s.t.Helper()
	pull := s.GetPullRequest(number)
	pull.Fork = true
	return s.newJobForPullRequest(pull)
}

func (s *Server) newJobForPullRequest(pull forge.PullRequest) Job {
	s.t.Helper()
	s.waitForHeadRef(pull)
	ref := getPullRequestRef(s.Kind, pull.Number, "head")
	if s.Kind == forge.GitHub {
		ref = getPullRequestRef(s.Kind, pull.Number, "merge")
	}
	baseTip := s.resolveRemoteRef("refs/heads/" + pull.BaseBranch)
	pullPayload := jsonObject{
		"number":   pull.Number,
		"title":    pull.Title,
		"html_url": pull.URL,
		"user":     renderGitHubUser(pull.Author),
		"head":     jsonObject{"ref": pull.HeadBranch, "sha": pull.Head, "repo": renderGitHubRepository(pull.Fork)},
		"base":     jsonObject{"ref": pull.BaseBranch, "sha": baseTip, "repo": renderGitHubRepository(false)},
	}
	return s.newJob(jobEvent{
		actionsName:  "pull_request",
		gitLabSource: "merge_request_event",
		ref:          ref,
		actor:        s.Author,
		pull:         pull,
		payload:      jsonObject{"action": "synchronize", "number": pull.Number, "pull_request": pullPayload},
	})
}

// NewPushJob returns a job for the push of commit to the default branch. commit need not be the branch's current tip.
func (s *Server) NewPushJob(commit string) Job {
	s.t.Helper()
	return s.newJob(jobEvent{
		actionsName: "push", gitLabSource: "push", commit: commit, actor: s.Author,
		payload: jsonObject{"ref": defaultBranchRef, "after": commit},
	})
}

// NewDispatchJob returns the job that a client's StartOp starts for op, at the tip of the default branch.
func (s *Server) NewDispatchJob(op string) Job {
	s.t.Helper()
	return s.newJob(jobEvent{
		actionsName: "workflow_dispatch", gitLabSource: "api", op: op, actor: s.Bot,
		payload: jsonObject{"ref": defaultBranchRef},
	})
}

// NewScheduleJob returns the job that op's schedule starts, at the tip of the default branch.
func (s *Server) NewScheduleJob(op string) Job {
	s.t.Helper()
	return s.newJob(jobEvent{
		actionsName: "schedule", gitLabSource: "schedule", op: op, actor: s.Author,
		payload: jsonObject{"schedule": "0 6 * * *"},
	})
}

// NewCommentJob returns the job that comment starts, at the tip of the default branch. GitLab has no such job.
func (s *Server) NewCommentJob(thread forge.Thread, comment forge.Comment) Job {
	s.t.Helper()
	if s.Kind == forge.GitLab {
		s.t.Fatal("on GitLab, a comment does not start a pipeline")
	}
	issuePayload := jsonObject{"number": thread.Number}
	if thread.PullRequest {
		issuePayload["pull_request"] = jsonObject{"html_url": s.GetPullRequest(thread.Number).URL}
	}
	commentPayload := jsonObject{
		"id": comment.ID, "body": comment.Body, "html_url": comment.URL, "user": renderGitHubUser(comment.Author),
	}
	return s.newJob(jobEvent{
		actionsName: "issue_comment", actor: Account{User: comment.Author},
		payload: jsonObject{"action": "created", "issue": issuePayload, "comment": commentPayload},
	})
}

func (s *Server) newJob(event jobEvent) Job {
	s.t.Helper()
	event.ref = cmp.Or(event.ref, defaultBranchRef)
	if event.commit == "" {
		event.commit = s.resolveRemoteRef(event.ref)
	}
	job := Job{Dir: s.createJobCheckout(event.commit)}
	var variables map[string]string
	if s.Kind == forge.GitLab {
		variables = s.buildGitLabVariables(job.Dir, event, s.allocateRunNumber())
	} else {
		variables = s.buildActionsVariables(job.Dir, event, s.allocateRunNumber())
	}
	variables["CI"] = "true"
	variables["SLUICE_TOKEN"] = s.Bot.Token
	if event.pull.Fork {
		variables["SLUICE_TOKEN"] = s.Reader.Token
	}
	job.OutputFile, job.SummaryFile = variables["GITHUB_OUTPUT"], variables["GITHUB_STEP_SUMMARY"]
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		job.Env = append(job.Env, name+"="+variables[name])
	}
	return job
}

func (s *Server) allocateRunNumber() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runCount++
	return strconv.Itoa(s.runCount)
}

// createJobCheckout returns a new directory with a shallow checkout of commit, configured as the forge's runner does.
func (s *Server) createJobCheckout(commit string) string {
	s.t.Helper()
	dir := s.t.TempDir()
	originURL := s.getOriginURL()
	if s.Kind == forge.GitLab {
		originURL = s.GetCloneURL(Account{Token: gitLabJobToken})
	}
	s.runGit(dir, "init")
	s.runGit(dir, "fetch", "--depth=1", s.GetCloneURL(s.Bot), commit)
	s.runGit(dir, "checkout", "--detach", commit)
	s.runGit(dir, "remote", "add", "origin", originURL)
	return dir
}

// resolveRemoteRef returns the commit that ref points to on the forge, or "".
func (s *Server) resolveRemoteRef(ref string) string {
	s.t.Helper()
	commit, _, _ := strings.Cut(s.runGit("", "ls-remote", s.GetCloneURL(s.Author), ref), "\t")
	return commit
}

func (s *Server) runGit(dir string, args ...string) string {
	s.t.Helper()
	return testenv.RunTool(s.t, dir, testenv.NewEnv(s.t), "git", args...)
}

// getPullRequestRef returns the full name of a ref of the pull request number. suffix is "head" or "merge".
func getPullRequestRef(kind forge.Kind, number int, suffix string) string {
	if kind == forge.GitLab {
		return fmt.Sprintf("refs/merge-requests/%d/%s", number, suffix)
	}
	return fmt.Sprintf("refs/pull/%d/%s", number, suffix)
}
