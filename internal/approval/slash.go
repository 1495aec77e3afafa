package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// HandleComment runs the /sluice command in the comment that started the job, and returns the reply that it posted.
// reply is "" if the comment needs none, for example because it was deleted, has no command, or was written by a bot.
// HandleComment runs no engine and no code from a pull request.
func HandleComment(ctx context.Context, project *checkout.Project) (reply string, err error) {
	event := project.Event
	if event.Trigger != forge.OnComment {
		return "", usage.Errorf("no comment event was found: this command runs only in a job that a comment started; " +
			"from a terminal, use \"sluice approve\"")
	}
	client, err := project.GetForge()
	if err != nil {
		return "", err
	}
	// Fetch the comment from the forge instead of using the copy in the event, because only the forge shows whether the
	// comment was edited afterwards.
	comments, err := client.ListComments(ctx, event.Thread)
	index := slices.IndexFunc(comments, func(comment forge.Comment) bool { return comment.ID == event.CommentID })
	if err != nil || index < 0 {
		return "", err
	}
	comment := comments[index]
	command, isCommand := ParseCommand(comment.Body)
	switch {
	case !isCommand || comment.Author.Bot:
		return "", nil
	case command.Verb == VerbPlan:
		reply, err = handlePlanCommand(ctx, project, client, comment.Author)
	case command.Verb == VerbApprove, command.Verb == VerbOverride:
		reply, err = handleApproveCommand(ctx, project, comment, command)
	default:
		reply = "The commands are: /sluice approve DIGEST, /sluice override DIGEST REASON and /sluice plan."
	}
	if err != nil || reply == "" {
		return "", err
	}
	_, err = client.AddComment(ctx, event.Thread, report.RenderReply(reply))
	return reply, err
}

// handleApproveCommand records comment, which holds an approve or override command, as an approval of the newest open
// request that matches the command's digest. reply reports the outcome, including a rejection. It is "" if the comment
// is already recorded.
func handleApproveCommand(
	ctx context.Context, project *checkout.Project, comment forge.Comment, command Command,
) (reply string, err error) {
	l, err := project.Ledger.Load(ctx)
	evidenceID := FormatCommentEvidenceID(comment.ID)
	// Do nothing if the comment is already recorded. In that case "sluice approve" posted it, and that command also
	// resumes the Op.
	if err != nil || l.FindApproval(evidenceID) != nil {
		return "", err
	}
	matches := slices.DeleteFunc(FilterByDigestPrefix(l.ListOpenRequests(time.Now()), command.Digest),
		func(request *ledger.Record) bool { return GetVerb(request) != command.Verb })
	if len(matches) == 0 {
		return fmt.Sprintf("No open request has that digest. It may have expired or been replaced. "+
			"Copy the command, with at least %d digits, from the current notice.", MinDigestPrefixLength), nil
	}
	newest := matches[len(matches)-1]
	op, err := project.GetGatedOp(newest.Op)
	if err != nil {
		return "", err
	}
	request, err := loadOpenRequest(ctx, project, op, l, newest)
	if err != nil {
		return "", err
	}
	collector := newCollector(project, op, l, []spec.Mode{spec.Verified})
	collector.CollectForRequest(ctx, newest, project.Event.Thread)
	outcome, err := request.recordApproval(ctx, collector, evidenceID)
	if reasons, isRejected := errors.AsType[rejectionError](err); isRejected {
		return strings.Join(reasons, "\n"), nil
	}
	if err != nil {
		return "", err
	}
	reply = "The approval by " + outcome.By + " is recorded."
	if outcome.IsResumed {
		reply += " The Op " + op.Name + " is starting."
	}
	return strings.Join(append([]string{reply}, outcome.Notes...), "\n"), nil
}

// handlePlanCommand handles "/sluice plan": if commenter is authorized, it reruns each Op that a pull request triggers.
// reply reports the outcome for each Op, or the reason for a refusal. It reruns the pull request's own workflow runs,
// so their restrictions on forks and roles still apply.
func handlePlanCommand(
	ctx context.Context, project *checkout.Project, client checkout.Forge, commenter forge.User,
) (reply string, err error) {
	thread := project.Event.Thread
	if !thread.PullRequest {
		return "Only a pull request can be planned. Write /sluice plan on a pull request, not on an issue.", nil
	}
	pull, err := client.GetPullRequest(ctx, thread.Number)
	if err != nil {
		return "", err
	}
	access, err := (&Collector{Forge: client}).GetAccess(ctx, commenter)
	isBranchAuthor := commenter.ID == pull.Author.ID && !pull.Fork
	isTrusted := isBranchAuthor || slices.Contains(project.Spec.Approval.Approvers, commenter.Login)
	switch {
	case err != nil:
		return "", err
	case !pull.Open:
		return "Only an open pull request can be planned. This one is closed or merged.", nil
	case access == gate.Reader, access == gate.UnknownAccess && !isTrusted:
		return "Only someone who can write to the repository can start a plan.", nil
	}
	var lines []string
	for _, op := range project.Spec.ListOps() {
		if op.Trigger.PullRequest == nil {
			continue
		}
		switch err := client.RerunPlan(ctx, op.Name, pull); {
		case errors.Is(err, errors.ErrUnsupported):
			lines = append(lines,
				"This forge cannot re-run "+op.Name+" from a comment. Re-run it from the pull request's checks.")
		case errors.Is(err, forge.ErrNotFound):
			lines = append(lines, op.Name+" has no run for the head commit to repeat. Push a commit to start one.")
		case err != nil:
			return "", err
		default:
			lines = append(lines, op.Name+" is running again.")
		}
	}
	return strings.Join(lines, "\n"), nil
}
