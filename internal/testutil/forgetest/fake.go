package forgetest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
)

// fakeForge holds the state and logic that [fakeGitHub] and [fakeGitLab] share. Each adds its routes and JSON formats.
type fakeForge struct {
	*http.ServeMux
	Accounts
	t    testing.TB
	kind forge.Kind
	// webURL is the URL of the repository's web page.
	webURL string
	repo   *bareRepository

	mu      sync.RWMutex
	lastID  int64
	threads []*fakeThread
	// statuses and checkRuns are indexed by commit, and ordered oldest first.
	statuses, checkRuns map[string][]*fakeStatus
	protectedBranches   map[string]bool
	startedRuns         []StartedRun
	quickActions        []string
}

// startFakeForge starts a fake forge that has only the git routes. The caller adds the API routes below apiPath. bot is
// the user of Accounts.Bot.
func startFakeForge(t testing.TB, kind forge.Kind, apiPath string, bot forge.User) (*fakeForge, *Server) {
	t.Helper()
	newAccount := func(id int64, login string) Account {
		return Account{ID: id, Login: login, Token: "token-of-" + login}
	}
	fake := &fakeForge{
		ServeMux:       http.NewServeMux(),
		Bot:            Account{User: bot, Token: "token-of-bot"},
		Author:         newAccount(11, "author"),
		Reviewer:       newAccount(12, "reviewer"),
		SecondReviewer: newAccount(13, "second-reviewer"),
		Reader:         newAccount(14, "reader"),
		t:              t,
		kind:           kind,
		repo:           newBareRepository(t),
		// Real IDs no longer fit in an int32.
		lastID:            3_000_000_000,
		statuses:          map[string][]*fakeStatus{},
		checkRuns:         map[string][]*fakeStatus{},
		protectedBranches: map[string]bool{},
	}
	fake.HandleFunc("/"+Repository+".git/", fake.serveGit)
	// The checkout action omits ".git" from the URL, which the real forges accept.
	fake.HandleFunc("/"+Repository+"/", func(writer http.ResponseWriter, request *http.Request) {
		request.URL.Path = strings.Replace(request.URL.Path, Repository, Repository+".git", 1)
		fake.serveGit(writer, request)
	})
	server := startServer(t, kind, apiPath, fake.Accounts, fake)
	fake.webURL = server.URL + "/" + Repository
	return fake, server
}

func (f *fakeForge) allocateID() int64 {
	f.lastID++
	return f.lastID
}

// getTimestamp returns the current time with the precision of the forge's API.
func (f *fakeForge) getTimestamp() time.Time {
	return time.Now().UTC().Truncate(getClockResolution(f.kind))
}

func (f *fakeForge) findAccount(matches func(Account) bool) (Account, bool) {
	return findFirst([]Account{f.Bot, f.Author, f.Reviewer, f.SecondReviewer, f.Reader}, matches)
}

func (f *fakeForge) findAccountByID(id int64) (Account, bool) {
	return f.findAccount(func(account Account) bool { return account.ID == id })
}

func (f *fakeForge) findAccountByLogin(login string) (Account, bool) {
	return f.findAccount(func(account Account) bool { return strings.EqualFold(account.Login, login) })
}

func (f *fakeForge) findAccountByToken(token string) (Account, bool) {
	return f.findAccount(func(account Account) bool { return account.Token == token })
}

// addThread creates and returns a pull request with the branches in pull, or an issue if pull is nil.
func (f *fakeForge) addThread(author Account, title, body string, pull *fakePullRequest) *fakeThread {
	thread := &fakeThread{author: author, title: title, body: body, isOpen: true, fakePullRequest: pull}
	// GitLab has separate number sequences for issues and merge requests.
	predecessors := filterItems(f.threads, func(other *fakeThread) bool {
		return f.kind != forge.GitLab || other.isPullRequest() == thread.isPullRequest()
	})
	thread.number = len(predecessors) + 1
	f.threads = append(f.threads, thread)
	if thread.isPullRequest() {
		f.syncPullRequests()
	}
	return thread
}

