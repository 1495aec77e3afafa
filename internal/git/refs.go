package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// AnyTag makes [Completer.FetchRefs] fetch every tag. It is for a ref that is computed at run time.
const AnyTag = "*"

var abbreviatedCommit = textutil.LazyPattern(`^[0-9a-f]{7,64}$`)

// MayLackRefs reports whether the checkout may lack tags, branches or commits that a full clone has.
func (c *Completer) MayLackRefs(ctx context.Context) bool {
	return c.downloader.originURL != "" && (c.repo.Disposable || c.repo.isShallow(ctx))
}

// FetchRefs fetches refs from origin, so that a program that clones this checkout by its path can use them. Each ref is
// a tag, a branch, a commit id or [AnyTag]. FetchRefs skips a ref that origin does not have, because the ref may belong
// to another local repository.
func (c *Completer) FetchRefs(ctx context.Context, refs []string) error {
	for _, ref := range refs {
		if _, isExamined := c.fetchedRefs[ref]; !isExamined {
			c.fetchedRefs[ref] = c.repo.fetchRef(ctx, ref)
		}
		if err := c.fetchedRefs[ref]; err != nil {
			return fmt.Errorf(`fetching ref %q for a module source: %w; run "git fetch --unshallow --tags"`, ref, err)
		}
	}
	return nil
}

// fetchRef fetches ref, which is a tag, a branch, a commit id or [AnyTag], from origin into a local tag or branch. It
// does nothing if origin does not have ref. It does not update a tag or branch that already exists locally, unless r is
// disposable. It never updates the current branch.
func (r *Repo) fetchRef(ctx context.Context, ref string) error {
	depthOption := r.getDepthOption(ctx)
	if ref == AnyTag {
		return r.fetchRefspecs(ctx, depthOption, "refs/tags/*:refs/tags/*")
	}
	currentBranch, _ := r.runText(ctx, "symbolic-ref", "--quiet", "HEAD") // Empty for a detached HEAD.
	names := []string{tagPrefix + strings.TrimPrefix(ref, tagPrefix), branchPrefix + ref}
	for _, name := range names {
		// Keep an existing local ref. In a disposable checkout, fetch it again unless it is the current branch, because
		// a checkout that CI reuses between jobs may have an outdated commit for the ref.
		if _, err := r.ResolveRevision(ctx, name); err == nil && (!r.Disposable || name == currentBranch) {
			return nil
		}
	}
	commitByRef, err := r.listRemoteRefs(ctx, "origin", names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if commitByRef[name] != "" {
			return r.fetchRefspecs(ctx, depthOption, "+"+name+":"+name)
		}
	}
	if !abbreviatedCommit().MatchString(ref) {
		return nil
	}
	commit, err := r.ResolveOrFetch(ctx, ref)
	if err != nil {
		return ctx.Err()
	}
	// Tag the commit, because a clone of a shallow repository receives only the commits that a branch or a tag reaches.
	_, err = r.runText(ctx, "update-ref", "refs/tags/sluice-source/"+commit, commit)
	return err
}
