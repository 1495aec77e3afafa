package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// PushFailure is the cause of a failed push.
type PushFailure uint8

// The causes of a failed push.
const (
	PushUnclassified PushFailure = iota
	// PushNetwork means that origin was unreachable, or had a server error.
	PushNetwork
	// PushPermission means that origin did not accept the credentials for writing.
	PushPermission
	// PushRule means that a branch rule or a hook at origin declined the commit.
	PushRule
	// PushOutdated means that another writer moved the branch first.
	PushOutdated
	// PushNameConflict means that another branch's name is a path prefix of this one's, or the reverse.
	PushNameConflict
)

// PushError is a failed push, whose message includes origin's reason.
type PushError struct {
	Failure PushFailure
	// ConflictingBranch is set for [PushNameConflict].
	ConflictingBranch string
	Err               error
}

func (e *PushError) Error() string { return e.Err.Error() }
func (e *PushError) Unwrap() error { return e.Err }

// pushMessages maps patterns in the output of git push to the cause of the failure. The first match is used, so the
// order matters: a rejection is often followed by "the remote end hung up", which resembles a network failure.
var pushMessages = []struct {
	failure PushFailure
	pattern func() *regexp.Regexp
}{
	{PushOutdated, textutil.LazyPattern(`stale info|fetch first|cannot lock ref|incorrect old|failed to update ref`)},
	{PushRule, textutil.LazyPattern(`(?i)protected branch|rule violations|GH0(06|13)`)},
	{PushPermission, textutil.LazyPattern(`(?i)error: 40[134]|HTTP 40[134]|authentication failed|access denied|` +
		`permission denied|permission to \S+ denied|insufficient permission|could not read (username|password)|` +
		`not allowed to (push|upload) code|write access|read.only|repository.*not found|unauthorized`)},
	{PushRule, textutil.LazyPattern(`\[remote rejected\]`)},
	{PushNetwork, textutil.LazyPattern(`(?i)could not resolve|(failed to|couldn't|could not|unable to) connect|` +
		`connection (refused|reset|closed)|timed out|unreachable|no route|(error:|HTTP) (5\d\d|408|429)|empty reply|` +
		`\b(ssl|tls|gnutls)|hung up|unexpected disconnect|early eof|(recv|send) failure`)},
}

// quotedText matches URLs and ref names, which may contain words of pushMessages by coincidence.
var quotedText = textutil.LazyPattern(`'\S+'|(?m)^To \S+$`)

// classifyPushFailure returns the cause of a failed push, given the error output of git push.
func classifyPushFailure(output string) PushFailure {
	output = quotedText().ReplaceAllString(output, "")
	for _, message := range pushMessages {
		if message.pattern().MatchString(output) {
			return message.failure
		}
	}
	return PushUnclassified
}

// Push updates branch at origin to commit, if the branch is still at expectedTip. An empty expectedTip means that the
// branch must not exist. The error is a [*PushError].
func (r *Repo) Push(ctx context.Context, branch, expectedTip, commit string) error {
	pushErr := r.runPush(ctx, "--quiet", branch, expectedTip, commit)
	if pushErr == nil {
		return nil
	}
	// If the push was to create the branch, check origin's refs for a name conflict. The push's output is not reliable
	// for this, because each forge has a different message, and some give no reason.
	if expectedTip == "" && pushErr.Failure != PushNetwork && pushErr.Failure != PushPermission {
		return cmp.Or(r.findNameConflict(ctx, branch), pushErr)
	}
	return pushErr
}

// DryRunPush checks whether [Repo.Push] would succeed, without updating branch. It detects rejected credentials and a
// name conflict, but not a branch rule. The error is a [*PushError].
func (r *Repo) DryRunPush(ctx context.Context, branch, expectedTip, commit string) error {
	pushErr := cmp.Or(r.findNameConflict(ctx, branch), r.runPush(ctx, "--dry-run", branch, expectedTip, commit))
	if pushErr != nil {
		return pushErr
	}
	return nil
}

// runPush runs git push to update branch at origin from expectedTip to commit. option is one more flag for git push,
// such as --dry-run. It returns the classified failure, or nil on success.
func (r *Repo) runPush(ctx context.Context, option, branch, expectedTip, commit string) *PushError {
	ref := branchPrefix + branch
	// Set LC_ALL=C, because classifyPushFailure matches git's English messages.
	_, err := r.withEnv("LC_ALL=C").runText(ctx, "push", option, "--no-verify", "--no-follow-tags",
		"--recurse-submodules=no", "--force-with-lease="+ref+":"+expectedTip, "origin", commit+":"+ref)
	if gitErr, ok := errors.AsType[*Error](err); ok {
		return &PushError{Failure: classifyPushFailure(gitErr.Stderr), Err: err}
	}
	return nil
}

// findNameConflict returns a [PushNameConflict] error if origin has a branch that prevents creating branch, as "a"
// prevents "a/b". It returns nil if origin has no such branch or is unreachable.
func (r *Repo) findNameConflict(ctx context.Context, branch string) *PushError {
	patterns := []string{branchPrefix + branch + "/*"}
	for parent := path.Dir(branch); parent != "."; parent = path.Dir(parent) {
		patterns = append(patterns, branchPrefix+parent)
	}
	commitByRef, _ := r.listRemoteRefs(ctx, "origin", patterns...)
	for _, ref := range slices.Sorted(maps.Keys(commitByRef)) {
		other := strings.TrimPrefix(ref, branchPrefix)
		if strings.HasPrefix(branch, other+"/") || strings.HasPrefix(other, branch+"/") {
			err := fmt.Errorf("origin has a branch named %q, and git cannot store both that one and %q", other, branch)
			return &PushError{Failure: PushNameConflict, ConflictingBranch: other, Err: err}
		}
	}
	return nil
}
