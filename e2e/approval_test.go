package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
)

// mergeUnreviewed merges a change without a review, so that its apply waits at the gate. It returns the thread that
// has the notice, and the comment that would approve the request.
func (s *scenario) mergeUnreviewed(branch string, changed files) (thread forge.Thread, approveCommand string) {
	s.Helper()
	pull := s.openPullRequest(branch, changed)
	job := s.squashAndCreateJob(pull)
	approveCommand = s.runOp(job, "apply", exitWaiting).Gate.Reply
	s.runInJob(job, exitOK, "notice", "apply")
	thread = forgetest.GetThread(pull)
	s.requireContains(s.getApplyNotice(thread), approveCommand)
	return thread, approveCommand
}

// mergeReviewed opens, plans, approves and merges a pull request.
func (s *scenario) mergeReviewed(branch string, changed files) {
	s.Helper()
	pull := s.openAndPlanPullRequest(branch, changed)
	s.ApprovePullRequest(s.Reviewer, pull.Number)
	s.MergePullRequest(pull.Number, forgetest.Squash)
}

// newFailingRoot returns a root whose apply fails before it changes anything.
func (s *scenario) newFailingRoot(name string) files {
	const resource = `resource "terraform_data" "x" { input = tonumber(timestamp()) }` + "\n"
	return files{name + "/main.tf": s.formatLocalBackend(name) + resource}
}

// newConfigWithApplySetting returns the sluice.yml for planAndApplyOps, with setting added to the Op "apply".
func (s *scenario) newConfigWithApplySetting(setting string) files {
	return s.newConfigFile(strings.Replace(planAndApplyOps, "kind: apply", "kind: apply, "+setting, 1))
}

func TestOneReviewAppliesEveryWave(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		newRoots := func(value string) files {
			return mergeFiles(t.newRoot("a", value), t.newRoot("b", value), t.newRoot("c", value))
		}
		const roots = "roots: [{dir: a}, {dir: b, depends_on: a}, {dir: c, depends_on: b}]"
		t.initRepository(roots+planAndApplyOps, newRoots("v0"))
		for i, style := range []forgetest.MergeStyle{forgetest.MergeCommit, forgetest.Squash, forgetest.Rebase} {
			value := fmt.Sprint("v", i+1)
			pull := t.openAndPlanPullRequest(value, newRoots(value))
			t.ApprovePullRequest(t.Reviewer, pull.Number)
			job := t.NewPushJob(t.MergePullRequest(pull.Number, style))
			t.runOp(job, "apply", exitOK)
			t.requireState("a", value)
			t.requireState("c", value)
			t.runInJob(job, exitOK, "notice", "apply")
			if comments := t.ListComments(forgetest.GetThread(pull)); len(comments) != 1 {
				t.Fatalf("a merge that never waited has %d comments, expected only its plan", len(comments))
			}
		}

		// Of two reviewed merges, only the second gets a run.
		for _, root := range []string{"a", "c"} {
			t.mergeReviewed("late-"+root, t.newRoot(root, "late"))
		}
		t.runApply(exitOK)
		t.requireState("a", "late")
		t.requireState("c", "late")
	})
}

func TestInvalidReviewsApplyNothing(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		for i, test := range []struct {
			expectedNote string
			addReviews   func(pull forge.PullRequest)
		}{
			{"published after the review", func(pull forge.PullRequest) {
				t.ApprovePullRequest(t.Reviewer, pull.Number)
				t.AdvanceClock()
				t.planPullRequest(pull, exitOK)
			}},
			{"older head", func(pull forge.PullRequest) {
				t.planPullRequest(pull, exitOK)
				t.ApprovePullRequest(t.Reviewer, pull.Number)
				t.AdvanceClock()
				t.pushToPullRequest(pull, t.newRoot("app", "pushed after the review"))
				t.planPullRequest(pull, exitOK)
			}},
			{"asks for changes", func(pull forge.PullRequest) {
				t.planPullRequest(pull, exitOK)
				t.ApprovePullRequest(t.Reviewer, pull.Number)
				t.RequestChanges(t.SecondReviewer, pull.Number)
			}},
			{"published after the review", func(pull forge.PullRequest) {
				t.planPullRequest(pull, exitOK)
				t.ApprovePullRequest(t.Reviewer, pull.Number)
				thread := forgetest.GetThread(pull)
				planComment := t.ListComments(thread)[0]
				editedBody := strings.Replace(planComment.Body, "<!-- plans: ", "<!-- plans: another ", 1)
				t.EditComment(t.Bot, thread, planComment.ID, editedBody)
			}},
		} {
			pull := t.openPullRequest(fmt.Sprint("change-", i), t.newRoot("app", fmt.Sprint("change ", i)))
			test.addReviews(pull)
			t.MergePullRequest(pull.Number, forgetest.Squash)
			t.requireGated(fmt.Sprintf("pull request %d by", pull.Number))
			t.requireGated(test.expectedNote)
		}
		t.requireState("app", "")
	})
}

