package forge_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
)

func (f fixture) testComments() {
	ctx := f.Context()
	pull := f.ProposeChange(f.checkout, "discussed", map[string]string{"discussed.tf": ""})
	pullThread, issueThread := forgetest.GetThread(pull), f.createIssueThread("Discussion")
	// On GitLab this adds a system note, which ListComments must omit.
	f.RequestChanges(f.Reviewer, pull.Number)
	f.testAddAndEditComments(pullThread)
	f.testAddAndEditComments(issueThread)
	f.expectEqual("quick actions", f.ListQuickActions(), []string{})

	f.requireValue(f.client.AddComment(ctx, pullThread, strings.Repeat("x", f.Kind.GetBodyLimit())))
	f.expectErrorIs("edit of a missing comment", f.client.EditComment(ctx, pullThread, 9999, "New"), forge.ErrNotFound)

	// Forgejo's API does not show an edit within the second of creation.
	if f.Kind != forge.Forgejo {
		comment := f.AddComment(f.Reviewer, pullThread, "Looks odd")
		time.Sleep(2 * time.Millisecond)
		f.requireNoError(f.client.EditComment(ctx, pullThread, comment.ID, "/sluice approve 1234"))
		f.expectEqual("Edited after an edit within the second", f.ListComments(pullThread)[3].Edited, true)
	}
	f.closePullRequest(pull)
}

func (f fixture) testAddAndEditComments(thread forge.Thread) {
	const body = "<!-- marker -->\nPlan für \"café\" & <b>\n\n```\n/close\n```"
	ctx := f.Context()
	botComment := f.requireValue(f.client.AddComment(ctx, thread, body))
	readerComment := f.AddComment(f.Reader, thread, "/sluice approve 1234")
	f.expectEqual("new comment",
		[]any{botComment.Author, botComment.Body, botComment.Edited},
		[]any{f.Bot.User, body, false})
	f.expectRecent("CreatedAt of a new comment", botComment.CreatedAt)
	f.expectEqual("the URL ends with the ID", strings.HasSuffix(botComment.URL, fmt.Sprint(botComment.ID)), true)
	comments := f.requireValue(f.client.ListComments(ctx, thread))
	f.expectEqual("comments", comments, []forge.Comment{botComment, readerComment})

	readerComment.Body, readerComment.Edited = "/sluice approve 5678", true
	f.EditComment(f.Author, thread, readerComment.ID, readerComment.Body)
	botComment.Body, botComment.Edited = "Replanned", true
	f.requireNoError(f.client.EditComment(ctx, thread, botComment.ID, botComment.Body))
	comments = f.requireValue(f.client.ListComments(ctx, thread))
	f.expectEqual("comments after edits", comments, []forge.Comment{botComment, readerComment})

	err := f.NewClient(f.Reader).EditComment(ctx, thread, botComment.ID, "New")
	f.expectErrorIs("Reader's edit of Bot's comment", err, forge.ErrForbidden)
}

func (f fixture) testIssues() {
	ctx := f.Context()
	// The lists of issues must omit this open pull request.
	f.closePullRequest(f.ProposeChange(f.checkout, "not-an-issue", map[string]string{"a.tf": ""}))
	pull := f.createPullRequest("not-an-issue", forge.ThreadContent{Title: "Not an issue"})
	initialCount := len(f.requireValue(f.client.ListOpenIssues(ctx)))
	content := forge.ThreadContent{Title: "Drift", Body: "<!-- marker -->"}
	f.requireValue(f.NewClient(f.Reader).CreateIssue(ctx, content))

	content.Labels = []string{"drift", "needs review"}
	content.Assignees = []string{"nobody", f.Reviewer.Login}
	first := f.requireValue(f.client.CreateIssue(ctx, content))
	second := f.requireValue(f.client.CreateIssue(ctx, content))
	f.expectEqual("new issue", first, forge.Issue{
		Number: first.Number, Author: f.Bot.User, Title: "Drift", Body: content.Body, Open: true, URL: first.URL,
	})
	f.expectEqual("own issues", f.requireValue(f.client.ListOwnIssues(ctx)), []forge.Issue{first, second})
	f.expectEqual("open issue count, with Reader's", len(f.requireValue(f.client.ListOpenIssues(ctx))), initialCount+3)

	f.requireNoError(f.client.EditIssue(ctx, first.Number, forge.ThreadContent{Title: "Clean", Body: "Gone"}, false))
	second.Title, second.Body = "More drift", "Two roots"
	editedContent := forge.ThreadContent{Title: second.Title, Body: second.Body}
	f.requireNoError(f.client.EditIssue(ctx, second.Number, editedContent, true))
	f.expectEqual("own issues after edits", f.requireValue(f.client.ListOwnIssues(ctx)), []forge.Issue{second})
	labels, assignees := f.GetLabelsAndAssignees(forge.Thread{Number: second.Number})
	f.expectEqual("labels", labels, content.Labels)
	f.expectEqual("assignees", assignees, []string{f.Reviewer.Login})
	f.requireNoError(f.client.EditIssue(ctx, second.Number, content, false))
	f.closePullRequest(pull)
}

func (f fixture) testPagination() {
	itemCount := 105
	if f.Kind == forge.Forgejo {
		itemCount = 55 // Forgejo's page size is 50, and the others' is 100.
	}
	thread, commit := f.createIssueThread("Long"), f.pushEmptyCommit()
	var expected, bodies, descriptions []string
	for i := range itemCount {
		text := fmt.Sprint("number ", i)
		expected = append(expected, text)
		f.requireValue(f.client.AddComment(f.Context(), thread, text))
		f.setStatus(commit, forge.Status{Context: "long", State: forge.Success, Description: text})
	}
	for _, comment := range f.requireValue(f.client.ListComments(f.Context(), thread)) {
		bodies = append(bodies, comment.Body)
		f.expectEqual("Edited", comment.Edited, false)
	}
	for _, status := range f.requireValue(f.client.ListStatuses(f.Context(), commit, "long")) {
		descriptions = append(descriptions, status.Description)
	}
	f.expectEqual("comment bodies", bodies, expected)
	f.expectEqual("status descriptions", descriptions, expected)
}