// canOpenPullRequest reports whether the branches head and base exist and have no open pull request between them.
func (f *fakeForge) canOpenPullRequest(head, base string) bool {
	hasOpenPullRequest := len(f.filterPullRequests("open", head, base)) > 0
	return !hasOpenPullRequest && f.repo.resolveBranch(head) != "" && f.repo.resolveBranch(base) != ""
}

func (f *fakeForge) findThread(id forge.Thread) (*fakeThread, bool) {
	return findFirst(f.threads, func(thread *fakeThread) bool {
		return thread.number == id.Number && thread.isPullRequest() == id.PullRequest
	})
}

// listPullRequests returns all pull requests, newest first.
func (f *fakeForge) listPullRequests() []*fakeThread {
	return reverseItems(filterItems(f.threads, (*fakeThread).isPullRequest))
}

// listOpenPullRequests returns the open pull requests, newest first.
func (f *fakeForge) listOpenPullRequests() []*fakeThread { return f.filterPullRequests("open", "", "") }

// filterPullRequests returns the pull requests from the branch head to the branch base, newest first. An empty branch
// name matches every branch. Unless state is "all", only open pull requests match.
func (f *fakeForge) filterPullRequests(state, head, base string) []*fakeThread {
	return filterItems(f.listPullRequests(), func(pull *fakeThread) bool {
		hasHead := cmp.Or(head, pull.headBranch) == pull.headBranch
		hasBase := cmp.Or(base, pull.baseBranch) == pull.baseBranch
		return (state == "all" || pull.isOpen) && hasHead && hasBase
	})
}

func (f *fakeForge) addComment(thread *fakeThread, author Account, body string) *fakeComment {
	comment := &fakeComment{id: f.allocateID(), author: author, body: body, createdAt: f.getTimestamp()}
	thread.comments = append(thread.comments, comment)
	return comment
}

func (f *fakeForge) addCheckRun(commit, name string, state forge.State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	run := &fakeStatus{id: f.allocateID(), name: name, state: string(state), createdAt: f.getTimestamp()}
	f.checkRuns[commit] = append(f.checkRuns[commit], run)
}

// requireThread returns the thread id, or fails the test. The caller must hold f.mu.
func (f *fakeForge) requireThread(id forge.Thread) *fakeThread {
	f.t.Helper()
	thread, found := f.findThread(id)
	if !found {
		f.t.Fatalf("the forge has no thread %+v", id)
	}
	return thread
}

func (f *fakeForge) submitReview(reviewer Account, number int, isApproval bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pull := f.requireThread(forge.Thread{Number: number, PullRequest: true})
	if f.kind == forge.GitHub && reviewer == pull.author {
		f.t.Fatalf("GitHub does not allow %s to review their own pull request %d", reviewer.Login, number)
	}
	pull.reviews = append(pull.reviews, &fakeReview{
		id:          f.allocateID(),
		author:      reviewer,
		isApproval:  isApproval,
		commit:      pull.getHead(),
		submittedAt: f.getTimestamp(),
	})
	if f.kind == forge.GitLab {
		f.addComment(pull, reviewer, "reviewed this merge request").isSystemNote = true
		// This gives a push that follows immediately a later timestamp than the review.
		time.Sleep(getClockResolution(f.kind))
	}
}

func (f *fakeForge) dismissReview(reviewer Account, number int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pull := f.requireThread(forge.Thread{Number: number, PullRequest: true})
	if review := pull.findLastReview(reviewer); review != nil {
		review.isDismissed = true
	}
}

func (f *fakeForge) getLabelsAndAssignees(id forge.Thread) (labels, assignees []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	thread := f.requireThread(id)
	return thread.labels, thread.assignees
}

func (f *fakeForge) protectBranch(branch string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.protectedBranches[branch] = true
}

func (f *fakeForge) listStartedRuns() []StartedRun {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.startedRuns)
}
