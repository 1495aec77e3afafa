package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// AbbreviateCommit shortens a commit id for display.
func AbbreviateCommit(commit string) string { return commit[:min(len(commit), 7)] }

// ResolveRevision returns the commit that revision names.
func (r *Repo) ResolveRevision(ctx context.Context, revision string) (string, error) {
	commit, err := r.runText(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if hasExitCode(err, 1) {
		return "", fmt.Errorf("%q names no commit in %s; correct the revision, or fetch it", revision, r.Dir)
	}
	return commit, err
}

// ResolveOrFetch returns the commit that revision names, and fetches it if the checkout lacks it. A full commit id is
// fetched directly. Any other revision is first looked up as a branch at origin. If origin has no such branch,
// ResolveOrFetch deepens the history of HEAD until revision resolves.
func (r *Repo) ResolveOrFetch(ctx context.Context, revision string) (string, error) {
	commit, resolveErr := r.ResolveRevision(ctx, revision)
	if resolveErr == nil || r.GetOriginURL(ctx) == "" {
		return commit, resolveErr
	}
	if isCommitID(revision) {
		return revision, r.FetchCommit(ctx, revision)
	}
	commit, err := r.FetchBranch(ctx, strings.TrimPrefix(revision, "origin/"))
	if commit != "" || err != nil {
		return commit, err
	}
	err = r.deepenUntil(ctx, []string{"HEAD"}, func() (bool, error) {
		commit, resolveErr = r.ResolveRevision(ctx, revision)
		return resolveErr == nil, nil
	})
	return commit, cmp.Or(err, resolveErr)
}

// FilterAncestors returns, as a set, each item of candidates that equals commit or is an ancestor of commit. It deepens
// a shallow clone until it has found every candidate or the history is complete.
func (r *Repo) FilterAncestors(ctx context.Context, commit string, candidates ...string) (map[string]bool, error) {
	ancestors, remaining := map[string]bool{}, map[string]bool{}
	for _, candidate := range candidates {
		if candidate == commit {
			ancestors[candidate] = true
		} else {
			remaining[candidate] = true
		}
	}
	if len(remaining) == 0 {
		return ancestors, nil
	}
	err := r.deepenUntil(ctx, []string{commit}, func() (bool, error) {
		history, err := r.runText(ctx, "rev-list", commit)
		for ancestor := range strings.FieldsSeq(history) {
			if remaining[ancestor] {
				ancestors[ancestor] = true
				delete(remaining, ancestor)
			}
		}
		return len(remaining) == 0, err
	})
	return ancestors, err
}

// ListCommitsBetween returns the set of commits that descend from base, up to and including tip. It fetches nothing, so
// the caller must first use [Repo.FilterAncestors] to fetch the history back to base.
func (r *Repo) ListCommitsBetween(ctx context.Context, base, tip string) (map[string]bool, error) {
	output, err := r.runText(ctx, "rev-list", "--ancestry-path", base+".."+tip)
	commits := map[string]bool{}
	for commit := range strings.FieldsSeq(output) {
		commits[commit] = true
	}
	return commits, err
}

// FindMergeBase returns the newest common ancestor of the commits first and second. It deepens a shallow clone as
// needed.
func (r *Repo) FindMergeBase(ctx context.Context, first, second string) (string, error) {
	var base string
	err := r.deepenUntil(ctx, []string{first, second}, func() (isFound bool, err error) {
		base, err = r.runText(ctx, "merge-base", first, second)
		if hasExitCode(err, 1) {
			return false, nil
		}
		return true, err
	})
	if err == nil && base == "" {
		return "", fmt.Errorf("commits %.12s and %.12s have no common ancestor", first, second)
	}
	return base, err
}

// Change is a commit and the paths that it changed.
type Change struct {
	Commit string
	Paths  []string
}

// ListChanges returns up to limit commits of the first-parent history of tip, newest first. A merge is one change.
func (r *Repo) ListChanges(ctx context.Context, tip string, limit int) ([]Change, error) {
	// Print a slash before each commit id to distinguish it from the paths, which never start with one.
	output, err := r.readLog(ctx, tip, nil, limit, "--format=%x00/%H", "--name-only", "-z")
	var changes []Change
	for record := range splitRecords(output) {
		if commit, isCommit := strings.CutPrefix(record, "/"); isCommit {
			changes = append(changes, Change{Commit: commit})
		} else if last := len(changes) - 1; last >= 0 {
			changes[last].Paths = append(changes[last].Paths, strings.TrimPrefix(record, "\n"))
		}
	}
	return changes, err
}

// ListRemovedLines returns the lines that recent commits deleted from the files in dir. It examines the newest commits
// in the history of tip that change dir, and at most limit of them.
func (r *Repo) ListRemovedLines(ctx context.Context, tip, dir string, limit int) ([]string, error) {
	output, err := r.readLog(ctx, tip, []string{dir}, limit,
		"--format=", "--patch", "--unified=0", "--text", "--output-indicator-old=<")
	var removed []string
	for line := range strings.Lines(output) {
		if text, isRemoved := strings.CutPrefix(line, "<"); isRemoved {
			removed = append(removed, text)
		}
	}
	return removed, err
}

// readLog returns the output of git log, run with options, for the newest first-parent commits of tip that change
// paths, up to limit commits. If paths is empty, every commit counts. It deepens a shallow clone as needed.
func (r *Repo) readLog(ctx context.Context, tip string, paths []string, limit int, options ...string) (string, error) {
	selection := slices.Concat([]string{"--first-parent", tip, "--"}, paths)
	// Deepen the clone to limit+1 commits, because the oldest commit of a shallow clone wrongly appears to add every
	// file.
	requiredCount := strconv.Itoa(limit + 1)
	countArgs := slices.Concat([]string{"rev-list", "--count", "--max-count=" + requiredCount}, selection)
	err := r.deepenUntil(ctx, []string{tip}, func() (bool, error) {
		count, err := r.runText(ctx, countArgs...)
		return count == requiredCount, err
	})
	if err != nil {
		return "", err
	}
	logArgs := []string{
		"log", "-m", "--root", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature",
		"--max-count=" + strconv.Itoa(limit),
	}
	return r.runText(ctx, slices.Concat(logArgs, options, selection)...)
}
