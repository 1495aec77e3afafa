// Package forge defines the data model that the GitHub, GitLab and Forgejo clients share.
//
// It contains only value types. The clients in the subpackages have the same methods with the same behaviour, and
// each caller declares an interface with the methods that it needs.
package forge

import (
	"errors"
	"time"
)

// Kind identifies a forge product. Gitea has the kind [Forgejo].
type Kind string

// The supported forges.
const (
	GitHub  Kind = "github"
	GitLab  Kind = "gitlab"
	Forgejo Kind = "forgejo"
)

// Values lists the valid kinds.
func (Kind) Values() []string { return []string{string(GitHub), string(GitLab), string(Forgejo)} }

// GetBodyLimit returns the maximum size, in bytes, of a comment or issue body that Sluice writes.
func (k Kind) GetBodyLimit() int {
	if k == GitHub {
		return 65_536
	}
	return 1_000_000
}

// Errors that every client wraps, for use with [errors.Is].
var (
	ErrNotFound  = errors.New("not found")
	ErrForbidden = errors.New("the token lacks permission")
)

// Config selects a client's repository and credentials.
type Config struct {
	// APIURL is the API's base URL, such as https://api.github.com or https://host/api/v4.
	APIURL string
	// Repository is owner/name or, on GitLab, the project's full path.
	Repository string
	Token      string
}

// User is an account on the forge. Renaming the account changes Login, but not ID.
type User struct {
	ID    int64
	Login string
	Bot   bool
}

// Thread identifies an issue or a pull request. On GitLab, an issue and a merge request can have the same Number.
type Thread struct {
	Number      int  `json:"number"`
	PullRequest bool `json:"pull_request,omitempty"`
}

// Comment is a comment on a [Thread].
type Comment struct {
	ID        int64
	Author    User
	Body      string
	CreatedAt time.Time
	// Edited is true if Body was changed after CreatedAt. Another user may then have written Body, because any user
	// with write access can edit a comment, and an edit does not change Author. On Forgejo, an edit within the second
	// of CreatedAt is not detected.
	Edited bool
	URL    string
}

// PullRequest is a pull request or a GitLab merge request.
type PullRequest struct {
	Number int
	Title  string
	Author User
	// Head is the tip of the source branch. After the merge, it is the tip at the time of the merge.
	Head       string
	HeadBranch string
	BaseBranch string
	Fork       bool
	Open       bool
	// MergedAt is zero until the pull request is merged.
	MergedAt time.Time
	URL      string
}

// PullRequestDetails is a [PullRequest] with its description and merge commit.
type PullRequestDetails struct {
	PullRequest
	Body string
	// MergeCommit is the tip of the base branch directly after the merge. It is empty until the merge.
	MergeCommit string
}

// Issue is an issue. Unlike the forges' APIs, the clients never return a pull request as an issue.
type Issue struct {
	Number int
	Author User
	Title  string
	Body   string
	Open   bool
	URL    string
}

// ThreadContent is the content to write to an issue or a pull request.
//
// Labels and Assignees are set only at creation, so that an edit never reverts a user's changes to them. A label that
// does not exist is created, and an assignee that the forge rejects is skipped.
type ThreadContent struct {
	Title     string
	Body      string
	Labels    []string
	Assignees []string
}

// Review is a user's current approval of a pull request, or request for changes to it.
type Review struct {
	// ID is unique in the repository, and changes when Reviewer submits another review.
	ID       string
	Reviewer User
	// Approved is false for a request for changes.
	Approved bool
	// Commit is the reviewed head commit. Commit and SubmittedAt are zero if they cannot be determined from the forge's
	// data.
	Commit      string
	SubmittedAt time.Time
	// Official is true if Forgejo reports that Reviewer had permission to approve.
	Official bool
	URL      string
}

// State is the state of a commit status.
type State string

// The states that all forges support.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// DescriptionLimit is the number of characters to which the clients truncate the Description of a [Status].
const DescriptionLimit = 140

// Status is a commit status. The forge sets CreatedAt, and no user can change it.
type Status struct {
	Context     string
	State       State
	Description string
	URL         string
	CreatedAt   time.Time
}

// Branch holds the forge's settings for a branch.
type Branch struct {
	Protected bool
}
