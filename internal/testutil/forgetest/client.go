package forgetest

import (
	"context"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/forgejo"
	"github.com/sluice-ci/sluice/forge/github"
	"github.com/sluice-ci/sluice/forge/gitlab"
)

// Client has the methods that the three forge clients share.
type Client interface {
	GetCurrentUser(context.Context) (forge.User, error)
	CanWrite(context.Context, forge.User) (bool, error)

	ListComments(context.Context, forge.Thread) ([]forge.Comment, error)
	AddComment(ctx context.Context, thread forge.Thread, body string) (forge.Comment, error)
	EditComment(ctx context.Context, thread forge.Thread, id int64, body string) error

	GetPullRequest(ctx context.Context, number int) (forge.PullRequest, error)
	FindMergedPullRequest(ctx context.Context, commit string) (forge.PullRequest, error)
	FindBranchPullRequest(ctx context.Context, head, base string) (forge.PullRequestDetails, error)
	ListOpenPullRequests(context.Context) ([]forge.PullRequest, error)
	ListOpenPullRequestFiles(ctx context.Context, limit int) (map[int][]string, error)
	CreatePullRequest(ctx context.Context, head, base string, content forge.ThreadContent) (forge.PullRequest, error)
	EditPullRequest(ctx context.Context, number int, content forge.ThreadContent, open bool) error
	ListReviews(ctx context.Context, number int) ([]forge.Review, error)

	ListOwnIssues(context.Context) ([]forge.Issue, error)
	ListOpenIssues(context.Context) ([]forge.Issue, error)
	CreateIssue(context.Context, forge.ThreadContent) (forge.Issue, error)
	EditIssue(ctx context.Context, number int, content forge.ThreadContent, open bool) error

	SetStatus(ctx context.Context, commit string, status forge.Status) error
	ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error)
	GetLatestChecks(ctx context.Context, commit string) (map[string]forge.Status, error)

	StartOp(ctx context.Context, op, branch string) error
	RerunPlan(ctx context.Context, op string, pull forge.PullRequest) error
	GetBranch(ctx context.Context, name string) (forge.Branch, error)
}

// NewClient returns a client for this forge that authenticates as account.
func (s *Server) NewClient(account Account) Client {
	config := s.GetConfig(account)
	switch s.Kind {
	case forge.GitHub:
		return s.requireValue(github.New(config))
	case forge.GitLab:
		return s.requireValue(gitlab.New(config))
	default:
		return s.requireValue(forgejo.New(config))
	}
}

// internalTokenSuffix marks the token of a request that this package sends itself.
const internalTokenSuffix = "+internal"

// newInternalClient returns a client that authenticates as account, and whose requests are neither recorded nor subject
// to injected faults.
func (s *Server) newInternalClient(account Account) Client {
	return s.NewClient(Account{Token: account.Token + internalTokenSuffix})
}
