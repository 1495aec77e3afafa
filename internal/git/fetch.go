package git

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// NewScratchRepo creates an empty bare repository in dir, and sets its origin to address. The caller uses it to fetch
// and read commits of the repository at address.
func NewScratchRepo(ctx context.Context, dir, address string) (*Repo, error) {
	// Make an HTTP address end in .git, because GitLab redirects a request whose URL does not end in .git, and
	// redirects are disabled below.
	if strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") {
		address = strings.TrimSuffix(strings.TrimRight(address, "/"), ".git") + ".git"
	}
	repo := &Repo{Dir: dir, env: []string{"GIT_DIR=" + dir, disablePrompts}}
	for _, args := range [][]string{
		{"init", "--quiet", "--bare", "--template="},
		{"config", "--", "remote.origin.url", address},
		// Disable redirects, because after a redirect git sends its extra headers, and so the token, to the new host.
		{"config", "http.followRedirects", "false"},
	} {
		if _, err := repo.runText(ctx, args...); err != nil {
			return nil, err
		}
	}
	return repo, nil
}

// FetchCommit fetches commit from origin, unless the checkout already has it.
func (r *Repo) FetchCommit(ctx context.Context, commit string) error {
	if _, err := r.ResolveRevision(ctx, commit); err == nil {
		return nil
	}
	return r.fetchRefspecs(ctx, r.getDepthOption(ctx), commit)
}

// FetchHead fetches the tip of origin's default branch without its history, and returns that commit.
func (r *Repo) FetchHead(ctx context.Context) (string, error) {
	commit, err := r.ResolveRemoteRef(ctx, "origin", "HEAD")
	if err != nil {
		return "", fmt.Errorf("finding the default branch: %w", err)
	}
	return commit, r.fetchRefspecs(ctx, "--depth=1", commit)
}

// FetchBranch fetches the tip of branch from origin, and returns that commit. It returns "" and no error if origin
// responded and has no such branch.
func (r *Repo) FetchBranch(ctx context.Context, branch string) (string, error) {
	return r.fetchBranchWith(ctx, branch, r.FetchCommit)
}

// FetchHistory fetches branch from origin with its whole history, and returns the commit at its tip. It returns "" and
// no error if origin has no such branch. In a shallow clone, it does not deepen other branches.
func (r *Repo) FetchHistory(ctx context.Context, branch string) (string, error) {
	if !r.isShallow(ctx) {
		return r.FetchBranch(ctx, branch)
	}
	return r.fetchBranchWith(ctx, branch, func(ctx context.Context, tip string) error {
		// Use a huge depth that is still below git's maximum, because git treats the maximum like --unshallow, which
		// deepens every branch.
		return r.fetchRefspecs(ctx, "--depth=1000000000", tip)
	})
}

// fetchBranchWith queries origin for the tip of branch, calls fetchTip to download that commit, and returns the commit.
// It returns "" and no error if origin has no such branch.
func (r *Repo) fetchBranchWith(
	ctx context.Context, branch string, fetchTip func(ctx context.Context, tip string) error,
) (string, error) {
	commitByRef, err := r.listRemoteRefs(ctx, "origin", branchPrefix+branch)
	tip := commitByRef[branchPrefix+branch]
	if err != nil || tip == "" {
		return "", err
	}
	if err := fetchTip(ctx, tip); err != nil {
		return "", err
	}
	// Update the remote-tracking ref, so that the next fetch downloads less. Ignore a failure, such as a concurrent
	// update, because nothing else depends on the ref.
	_, _ = r.runText(ctx, "update-ref", originBranchPrefix+branch, tip)
	return tip, nil
}

func (r *Repo) isShallow(ctx context.Context) bool {
	output, _ := r.runText(ctx, "rev-parse", "--is-shallow-repository")
	return output == "true"
}

// getDepthOption returns the fetch option that keeps a shallow clone shallow and a full clone full. A full clone needs
// no option, so it gets --no-prune as a placeholder.
func (r *Repo) getDepthOption(ctx context.Context) string {
	if r.isShallow(ctx) {
		return "--depth=1"
	}
	return "--no-prune"
}

// deepenUntil deepens a shallow clone: it repeatedly fetches older ancestors of the given commits, until isDone returns
// true or an error, or the history is complete.
func (r *Repo) deepenUntil(ctx context.Context, commits []string, isDone func() (bool, error)) error {
	const initialDepth, depthFactor = 32, 8
	var previousBoundary string
	for depth := initialDepth; ; depth *= depthFactor {
		if done, err := isDone(); done || err != nil || !r.isShallow(ctx) {
			return err
		}
		// Find the boundary commits of the shallow clone, which appear to have no parents, and fetch from them. They
		// always exist at origin, whereas an item of commits may exist only locally.
		boundary, err := r.runText(ctx, append([]string{"rev-list", "--max-parents=0"}, commits...)...)
		if err != nil || boundary == previousBoundary {
			return err
		}
		if err := r.fetchRefspecs(ctx, "--depth="+strconv.Itoa(depth), strings.Fields(boundary)...); err != nil {
			return fmt.Errorf("deepening the shallow clone: %w", err)
		}
		previousBoundary = boundary
	}
}

// fetchMutex serializes fetches, because each one locks git's list of shallow commits.
var fetchMutex sync.Mutex

// fetchRefspecs fetches refspecs from origin. depthOption is a --depth option, or the result of [Repo.getDepthOption].
func (r *Repo) fetchRefspecs(ctx context.Context, depthOption string, refspecs ...string) error {
	fetchMutex.Lock()
	defer fetchMutex.Unlock()
	args := []string{
		"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no",
		depthOption, "--", "origin",
	}
	_, err := r.runText(ctx, append(args, refspecs...)...)
	return err
}
