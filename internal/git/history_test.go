package git_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestHistoryQueriesDeepenAShallowClone(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{"log/a": "one\n"})
	first := checkout.RunGit("rev-parse", "HEAD")
	checkout.WriteFiles(map[string]string{"log/a": "one\ntwo\n"})
	second := checkout.Commit("Append")
	checkout.WriteFiles(map[string]string{"log/a": "two\n", "other": ""})
	third := checkout.Commit("Remove a line")
	checkout.Push()
	cloneShallow := func() *git.Repo { return &git.Repo{Dir: checkout.Clone("--depth=1").Dir} }

	ancestors, err := cloneShallow().FilterAncestors(t.Context(), third, first, strings.Repeat("a", 40))
	if err != nil || len(ancestors) != 1 || !ancestors[first] {
		t.Errorf("FilterAncestors = %v, %v; expected only %s", ancestors, err, first)
	}
	changes, err := cloneShallow().ListChanges(t.Context(), third, 2)
	expected := []git.Change{
		{Commit: third, Paths: []string{"log/a", "other"}}, {Commit: second, Paths: []string{"log/a"}},
	}
	if diff := cmp.Diff(expected, changes); err != nil || diff != "" {
		t.Errorf("ListChanges: %v (-expected +actual):\n%s", err, diff)
	}
	removed, err := cloneShallow().ListRemovedLines(t.Context(), third, "log", 5)
	if err != nil || !slices.Equal(removed, []string{"one\n"}) {
		t.Errorf("ListRemovedLines = %q, %v; expected the first line", removed, err)
	}
}

func TestListRevisions(t *testing.T) {
	contents := []string{"one\n", "one\ntwo\n", "two\n"}
	checkout := testenv.NewCheckout(t, map[string]string{"log": contents[0], "other": ""})
	for _, content := range contents[1:] {
		checkout.WriteFiles(map[string]string{"log": content})
		checkout.Commit("Edit")
	}
	isLog := func(path string) bool { return path == "log" }
	revisions, err := (&git.Repo{Dir: checkout.Dir}).ListRevisions(t.Context(), "HEAD", isLog)
	if err != nil {
		t.Fatal(err)
	}
	type edit struct {
		Old, New           string
		CommonPrefixLength int
	}
	var actual []edit
	for _, revision := range revisions {
		for _, change := range revision.Edits {
			oldContent, newContent := string(change.Old.Content), string(change.New.Content)
			actual = append(actual, edit{oldContent, newContent, change.CommonPrefixLength})
		}
	}
	expected := []edit{{"", contents[0], 0}, {contents[0], contents[1], 4}, {contents[1], contents[2], 0}}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func TestPushComparesAndSwaps(t *testing.T) {
	repo := &git.Repo{Dir: testenv.NewCheckout(t, nil).Dir}
	commit, err := repo.CreateCommit(t.Context(), "", "Start", map[string][]byte{"file": nil})
	if err != nil {
		t.Fatal(err)
	}
	if err := repo.Push(t.Context(), "team/log", "", commit); err != nil {
		t.Fatal(err)
	}
	if tip, err := repo.FetchBranch(t.Context(), "team/log"); err != nil || tip != commit {
		t.Errorf("FetchBranch = %q, %v; expected %s", tip, err, commit)
	}
	for branch, expected := range map[string]git.PushFailure{
		"main": git.PushOutdated, "team": git.PushNameConflict, "team/log/old": git.PushNameConflict,
	} {
		err := repo.Push(t.Context(), branch, "", commit)
		if pushErr, ok := errors.AsType[*git.PushError](err); !ok || pushErr.Failure != expected {
			t.Errorf("creating %s: the error is %#v, expected failure %d", branch, err, expected)
		}
	}
}
