package forgetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // git http-backend is a CGI program.
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// serveGit implements git's smart HTTP protocol. Every account can fetch, and every account except Reader can push.
func (f *fakeForge) serveGit(writer http.ResponseWriter, request *http.Request) {
	_, token, _ := request.BasicAuth()
	account, hasAccount := f.findAccountByToken(token)
	isJobToken := f.kind == forge.GitLab && token == gitLabJobToken
	if !hasAccount && !isJobToken {
		writer.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(writer, "Authentication failed", http.StatusUnauthorized)
		return
	}
	isPush := strings.HasSuffix(request.URL.RequestURI(), "git-receive-pack")
	if isPush && (isJobToken || account == f.Reader) {
		http.Error(writer, "You are not allowed to push", http.StatusForbidden)
		return
	}
	// CGI requires a Content-Length, but git sends a large push with chunked encoding.
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	request.TransferEncoding = nil
	if isPush && request.Method == http.MethodPost {
		f.mu.Lock()
		defer f.mu.Unlock()
		defer f.syncPullRequests()
	} else {
		f.mu.RLock()
		defer f.mu.RUnlock()
	}
	env := append([]string{"GIT_PROJECT_ROOT=" + f.repo.rootDir, "GIT_HTTP_EXPORT_ALL=1"}, f.repo.env...)
	gitBackend := &cgi.Handler{Path: f.repo.gitPath, Args: []string{"http-backend"}, Env: env}
	gitBackend.ServeHTTP(writer, request)
}

// syncPullRequests updates each open pull request and its refs from the current branches. It closes a pull request
// whose head branch was deleted.
func (f *fakeForge) syncPullRequests() {
	for _, pull := range f.listOpenPullRequests() {
		head, base := f.repo.resolveBranch(pull.headBranch), f.repo.resolveBranch(pull.baseBranch)
		if head == "" {
			pull.isOpen = false
			continue
		}
		hasNewHead := len(pull.versions) == 0 || pull.getHead() != head
		if hasNewHead {
			version := headVersion{id: f.allocateID(), commit: head, createdAt: f.getTimestamp()}
			pull.versions = append(pull.versions, version)
			pull.branchCommits = f.repo.listCommits(base, head)
			f.repo.tryGit("update-ref", getPullRequestRef(f.kind, pull.number, "head"), head)
		}
		if f.kind == forge.GitHub && (hasNewHead || pull.testMergeBase != base) {
			pull.testMergeBase = base
			// A pull request with conflicts has no test merge.
			pull.mergeCommit, _ = f.repo.createMergeCommit(base, head)
			f.repo.tryGit("update-ref", getPullRequestRef(f.kind, pull.number, "merge"), pull.mergeCommit)
		}
	}
}

func (f *fakeForge) mergePullRequest(number int, style MergeStyle) (baseTip string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pull := f.requireThread(forge.Thread{Number: number, PullRequest: true})
	oldTip := f.repo.resolveBranch(pull.baseBranch)
	newTip, err := f.createMergedTip(pull, oldTip, style)
	requireNoError(f.t, err)
	_, err = f.repo.runGit(f.repo.gitDir, "update-ref", "refs/heads/"+pull.baseBranch, newTip, oldTip)
	requireNoError(f.t, err)
	pull.isOpen = false
	pull.mergedAt = f.getTimestamp()
	pull.mergedCommits = f.repo.listCommits(oldTip, newTip)
	f.syncPullRequests()
	return newTip
}

// createMergedTip returns the commit that results from merging pull into the commit base, and sets pull's mergeCommit
// and squashCommit as the forge would.
func (f *fakeForge) createMergedTip(pull *fakeThread, base string, style MergeStyle) (tip string, err error) {
	isGitLab := f.kind == forge.GitLab
	switch {
	case style == Rebase && isGitLab:
		// GitLab rebases the source branch and fast-forwards to it, so there is no merge commit.
		tip, err = f.repo.runInWorkTree(pull.getHead(), []string{"rebase", base})
		if err == nil {
			f.repo.tryGit("update-ref", "refs/heads/"+pull.headBranch, tip)
			f.syncPullRequests()
		}
		return tip, err
	case style == Rebase:
		tip, err = f.repo.runInWorkTree(pull.getHead(), []string{"rebase", "--force-rebase", base})
	case style == Squash:
		tip, err = f.repo.createSquashCommit(base, pull.getHead(), pull.title)
		if err == nil && isGitLab {
			pull.squashCommit = tip
			tip, err = f.repo.createMergeCommit(base, pull.squashCommit)
		}
	default:
		tip, err = f.repo.createMergeCommit(base, pull.getHead())
	}
	pull.mergeCommit = tip
	return tip, err
}