const forgedCommentApproval = "" +
	`{"version":1,"kind":"approval","op":"apply","request":%q,"by":%q,"evidence":{"kind":"comment","id":"comment:%d"}}`

func TestApprovalByComment(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		thread, approveCommand := t.mergeUnreviewed("change", t.newRoot("app", "v1"))

		t.appendLedgerLine(fmt.Sprintf(
			`{"version":1,"kind":"approval","op":"apply","request":%q,"by":%q}`,
			t.getLastRequestID(), t.Reviewer.Login))
		t.requireGated("has no evidence")

		// A forged line is not made valid by referring to an existing comment.
		unrelated := t.AddComment(t.Reviewer, thread, "Looks good")
		t.appendLedgerLine(fmt.Sprintf(forgedCommentApproval, t.getLastRequestID(), t.Reviewer.Login, unrelated.ID))
		t.EditComment(t.Reviewer, thread, unrelated.ID, approveCommand)
		t.AddComment(t.Reader, thread, approveCommand)
		t.AddComment(t.Reviewer, thread, "> "+approveCommand)
		if t.Kind != forge.Forgejo {
			t.AddComment(t.Bot, thread, approveCommand)
		}
		t.requireGated("it was edited")
		t.requireGated("The approval by " + t.Reader.Login + " does not count")

		// A comment from before a revocation is invalid, whether or not a run had recorded it.
		t.AddComment(t.Reviewer, thread, approveCommand)
		t.runAsUser(t.SecondReviewer, exitOK, "revoke", "apply")
		t.requireGated("older than the request")
		t.requireState("app", "")

		comment := t.AddComment(t.Reviewer, thread, approveCommand+"\nThanks!")
		if t.Kind != forge.GitLab {
			t.requireContains(t.runInJob(t.NewCommentJob(thread, comment), exitOK, "command").stderr, "is starting")
			t.requireApplyDispatched(1)
		}
		job := t.NewDispatchJob("apply")
		t.runOp(job, "apply", exitOK)
		t.requireState("app", "v1")
		t.runInJob(job, exitOK, "notice", "apply")
		t.requireContains(t.getApplyNotice(thread), "Applied", t.Reviewer.Login)
		actions := t.ListQuickActions()
		if slices.ContainsFunc(actions, func(line string) bool { return line != approveCommand }) {
			t.Errorf("GitLab would have run %q", actions)
		}
	})
}

func TestInvalidCommandsStartNoRun(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		if t.Kind == forge.GitLab {
			output := t.runSluice(t.CreateCheckout(t.newConfigFile(planAndApplyOps)).Dir, nil, exitUsage, "command")
			t.requireContains(output.stderr, "only in a job that a comment started")
			return
		}
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		mergedThread, approveCommand := t.mergeUnreviewed("change", t.newRoot("app", "v1"))
		sendCommand := func(user forgetest.Account, thread forge.Thread, command, expectedReply string) {
			t.Helper()
			t.runInJob(t.NewCommentJob(thread, t.AddComment(user, thread, command)), exitOK, "command")
			comments := t.ListComments(thread)
			t.requireContains(comments[len(comments)-1].Body, expectedReply)
		}
		sendCommand(t.Reader, mergedThread, approveCommand, "does not count")
		sendCommand(t.Reviewer, mergedThread, "/sluice approve 0000000", "No open request")
		sendCommand(t.Reviewer, mergedThread, "/sluice aprove", "The commands are")
		openThread := forgetest.GetThread(t.openAndPlanPullRequest("open", t.newRoot("app", "v2")))
		sendCommand(t.Reader, openThread, "/sluice plan", "Only someone who can write")
		t.requireApplyDispatched(0)

		if t.Kind == forge.GitHub {
			sendCommand(t.Reviewer, openThread, "/sluice plan", "running again")
			t.requireEqual(t.ListStartedRuns(), []forgetest.StartedRun{{Op: "plan", PullRequest: openThread.Number}})
		}
	})
}

