package publish

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/ops/result"
)

const (
	// noticeCommitCount is the number of recent commits whose notices one job updates, in addition to the notices that
	// still wait. Updating several compensates for a notice job that the forge dropped.
	noticeCommitCount    = 5
	maxRequestsPerNotice = 10
	// directPushNumber is used in place of a pull request number for a direct push, whose notice is an issue.
	directPushNumber = 0
)

// UpdateNotices brings the approval notices of the Op opName up to date with the ledger: one comment on each merged
// pull request that reached the gate, and one issue for direct pushes.
func UpdateNotices(ctx context.Context, project *checkout.Project, opName string) error {
	if _, err := project.GetGatedOp(opName); err != nil {
		return err
	}
	l, err := project.Ledger.Load(ctx)
	if err != nil {
		return err
	}
	requests := listRecentRequests(l, opName)
	if len(requests) == 0 {
		project.Logf("the Op %s has requested no approval, so there is no notice to update", opName)
		return nil
	}
	client, err := project.GetForge()
	if err != nil {
		return err
	}
	var numbers []int
	requestsByNumber, numberByCommit := map[int][]*result.Request{}, map[string]int{}
	for _, request := range requests {
		if _, isKnown := numberByCommit[request.Commit]; !isKnown {
			pull, err := client.FindMergedPullRequest(ctx, request.Commit)
			if err != nil && !errors.Is(err, forge.ErrNotFound) {
				return err
			}
			numberByCommit[request.Commit] = pull.Number
		}
		number := numberByCommit[request.Commit]
		if requestsByNumber[number] == nil {
			numbers = append(numbers, number)
		}
		described := approval.DescribeRequest(l, request, project.ForgeKind)
		requestsByNumber[number] = append(requestsByNumber[number], described)
	}
	var errs []error
	for _, number := range numbers {
		errs = append(errs, postNotice(ctx, project, client, number, requestsByNumber[number]))
	}
	return errors.Join(errs...)
}

// listRecentRequests returns the approval requests of the Op opName, newest first. It includes every request of the
// last noticeCommitCount commits that made one, and the older requests that are neither applied nor expired.
func listRecentRequests(l *ledger.Ledger, opName string) []*ledger.Record {
	unapplied := rootstatus.ListUnappliedRequests(l, opName)
	var recent []*ledger.Record
	var commits []string
	for _, request := range slices.Backward(rootstatus.ListRequests(l, opName)) {
		if len(commits) < noticeCommitCount && !slices.Contains(commits, request.Commit) {
			commits = append(commits, request.Commit)
		}
		canStillApply := slices.Contains(unapplied, request) && time.Now().Before(request.Expires)
		if canStillApply || slices.Contains(commits, request.Commit) {
			recent = append(recent, request)
		}
	}
	return recent
}

// postNotice updates the notice on the pull request with the given number. If number is directPushNumber, it updates
// the notice issue instead. The notice shows each item of requests that is waiting. If none is waiting, it shows the
// state of the newest request, requests[0]. A missing notice is created only if a request is waiting.
func postNotice(
	ctx context.Context, project *checkout.Project, client checkout.Forge, number int, requests []*result.Request,
) error {
	shown := slices.DeleteFunc(slices.Clone(requests), func(request *result.Request) bool {
		return request.State != result.RequestWaiting
	})
	isWaiting := len(shown) > 0
	if !isWaiting {
		shown = requests[:1]
	}
	newest := shown[0]
	marker := post.NewNoticeMarker(newest.Op)
	body := renderNotices(marker, shown[:min(len(shown), maxRequestsPerNotice)], project.ForgeKind.GetBodyLimit())
	if number == directPushNumber {
		existing, err := marker.FindIssue(ctx, client)
		if err != nil || existing == nil && !isWaiting {
			return err
		}
		project.Logf("the notice issue shows the request as %s", newest.State)
		content := forge.ThreadContent{Title: report.FormatNoticeTitle(*newest), Body: body}
		isOpen := newest.State != result.RequestApplied && newest.State != result.RequestSuperseded
		return post.UpsertIssue(ctx, client, existing, content, isOpen)
	}
	thread := forge.Thread{Number: number, PullRequest: true}
	existing, err := marker.FindComment(ctx, client, thread)
	if err != nil || existing == nil && !isWaiting {
		return err
	}
	project.Logf("the notice on pull request %d shows the request as %s", number, newest.State)
	return post.UpsertComment(ctx, client, thread, existing, body)
}

// renderNotices returns the body of a notice: marker, followed by each of requests. Each request gets an equal share of
// bodyLimit bytes.
func renderNotices(marker post.Marker, requests []*result.Request, bodyLimit int) string {
	body := marker.FormatHeader()
	share := (bodyLimit-len(body))/len(requests) - len("\n")
	for _, request := range requests {
		body += report.RenderNotice(*request, share) + "\n"
	}
	return body
}
