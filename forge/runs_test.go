package forge_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func (f fixture) testRuns() {
	ctx := f.Context()
	f.requireNoError(f.client.StartOp(ctx, "apply", "main"))
	expected := []forgetest.StartedRun{{Op: "apply", Branch: "main"}}
	f.expectErrorIs("StartOp by Reader", f.NewClient(f.Reader).StartOp(ctx, "apply", "main"), forge.ErrForbidden)

	pull := f.ProposeChange(f.checkout, "replanned", map[string]string{"replanned.tf": ""})
	client := f.client
	switch f.Kind {
	case forge.GitHub:
		expected = append(expected, forgetest.StartedRun{Op: "plan", PullRequest: pull.Number})
		f.expectErrorIs("Op without a run", client.RerunPlan(ctx, "apply", pull), forge.ErrNotFound)
	case forge.GitLab:
		expected = append(expected, forgetest.StartedRun{PullRequest: pull.Number})
		forkPull := forge.PullRequest{Number: pull.Number, Fork: true}
		f.expectErrorIs("fork", client.RerunPlan(ctx, "plan", forkPull), errors.ErrUnsupported)
	case forge.Forgejo:
		f.expectErrorIs("job's token", client.RerunPlan(ctx, "plan", pull), errors.ErrUnsupported)
		client = f.NewClient(f.GetAdmin())
		f.expectErrorIs("Op without a run", client.RerunPlan(ctx, "apply", pull), forge.ErrNotFound)
		// Without a runner, the real run stays queued and is never re-run. This is a finished run in Forgejo's format.
		finishedRun := fmt.Sprintf(`{"workflow_runs": [
			{"id": 1, "event": "pull_request", "status": "success", "workflow_id": "plan.yml", "commit_sha": %q}
		]}`, pull.Head)
		f.InjectFault(forgetest.Fault{Pattern: "GET .*/actions/runs", Status: 200, Body: finishedRun})
		f.expectErrorIs("finished run", client.RerunPlan(ctx, "plan", pull), errors.ErrUnsupported)
	}
	f.requireNoError(client.RerunPlan(ctx, "plan", pull))
	f.expectEqual("started runs", f.ListStartedRuns(), expected)
	f.closePullRequest(pull)
}

// testJobs tests forgetest itself: the checkout and the environment that it gives a CI job on each forge.
func (f fixture) testJobs() {
	pull := f.ProposeChange(f.checkout, "job", map[string]string{"job.tf": "1"})
	thread := forgetest.GetThread(pull)
	runGit := func(job forgetest.Job, args ...string) string {
		return testenv.RunTool(f.T, job.Dir, testenv.NewEnv(f.T), "git", args...)
	}
	planJob := f.NewPullRequestJob(pull.Number)
	f.expectEqual("checked-out file", runGit(planJob, "show", "HEAD:job.tf"), "1")
	f.expectEqual("HEAD is a test merge", runGit(planJob, "rev-parse", "HEAD") != pull.Head, f.Kind == forge.GitHub)
	f.expectEqual("the checkout is shallow", runGit(planJob, "rev-parse", "--is-shallow-repository"), "true")
	forkEnv := f.NewForkJob(pull.Number).Env
	f.expectEqual("a fork's job has Bot's token", slices.Contains(forkEnv, "SLUICE_TOKEN="+f.Bot.Token), false)

	event := f.detectEvent(planJob)
	f.expectEqual("pull request event",
		[]any{event.Trigger, event.Thread, event.Head, event.BaseBranch, event.Fork},
		[]any{forge.OnPullRequest, thread, pull.Head, "main", false})
	f.expectEqual("schedule event", f.detectEvent(f.NewScheduleJob("drift")).Trigger, forge.OnSchedule)
	if f.Kind != forge.GitLab {
		comment := f.AddComment(f.Reviewer, thread, "/sluice plan")
		event := f.detectEvent(f.NewCommentJob(thread, comment))
		f.expectEqual("comment event",
			[]any{event.Trigger, event.Thread, event.CommentID},
			[]any{forge.OnComment, thread, comment.ID})
	}

	mergeCommit := f.MergePullRequest(pull.Number, forgetest.Squash)
	tip := f.pushEmptyCommit()
	f.expectEqual("HEAD of an older push", runGit(f.NewPushJob(mergeCommit), "rev-parse", "HEAD"), mergeCommit)
	f.expectEqual("HEAD of a dispatch", runGit(f.NewDispatchJob("apply"), "rev-parse", "HEAD"), tip)
}

// detectEvent returns the event that [action.Detect] finds in job's environment. It also checks that the environment
// configures a client for this forge.
func (f fixture) detectEvent(job forgetest.Job) forge.Event {
	variables := map[string]string{}
	for _, pair := range job.Env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	detected := f.requireValue(action.Detect(func(name string) string { return variables[name] }, io.Discard))
	config := f.requireValue(detected.GetForgeConfig(detected.Forge, ""))
	f.expectEqual("the job's forge configuration", config, f.GetConfig(f.Bot))
	return detected.Event
}