func TestRuleRequiresTwoApproversOtherThanTheAuthor(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		approval := fmt.Sprintf(
			"approval:\n  approvers: [%s, %s, %s]\n  rules: [{roots: prod, count: 2, author: false}]",
			t.Author.Login, t.Reviewer.Login, t.SecondReviewer.Login)
		t.initRepository(approval+planAndApplyOps, t.newRoot("prod", "v0"))
		t.runAsUser(t.Author, exitOK, "baseline", "apply")
		pull := t.openAndPlanPullRequest("change", t.newRoot("prod", "v1"))
		t.ApprovePullRequest(t.Reviewer, pull.Number)
		t.MergePullRequest(pull.Number, forgetest.MergeCommit)
		approveCommand := t.requireGated("1 of the 2").Reply

		t.AddComment(t.Reviewer, forgetest.GetThread(pull), approveCommand)
		t.requireContains(t.runAsUser(t.Author, exitFailed, "approve", "apply").stderr, "author may not")
		t.requireGated("1 of the 2")
		t.requireApplyDispatched(0)

		output := t.runAsUser(t.SecondReviewer, exitOK, "approve", "apply")
		t.requireContains(output.stdout, "with a comment", "is starting")
		t.requireApplyDispatched(1)
		t.runApply(exitOK)
		t.requireState("prod", "v1")
	})
}

func TestConsumedAndExpiredApprovals(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		// The apply fails before it changes anything, so the next plan has the same digest.
		t.mergeReviewed("change", t.newFailingRoot("app"))
		firstDigest := t.runApply(exitFailed).Roots[0].Digest
		if digest := t.runApply(exitWaiting).Roots[0].Digest; digest != firstDigest {
			t.Fatalf("the digest changed from %s to %s, so the test is invalid", firstDigest, digest)
		}
		t.runAsUser(t.Reviewer, exitOK, "approve", "apply")
		t.runApply(exitFailed)
		t.runApply(exitWaiting)
		t.requireGated("older than the request")

		t.pushToMain(mergeFiles(t.newRoot("app", "v2"), t.newConfigWithApplySetting("gate_timeout: 1h")))
		job := t.NewDispatchJob("apply")
		approveCommand := t.runOp(job, "apply", exitWaiting).Gate.Reply
		t.runInJob(job, exitOK, "notice", "apply")
		t.AddComment(t.Reviewer, forge.Thread{Number: t.getOnlyIssue().Number}, approveCommand)
		// The request expires in an hour, but the Op's current gate_timeout also limits an approval.
		t.pushToMain(t.newConfigWithApplySetting("gate_timeout: 2s"))
		time.Sleep(2 * time.Second)
		t.requireGated("has expired")
	})
}

func TestRelaxingTheGateRequiresApproval(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		t.runApply(exitWaiting)
		relaxedConfig := t.newConfigWithApplySetting("gate: never")
		t.pushToMain(mergeFiles(relaxedConfig, t.newRoot("app", "v1")))
		t.requireGated("")
		t.pushToMain(files{"README.md": "Unrelated."})
		t.requireContains(fmt.Sprint(t.requireGated("").Roots), "from always to never")
		t.requireState("app", "")

		// A review approves the settings as it approves a plan.
		relaxedConfig["sluice.yml"] += "# Reviewed.\n"
		t.mergeReviewed("reviewed", mergeFiles(t.newRoot("app", "v2"), relaxedConfig))
		t.runApply(exitOK)
		t.pushToMain(t.newRoot("app", "v3"))
		t.runApply(exitOK)
		t.requireState("app", "v3")

		t.appendLedgerLine("<<<<<<< HEAD")
		t.pushToMain(t.newRoot("app", "v4"))
		output := t.runInJob(t.NewDispatchJob("apply"), exitFailed, "run", "apply")
		t.requireContains(output.stderr, "the ledger cannot be read")
		t.requireState("app", "v3")
	})
}

