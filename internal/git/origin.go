package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const (
	branchPrefix       = "refs/heads/"
	tagPrefix          = "refs/tags/"
	originBranchPrefix = "refs/remotes/origin/"
)

// GetOriginURL returns the URL of origin, which may contain a credential, or "" if the checkout has no origin.
func (r *Repo) GetOriginURL(ctx context.Context) string {
	address, _ := r.newCommand(ctx, "config", "--get", "remote.origin.url").Output()
	return strings.TrimSpace(string(address))
}

// GuessDefaultBranch infers origin's default branch from local refs, without using the network. It tries origin/HEAD,
// then a branch named main or master, then the current branch of a full clone. The fallback is "main".
func (r *Repo) GuessDefaultBranch(ctx context.Context) string {
	if ref, err := r.runText(ctx, "symbolic-ref", originBranchPrefix+"HEAD"); err == nil {
		return strings.TrimPrefix(ref, originBranchPrefix)
	}
	for _, prefix := range []string{originBranchPrefix, branchPrefix} {
		for _, branch := range []string{"main", "master"} {
			if _, err := r.ResolveRevision(ctx, prefix+branch); err == nil {
				return branch
			}
		}
	}
	if branch, err := r.runText(ctx, "symbolic-ref", "--short", "HEAD"); err == nil && !r.isShallow(ctx) {
		return branch
	}
	return "main"
}

// FetchDefaultBranch queries origin for the name of its default branch.
func (r *Repo) FetchDefaultBranch(ctx context.Context) (string, error) {
	output, err := r.runText(ctx, "ls-remote", "--symref", "origin", "HEAD")
	if err != nil {
		return "", err
	}
	rest, found := strings.CutPrefix(output, "ref: "+branchPrefix)
	if !found {
		return "", errors.New("origin has no default branch; push a branch to origin, or set default_branch")
	}
	branch, _, _ := strings.Cut(rest, "\t")
	return branch, nil
}

// ResolveRemoteRef returns the commit that ref names in the repository at address. ref is a branch, a tag or a
// commit id.
func (r *Repo) ResolveRemoteRef(ctx context.Context, address, ref string) (string, error) {
	if isCommitID(ref) {
		return ref, nil
	}
	// Try each name with the suffix ^{} first. Git lists an annotated tag twice, and only the name with that suffix
	// maps to the tagged commit.
	names := []string{ref + "^{}", ref, tagPrefix + ref + "^{}", tagPrefix + ref, branchPrefix + ref}
	commitByRef, err := r.listRemoteRefs(ctx, address, names...)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if commit := commitByRef[name]; commit != "" {
			return commit, nil
		}
	}
	return "", fmt.Errorf("the remote repository has no branch or tag %q; correct the name, or push it", ref)
}

// listRemoteRefs maps the refs at remote that match patterns to their object ids. A pattern matches every ref that ends
// with it: v1.0.0 also matches refs/tags/vpc/v1.0.0. The caller must therefore look up full ref names in the result.
func (r *Repo) listRemoteRefs(ctx context.Context, remote string, patterns ...string) (map[string]string, error) {
	output, err := r.runText(ctx, append([]string{"ls-remote", "--", remote}, patterns...)...)
	idByRef := map[string]string{}
	for line := range strings.Lines(output) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		idByRef[ref] = id
	}
	return idByRef, err
}

// isCommitID reports whether text is an unabbreviated SHA-1 or SHA-256 id.
func isCommitID(text string) bool {
	return len(text) >= 40 && strings.Trim(text, "0123456789abcdef") == ""
}
