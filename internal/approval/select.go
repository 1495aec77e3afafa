package approval

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Selector picks one of an Op's open requests. Gate and Digest may be empty if only one request is open.
type Selector struct {
	Op, Gate string
	// Digest may be a prefix.
	Digest string
}

// openRequest is an open request, with the gate rules of the commit that the request was made for. Those rules apply
// regardless of which commit is checked out.
type openRequest struct {
	project *checkout.Project
	op      spec.Op
	record  *ledger.Record
	rules   gate.Rules
}

// selectRequest returns the one open request that both selector and isCandidate accept. It returns a usage error if no
// request, or more than one, matches.
func selectRequest(
	ctx context.Context, project *checkout.Project, selector Selector, isCandidate func(*ledger.Record) bool,
) (*openRequest, error) {
	op, err := project.GetGatedOp(selector.Op)
	if err != nil {
		return nil, err
	}
	l, err := project.Ledger.Load(ctx)
	if err != nil {
		return nil, err
	}
	var matches []*ledger.Record
	var candidateNames []string
	for _, request := range l.ListOpenRequests(time.Now()) {
		if request.Op != selector.Op || !isCandidate(request) {
			continue
		}
		candidateNames = append(candidateNames, request.Gate+" "+request.Digest)
		if selector.Gate == "" || request.Gate == selector.Gate {
			matches = append(matches, request)
		}
	}
	if selector.Digest != "" {
		matches = FilterByDigestPrefix(matches, selector.Digest)
	}
	switch {
	case len(candidateNames) == 0:
		return nil, usage.Errorf(`the Op %s has no matching open approval request: `+
			`it may have expired or been applied; see "sluice status"`, selector.Op)
	case len(matches) == 0:
		return nil, usage.Errorf("no open request matches; give at least %d digits of the digest of one of these: %s",
			MinDigestPrefixLength, textutil.JoinNames(candidateNames))
	case len(matches) > 1:
		return nil, usage.Errorf("several requests are open; choose one with --digest: %s",
			textutil.JoinNames(candidateNames))
	}
	return loadOpenRequest(ctx, project, op, l, matches[0])
}

// loadOpenRequest returns the [openRequest] for the pending record, after loading the gate rules from the record's
// commit.
func loadOpenRequest(
	ctx context.Context, project *checkout.Project, op spec.Op, l *ledger.Ledger, record *ledger.Record,
) (*openRequest, error) {
	tree, config, err := project.OpenCommit(ctx, record.Commit)
	if err != nil {
		return nil, fmt.Errorf("reading the request's commit %s: %w", git.AbbreviateCommit(record.Commit), err)
	}
	rules, err := project.LoadRules(tree, config, l)
	return &openRequest{project: project, op: op, record: record, rules: rules}, err
}

func (r *openRequest) describeRecord(record *ledger.Record) *result.Request {
	return DescribeRequest(r.project.Ledger.GetCached(), record, r.project.ForgeKind)
}