func TestPolicyOverrideRequiresEvidence(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		policy := fmt.Sprintf("policy: {dirs: policy, overriders: %s}", t.SecondReviewer.Login)
		t.initRepository(policy+planAndApplyOps, t.newRoot("app", "v0"), denyPublicPolicy)
		pull := t.openAndPlanPullRequest("change", t.newRoot("app", "public"))
		thread := forgetest.GetThread(pull)
		t.requireContains(t.getPlanComment(pull), "no public values")
		t.ApprovePullRequest(t.Reviewer, pull.Number)
		job := t.squashAndCreateJob(pull)
		overrideCommand := t.runOp(job, "apply", exitFailed).Gate.Reply
		t.runInJob(job, exitOK, "notice", "apply")
		t.requireContains(t.getApplyNotice(thread), overrideCommand, "main.deny")

		t.AddComment(t.Reviewer, thread, overrideCommand)
		t.AddComment(t.SecondReviewer, thread, strings.TrimSuffix(overrideCommand, " REASON"))
		t.requireContains(fmt.Sprint(t.runApply(exitFailed).Notes), "not among", "needs a reason")
		t.requireState("app", "")

		t.runAsUser(t.SecondReviewer, exitOK, "override", "apply", "app", "--reason", "public on purpose")
		t.runApply(exitOK)
		t.requireState("app", "public")
	})
}

func TestAuthorsAreFoundAcrossUnrelatedCommits(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		approval := fmt.Sprintf("approval:\n  approvers: [%s, %s]\n  rules: [{author: false}]",
			t.Author.Login, t.Reviewer.Login)
		t.initRepository(approval+planAndApplyOps, t.newRoot("prod", "v0"))
		t.runAsUser(t.Author, exitOK, "baseline", "apply")
		t.runApply(exitOK)
		for range 100 {
			t.checkout.RunGit("commit", "-q", "--allow-empty", "-m", "Something else")
		}
		t.pushToMain(files{"sluice.yml": t.readFile(t.checkout.Dir+"/sluice.yml") + "# Only a comment.\n"})
		t.mergeReviewed("change", t.newRoot("prod", "v1"))
		t.runApply(exitOK)
		t.requireState("prod", "v1")
	})
}

func TestCopyOfRevokedRequestRestoresNoApproval(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		thread, approveCommand := t.mergeUnreviewed("change", t.newRoot("app", "v1"))
		requestID := t.getLastRequestID()
		t.AddComment(t.Reviewer, thread, approveCommand)
		t.runAsUser(t.Reviewer, exitOK, "revoke", "apply")
		for line := range strings.Lines(t.readLedger()) {
			if strings.Contains(line, `"id":"`+requestID) {
				t.appendLedgerLine(strings.TrimSpace(strings.Replace(line, requestID, "copy", 1)))
			}
		}
		t.requireGated("older than the request")
	})
}

func TestNoticeDoesNotReportFailedApplyAsApplied(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		emptyRoot := files{"app/main.tf": t.formatLocalBackend("app")}
		t.initRepository(planAndApplyOps, emptyRoot)
		thread, approveCommand := t.mergeUnreviewed("change", t.newFailingRoot("app"))
		t.AddComment(t.Reviewer, thread, approveCommand)
		t.runApply(exitFailed)
		job := t.NewPushJob(t.pushToMain(emptyRoot))
		t.runOp(job, "apply", exitOK)
		t.runInJob(job, exitOK, "notice", "apply")
		t.requireContains(t.getApplyNotice(thread), "Superseded")
	})
}
