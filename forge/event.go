package forge

// Trigger is the kind of event that started a CI job.
type Trigger string

// The triggers that Sluice distinguishes. The zero value means a run outside CI.
const (
	OnPullRequest Trigger = "pull_request"
	OnMergeQueue  Trigger = "merge_queue"
	OnPush        Trigger = "push"
	OnSchedule    Trigger = "schedule"
	OnComment     Trigger = "comment"
	// OnDemand is a manual start, a start through the API, or any other CI event.
	OnDemand Trigger = "demand"
)

// Event describes the CI job that Sluice runs in.
type Event struct {
	Trigger Trigger
	// Actor is the login of the user who started the run.
	Actor string
	// RunID increases with each run in a repository. A re-run keeps its RunID.
	RunID  int64
	RunURL string

	// Thread is the pull request to plan or, for [OnComment], the thread that has the comment.
	Thread Thread
	// Head is the pull request's head commit. The checked-out commit may be a test merge of it.
	Head string
	// BaseBranch is the target branch of the pull request or merge queue.
	BaseBranch string
	// Fork is true if the pull request's source branch is not in this repository.
	Fork bool
	// CommentID is set only for [OnComment].
	CommentID int64
}

// InCI reports whether Sluice runs in a CI job, whose checkout is deleted when the job ends.
func (e Event) InCI() bool { return e.Trigger != "" }
