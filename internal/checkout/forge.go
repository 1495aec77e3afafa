package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/forgejo"
	"github.com/sluice-ci/sluice/forge/github"
	"github.com/sluice-ci/sluice/forge/gitlab"
	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Job is the environment that Sluice runs in. Package action implements it for each forge's jobs and for a terminal.
type Job interface {
	// GetForgeConfig returns the address and the token of the forge's API.
	GetForgeConfig(kind forge.Kind, originURL string) (forge.Config, error)
	// CreateCredentials writes the token files for auth to dir, and returns the variables that point to them.
	CreateCredentials(ctx context.Context, auth spec.Auth, dir string) ([]string, error)
	RequestIDToken(ctx context.Context, audience string) (string, error)
	// WriteGroup logs text under a title, collapsed where the forge supports that.
	WriteGroup(title, text string)
	AnnotateError(file string, line int, message string)
}

// Forge is the union of the client methods that Sluice calls. Each consumer declares the subset that it needs.
type Forge interface {
	GetCurrentUser(ctx context.Context) (forge.User, error)
	CanWrite(ctx context.Context, user forge.User) (bool, error)
	GetBranch(ctx context.Context, name string) (forge.Branch, error)

	ListComments(ctx context.Context, thread forge.Thread) ([]forge.Comment, error)
	AddComment(ctx context.Context, thread forge.Thread, body string) (forge.Comment, error)
	EditComment(ctx context.Context, thread forge.Thread, id int64, body string) error

	ListOpenIssues(ctx context.Context) ([]forge.Issue, error)
	ListOwnIssues(ctx context.Context) ([]forge.Issue, error)
	CreateIssue(ctx context.Context, content forge.ThreadContent) (forge.Issue, error)
	EditIssue(ctx context.Context, number int, content forge.ThreadContent, open bool) error

	GetPullRequest(ctx context.Context, number int) (forge.PullRequest, error)
	FindMergedPullRequest(ctx context.Context, commit string) (forge.PullRequest, error)
	FindBranchPullRequest(ctx context.Context, head, base string) (forge.PullRequestDetails, error)
	ListOpenPullRequests(ctx context.Context) ([]forge.PullRequest, error)
	ListOpenPullRequestFiles(ctx context.Context, limit int) (map[int][]string, error)
	ListReviews(ctx context.Context, number int) ([]forge.Review, error)
	CreatePullRequest(ctx context.Context, head, base string, content forge.ThreadContent) (forge.PullRequest, error)
	EditPullRequest(ctx context.Context, number int, content forge.ThreadContent, open bool) error

	SetStatus(ctx context.Context, commit string, status forge.Status) error
	ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error)
	GetLatestChecks(ctx context.Context, commit string) (map[string]forge.Status, error)

	StartOp(ctx context.Context, op, branch string) error
	RerunPlan(ctx context.Context, op string, pull forge.PullRequest) error
	IsRunActive(ctx context.Context, run int64) (bool, error)
}

var errNoToken = errors.New("there is no forge token; set SLUICE_TOKEN")

// Connect sets the project's job and event, and configures its forge client. jobForge is the forge that runs the job,
// or "" outside CI. Many commands need no forge, so the error for a missing token or an unknown forge is deferred until
// [Project.GetForge] is called.
func (p *Project) Connect(job Job, jobForge forge.Kind, event forge.Event) {
	p.Job, p.Event = job, event
	p.Repo.Disposable = event.InCI()
	config, err := p.loadForgeConfig(jobForge)
	// In CI, give git the forge token, because the job's checkout stores no credentials. On a workstation, git uses the
	// user's own credentials.
	if err == nil && event.InCI() {
		p.Repo.Authenticate(p.Origin, config.Token)
	}
	p.getForge = sync.OnceValues(func() (Forge, error) {
		switch {
		case err != nil:
			return nil, fmt.Errorf("the forge cannot be reached: %w", err)
		case p.ForgeKind == forge.GitHub:
			return github.New(config)
		case p.ForgeKind == forge.GitLab:
			return gitlab.New(config)
		}
		return forgejo.New(config)
	})
}

// loadForgeConfig sets p.ForgeKind, and returns the address and the token of the forge's API. It returns errNoToken if
// there is no token.
func (p *Project) loadForgeConfig(jobForge forge.Kind) (config forge.Config, err error) {
	if p.ForgeKind, err = p.DetectForge(jobForge); err != nil {
		return config, err
	}
	config, err = p.Job.GetForgeConfig(p.ForgeKind, p.Origin)
	if err == nil && config.Token == "" {
		return config, errNoToken
	}
	return config, err
}

// GetForge returns the forge's client, or the reason why there is none.
func (p *Project) GetForge() (Forge, error) { return p.getForge() }

// DetectForge returns the kind of the project's forge. It uses the first of these that is available: the argument
// preferred, the forge setting in sluice.yml, and the kind that origin's host name suggests.
func (p *Project) DetectForge(preferred forge.Kind) (forge.Kind, error) {
	if kind := cmp.Or(preferred, p.Spec.Forge); kind != "" {
		return kind, nil
	}
	if remote, err := origin.Parse(p.Origin); err == nil {
		if kind, ok := remote.GuessForge(); ok {
			return kind, nil
		}
	}
	problem := p.Spec.NewProblem("forge", "the forge cannot be detected from origin's address; name one of %s",
		strings.Join(forge.GitHub.Values(), ", "))
	return "", spec.Problems{problem}
}

// GetUserName returns the login of the user who started the CI job. If there is none, it returns git's user.name, which
// is not verified.
func (p *Project) GetUserName(ctx context.Context) string {
	if p.Event.Actor != "" {
		return p.Event.Actor
	}
	return p.Repo.GetUserName(ctx)
}

// GetRequester returns the name to record as the requester of a run. Outside CI that is the login of the forge token's
// user, because approval rules compare logins. In CI, or without a valid token, it is [Project.GetUserName].
func (p *Project) GetRequester(ctx context.Context) string {
	if client, err := p.GetForge(); err == nil && !p.Event.InCI() {
		if user, err := client.GetCurrentUser(ctx); err == nil {
			return user.Login
		}
	}
	return p.GetUserName(ctx)
}
