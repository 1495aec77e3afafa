package forgetest

import (
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

func TestQuickActionsOutsideFencesAreRecorded(t *testing.T) {
	server := StartGitLab(t)
	const body = "/label ~a\n````diff\n/merge\n```\n/approve\n````\nsee /etc\n/close"
	_, err := server.NewClient(server.Bot).CreateIssue(t.Context(), forge.ThreadContent{Title: "Drift", Body: body})
	requireNoError(t, err)
	if actual, expected := server.ListQuickActions(), []string{"/label ~a", "/close"}; !slices.Equal(actual, expected) {
		t.Errorf("the quick actions are %q, expected %q", actual, expected)
	}
}

func TestBodyAboveTheLimitIsRejected(t *testing.T) {
	for _, server := range []*Server{StartGitHub(t), StartGitLab(t)} {
		content := forge.ThreadContent{Title: "Long", Body: strings.Repeat("x", server.Kind.GetBodyLimit()+1)}
		_, err := server.NewClient(server.Bot).CreateIssue(t.Context(), content)
		if err == nil || !strings.Contains(err.Error(), "too long") {
			t.Errorf(`%s: the error is %v, expected "too long"`, server.Kind, err)
		}
	}
}

func TestGitAccessDependsOnTheToken(t *testing.T) {
	server := StartGitLab(t)
	// Git sends a push of this size with chunked encoding.
	incompressible := make([]byte, 2<<20)
	rand.Read(incompressible)
	checkout := server.CreateCheckout(map[string]string{"large": string(incompressible)})
	canRunGit := func(args ...string) bool {
		cmd := exec.Command(testenv.RequireTool(t, "git"), args...)
		cmd.Dir, cmd.Env = checkout.Dir, testenv.NewEnv(t)
		return cmd.Run() == nil
	}
	type access struct{ canFetch, canPush bool }
	for token, expected := range map[string]access{
		server.Bot.Token:    {canFetch: true, canPush: true},
		server.Reader.Token: {canFetch: true},
		gitLabJobToken:      {canFetch: true},
		"wrong":             {},
	} {
		cloneURL := server.GetCloneURL(Account{Token: token})
		actual := access{
			canFetch: canRunGit("fetch", cloneURL, DefaultBranch),
			canPush:  canRunGit("push", cloneURL, "HEAD:refs/heads/"+token),
		}
		if actual != expected {
			t.Errorf("%s has the access %+v, expected %+v", token, actual, expected)
		}
	}
}
