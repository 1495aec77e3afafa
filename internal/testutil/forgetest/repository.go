package forgetest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// bareRepository is the git repository of a fake forge.
type bareRepository struct {
	gitPath string
	// rootDir is git http-backend's GIT_PROJECT_ROOT. gitDir is below it.
	rootDir, gitDir string
	env             []string
}

func newBareRepository(t testing.TB) *bareRepository {
	t.Helper()
	rootDir := t.TempDir()
	repo := &bareRepository{
		gitPath: testenv.RequireTool(t, "git"),
		rootDir: rootDir,
		gitDir:  filepath.Join(rootDir, filepath.FromSlash(Repository)+".git"),
		env:     append(testenv.NewEnv(t), "GIT_COMMITTER_NAME=forge", "GIT_COMMITTER_EMAIL=forge@example.invalid"),
	}
	_, err := repo.runGit(rootDir, "init", "--bare", "--initial-branch="+DefaultBranch, repo.gitDir)
	requireNoError(t, err)
	for _, setting := range []struct{ key, value string }{
		{"http.receivepack", "true"},
		{"uploadpack.allowAnySHA1InWant", "true"},
		{"uploadpack.allowFilter", "true"},
		{"receive.hideRefs", "refs/pull"},
		{"receive.hideRefs", "refs/merge-requests"},
		{"receive.autogc", "false"},
	} {
		_, err := repo.runGit(repo.gitDir, "config", "--add", setting.key, setting.value)
		requireNoError(t, err)
	}
	return repo
}

// runGit runs git in dir and returns its trimmed standard output.
func (r *bareRepository) runGit(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(r.gitPath, args...)
	cmd.Dir = dir
	cmd.Env = r.env
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s%s", strings.Join(args, " "), err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// tryGit runs git in the repository, and returns its trimmed standard output. It returns "" if git fails, as git does
// for an object that does not exist.
func (r *bareRepository) tryGit(args ...string) string {
	output, _ := r.runGit(r.gitDir, args...)
	return output
}

// resolveBranch returns the tip of the branch name, or "".
func (r *bareRepository) resolveBranch(name string) string {
	return r.resolveCommit("refs/heads/" + name)
}

// resolveCommit returns the commit ID of revision, or "".
func (r *bareRepository) resolveCommit(revision string) string {
	return r.tryGit("rev-parse", "--verify", revision+"^{commit}")
}

// listCommits returns the commits in the range base..head, oldest first.
func (r *bareRepository) listCommits(base, head string) []string {
	return strings.Fields(r.tryGit("rev-list", "--reverse", base+".."+head))
}

func (r *bareRepository) listChangedPaths(pull *fakePullRequest) []string {
	paths := r.tryGit("diff", "--name-only", "-z", "refs/heads/"+pull.baseBranch+"..."+pull.getHead())
	return strings.FieldsFunc(paths, func(character rune) bool { return character == 0 })
}

// runInWorkTree runs the git commands in a temporary work tree at startCommit, and returns the resulting HEAD.
func (r *bareRepository) runInWorkTree(startCommit string, commands ...[]string) (string, error) {
	workTree := filepath.Join(r.rootDir, "worktree")
	defer os.RemoveAll(workTree)
	if _, err := r.runGit(r.gitDir, "worktree", "add", "--force", "--detach", workTree, startCommit); err != nil {
		return "", err
	}
	for _, args := range commands {
		if _, err := r.runGit(workTree, args...); err != nil {
			return "", err
		}
	}
	return r.runGit(workTree, "rev-parse", "HEAD")
}

func (r *bareRepository) createMergeCommit(base, head string) (string, error) {
	return r.runInWorkTree(base, []string{"merge", "--no-ff", "-m", "Merge " + head, head})
}

func (r *bareRepository) createSquashCommit(base, head, message string) (string, error) {
	squash := []string{"merge", "--squash", head}
	return r.runInWorkTree(base, squash, []string{"commit", "--allow-empty", "-m", message})
}
