package approval

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Authorship selects who counts as the author of a run's changes.
type Authorship int

// The kinds of authorship.
const (
	// ByCommits means the authors of the pull requests that changed the root since its last apply.
	ByCommits Authorship = iota
	// ByRequester means the person who started the run. It is used for operations that no commit causes, such as a
	// destroy.
	ByRequester
	// ByCommitsAndRequester means both the pull requests' authors and the requester. It is used for a saved plan, which
	// applies commits with options that the requester chose.
	ByCommitsAndRequester
)

// Source finds the approvals and the authors for one run. It implements [executor.ApprovalSource].
type Source struct {
	Project *checkout.Project
	Op      spec.Op
	// Commit is the run's commit, and Snapshot has its roots.
	Commit     string
	Snapshot   checkout.Snapshot
	Requester  string
	Authorship Authorship
	// AcceptsReviews means that the run makes the same plans as a pull request does, so a review can approve them.
	AcceptsReviews bool

	history commitHistory
}

// newCollector returns a collector for the approvals of op. The collector checks comments and reviews only if modes
// include [spec.Verified] and a forge client is available.
func newCollector(project *checkout.Project, op spec.Op, l *ledger.Ledger, modes []spec.Mode) *Collector {
	collector := &Collector{
		Ledger: l, Repository: project.GetIdentity(), Lifetime: op.GateTimeout, IsTokenShared: project.Event.InCI(),
	}
	if !slices.Contains(modes, spec.Verified) {
		return collector
	}
	if client, err := project.GetForge(); err != nil {
		collector.Notes = append(collector.Notes, fmt.Sprintf("Only a signed approval counts here, since %v.", err))
	} else {
		collector.Forge = client
	}
	return collector
}

// CollectEvidence returns the approvals of the open requests for the plans of input, and the reviews that cover them.
func (s *Source) CollectEvidence(
	ctx context.Context, l *ledger.Ledger, rules gate.Rules, input gate.Input,
) (executor.Evidence, error) {
	collector := newCollector(s.Project, s.Op, l, rules.ListModes())
	var requests []*ledger.Record
	var subjects []ledger.Subject
	var digests []string
	for _, plan := range input.Plans {
		if len(plan.Requirements) == 0 {
			continue
		}
		subjects, digests = append(subjects, plan.Subject), append(digests, plan.Digest)
		requested, isOpen := l.FindOpenRequest(input.Op, input.Gate, plan.Subject, time.Now())
		if isOpen && !slices.Contains(requests, requested.Request) {
			requests = append(requests, requested.Request)
			collector.CollectForRequest(ctx, requested.Request)
		}
	}
	if s.AcceptsReviews && collector.Forge != nil && input.Gate != spec.PolicyGate && len(subjects) > 0 {
		if err := s.collectMergedReviews(ctx, collector, subjects, digests); err != nil {
			collector.Notes = append(collector.Notes, fmt.Sprintf("Reviews could not be checked: %v.", err))
		}
	}
	approvals, err := listValidApprovals(ctx, s.Project, collector, requests...)
	return executor.Evidence{
		Approvals: approvals, Notes: collector.Notes, ListMissingRecords: collector.ListMissingRecords,
	}, err
}

// listValidApprovals returns the approvals in collector that have not expired and were not withdrawn by removing a
// ledger line. The search for removed lines starts shortly before the oldest of requests.
func listValidApprovals(
	ctx context.Context, project *checkout.Project, collector *Collector, requests ...*ledger.Record,
) ([]gate.Approval, error) {
	if len(collector.Collected) == 0 {
		return nil, nil
	}
	removed, err := project.Ledger.ListRemovedEvidence(ctx, requests...)
	return collector.ListApprovals(removed), err
}

// collectMergedReviews adds to collector the reviews of the recently merged pull requests that changed subjects.
// digests are the digests of the plans that need an approval. It ignores pull requests that were merged longer ago than
// the Op's gate timeout.
func (s *Source) collectMergedReviews(
	ctx context.Context, collector *Collector, subjects []ledger.Subject, digests []string,
) error {
	var planOps []string
	for _, op := range s.Project.Spec.ListOps() {
		if op.Kind == spec.Plan && op.Finding == spec.FindingComment {
			planOps = append(planOps, op.Name)
		}
	}
	if len(planOps) == 0 {
		return nil
	}
	commits, _, err := s.listUnappliedCommits(ctx, collector.Ledger, subjects, recentCommitCount)
	if err != nil {
		return err
	}
	isCollected := map[int]bool{}
	for _, commit := range commits {
		pull, err := s.findPullRequest(ctx, commit)
		switch {
		case err != nil:
			return err
		case pull.Number == 0 || isCollected[pull.Number]:
		case time.Since(pull.MergedAt) > s.Op.GateTimeout:
			return nil // Stop, because the remaining commits are even older.
		default:
			isCollected[pull.Number] = true
			collector.CollectReviews(ctx, pull, s.Op, planOps, digests)
		}
	}
	return nil
}

// FormatApproveCommand returns the command line that approves or overrides request.
func (*Source) FormatApproveCommand(request *ledger.Record) string {
	return formatApproveCommand(request)
}
