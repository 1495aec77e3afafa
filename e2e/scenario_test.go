// Package e2e runs end-to-end scenarios through the built program, with real engines, real git, a real Gitea, and
// fakes of the GitHub and GitLab APIs.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// The exit codes of sluice.
const (
	exitOK      = 0
	exitFailed  = 1
	exitUsage   = 2
	exitWaiting = 3
	exitRefused = 4
)

// files maps slash-separated paths to contents.
type files = map[string]string

func mergeFiles(fileSets ...files) files {
	merged := files{}
	for _, fileSet := range fileSets {
		maps.Copy(merged, fileSet)
	}
	return merged
}

// scenario is a [testing.T] with a repository on one forge.
type scenario struct {
	*testing.T
	*forgetest.Server
	// checkout is the author's clone of the repository.
	checkout *testenv.Checkout
	// stateDir has the local state file of each root, outside the repository.
	stateDir string
}

func newScenario(t *testing.T, server *forgetest.Server) *scenario {
	testenv.RequireTool(t, "tofu")
	return &scenario{T: t, Server: server, stateDir: t.TempDir()}
}

// runOnEachForge runs test in parallel on GitHub, GitLab and Forgejo.
func runOnEachForge(t *testing.T, test func(*scenario)) {
	testenv.RequireIsolation(t)
	t.Parallel()
	forgetest.RunOnEachForge(t, func(t *testing.T, server *forgetest.Server) { test(newScenario(t, server)) })
}

// runOnForge runs test, in parallel with other tests, on the forge that startForge starts.
func runOnForge(t *testing.T, startForge func(testing.TB) *forgetest.Server, test func(*scenario)) {
	testenv.RequireIsolation(t)
	t.Parallel()
	test(newScenario(t, startForge(t)))
}

func runOnGitHub(t *testing.T, test func(*scenario)) { runOnForge(t, forgetest.StartGitHub, test) }

// runWithoutForge runs test, in parallel with other tests, in a scenario whose Server is nil.
func runWithoutForge(t *testing.T, test func(*scenario)) {
	t.Parallel()
	testenv.RequireIsolation(t)
	test(&scenario{T: t, stateDir: t.TempDir()})
}

const planAndApplyOps = `
ops:
  plan: {kind: plan, trigger: {pull_request: main}}
  apply: {kind: apply, trigger: {push: main}}
`

// formatConfig returns a sluice.yml with settings, for this forge. On Forgejo it adds the list of approvers that is
// required there, unless settings has one.
func (s *scenario) formatConfig(settings string) string {
	if s.Kind == forge.Forgejo && !strings.Contains(settings, "approval:") {
		settings += fmt.Sprintf("approval: {approvers: [%s, %s]}\n", s.Reviewer.Login, s.SecondReviewer.Login)
	}
	return fmt.Sprintf("forge: %s\ndefault_branch: main\n%s", s.Kind, settings)
}

func (s *scenario) newConfigFile(settings string) files {
	return files{"sluice.yml": s.formatConfig(settings)}
}

func (s *scenario) formatLocalBackend(root string) string {
	return fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", filepath.Join(s.stateDir, root))
}

func formatDataResource(value string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"x\" { input = %q }\n", value)
}

// newRoot returns the only file of a root that stores value in its state.
func (s *scenario) newRoot(name, value string) files {
	return files{name + "/main.tf": s.formatLocalBackend(name) + formatDataResource(value)}
}

// newRootWith is newRoot with extraSource appended to its file.
func (s *scenario) newRootWith(name, value, extraSource string) files {
	root := s.newRoot(name, value)
	root[name+"/main.tf"] += extraSource
	return root
}

// denyPublicPolicy denies a plan that sets an input to "public".
var denyPublicPolicy = files{"policy/main.rego": `package main
deny contains "no public values" if input.resource_changes[_].change.after.input == "public"
`}

// initRepository pushes a first commit with a sluice.yml and fileSets, and then the generated workflows.
func (s *scenario) initRepository(settings string, fileSets ...files) {
	s.Helper()
	s.checkout = s.CreateCheckout(mergeFiles(append(fileSets, s.newConfigFile(settings))...))
	s.UseJobToken()
	s.pushWorkflows()
}

// pushWorkflows runs "sluice generate", and pushes the result.
func (s *scenario) pushWorkflows() {
	s.Helper()
	dir := s.checkout.Dir
	s.runSluice(dir, nil, exitOK, "generate")
	switch s.Kind {
	case forge.Forgejo:
		// Gitea dispatches only the workflows in .gitea.
		s.checkout.RunGit("rm", "-rqf", "--ignore-unmatch", ".gitea")
		s.requireNoError(os.CopyFS(filepath.Join(dir, ".gitea"), os.DirFS(filepath.Join(dir, ".forgejo"))))
	case forge.GitLab:
		s.checkout.WriteFiles(files{".gitlab-ci.yml": "include: [{local: .gitlab/sluice.yml}]\n"})
	}
	s.checkout.Commit("Add the pipeline")
	s.checkout.Push()
}

// pushChange commits changed to the branch that is checked out, pushes it, and returns the commit.
func (s *scenario) pushChange(changed files) string {
	s.Helper()
	s.checkout.WriteFiles(changed)
	commit := s.checkout.Commit("Change")
	s.checkout.Push()
	return commit
}

// pushToMain commits changed directly to main, and returns the commit.
func (s *scenario) pushToMain(changed files) string {
	s.Helper()
	s.checkout.RunGit("checkout", "-q", "main")
	s.checkout.RunGit("pull", "-q", "--ff-only", "origin", "main")
	return s.pushChange(changed)
}

// pushToPullRequest adds a commit to pull, whose branch must be checked out, and waits until the forge shows it.
func (s *scenario) pushToPullRequest(pull forge.PullRequest, changed files) {
	s.Helper()
	commit := s.pushChange(changed)
	for s.GetPullRequest(pull.Number).Head != commit {
		s.AdvanceClock()
	}
}

func (s *scenario) openPullRequest(branch string, changed files) forge.PullRequest {
	s.Helper()
	return s.ProposeChange(s.checkout, branch, changed)
}

// planPullRequest runs the Op "plan" for pull.
func (s *scenario) planPullRequest(pull forge.PullRequest, exitCode int) *result.Run {
	s.Helper()
	return s.runOp(s.NewPullRequestJob(pull.Number), "plan", exitCode)
}

func (s *scenario) openAndPlanPullRequest(branch string, changed files) forge.PullRequest {
	s.Helper()
	pull := s.openPullRequest(branch, changed)
	s.planPullRequest(pull, exitOK)
	return pull
}

// squashAndCreateJob merges pull, and returns the job for the resulting push.
func (s *scenario) squashAndCreateJob(pull forge.PullRequest) forgetest.Job {
	s.Helper()
	return s.NewPushJob(s.MergePullRequest(pull.Number, forgetest.Squash))
}

type commandOutput struct{ stdout, stderr string }

func (o commandOutput) String() string { return o.stdout + "\n" + o.stderr }

// newCommand returns a sluice command that has env in addition to the environment for engines.
func (s *scenario) newCommand(dir string, env []string, args ...string) *exec.Cmd {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), testenv.BuildSluice(s.T), args...)
	cmd.Dir = dir
	cmd.Env = append(testenv.NewEngineEnv(s.T), env...)
	return cmd
}

// runSluice runs sluice in dir, and fails the test unless it exits with exitCode.
func (s *scenario) runSluice(dir string, env []string, exitCode int, args ...string) commandOutput {
	s.Helper()
	var stdout, stderr strings.Builder
	cmd := s.newCommand(dir, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	output := commandOutput{stdout.String(), stderr.String()}
	if cmd.ProcessState.ExitCode() != exitCode {
		s.Fatalf("sluice %s: %v, expected exit code %d\n%s", strings.Join(args, " "), err, exitCode, output)
	}
	return output
}

func (s *scenario) runInJob(job forgetest.Job, exitCode int, args ...string) commandOutput {
	s.Helper()
	return s.runSluice(job.Dir, job.Env, exitCode, args...)
}

// runAsUser runs sluice outside CI, in a new clone, with the token of user.
func (s *scenario) runAsUser(user forgetest.Account, exitCode int, args ...string) commandOutput {
	s.Helper()
	clone := s.checkout.Clone()
	clone.RunGit("remote", "set-url", "origin", s.GetCloneURL(user))
	env := []string{"SLUICE_TOKEN=" + user.Token, "SLUICE_API_URL=" + s.APIURL}
	return s.runSluice(clone.Dir, env, exitCode, args...)
}

func (s *scenario) runOp(job forgetest.Job, op string, exitCode int) *result.Run {
	s.Helper()
	var run result.Run
	s.decodeOutput(s.runInJob(job, exitCode, "run", op, "--json"), &run)
	return &run
}

// runApply runs the Op "apply" in a new job at the tip of main.
func (s *scenario) runApply(exitCode int) *result.Run {
	s.Helper()
	return s.runOp(s.NewDispatchJob("apply"), "apply", exitCode)
}

// runDrift runs the Op "drift" in a scheduled job.
func (s *scenario) runDrift(exitCode int) *result.Run {
	s.Helper()
	return s.runOp(s.NewScheduleJob("drift"), "drift", exitCode)
}

// requireGated runs the Op "apply", which must wait at its gate, apply nothing, and have expectedNote in its notes.
func (s *scenario) requireGated(expectedNote string) *result.Request {
	s.Helper()
	run := s.runApply(exitWaiting)
	s.requireContains(strings.Join(append(run.Notes, run.Gate.Notes...), "\n"), expectedNote)
	for _, root := range run.Roots {
		if root.Status == "applied" {
			s.Fatalf("%s was applied", root.Name)
		}
	}
	return run.Gate
}

// requireApplyDispatched checks that the forge was asked count times to start a run, the last time of the Op "apply".
func (s *scenario) requireApplyDispatched(count int) {
	s.Helper()
	started := s.ListStartedRuns()
	if len(started) != count || count > 0 && started[count-1] != (forgetest.StartedRun{Op: "apply", Branch: "main"}) {
		s.Fatalf("the forge was asked to start %v, expected the apply %d times", started, count)
	}
}

// requireState checks that the state of root has value. An empty value means that root must have no state.
func (s *scenario) requireState(root, value string) {
	s.Helper()
	state, err := os.ReadFile(filepath.Join(s.stateDir, root))
	if value == "" && (errors.Is(err, fs.ErrNotExist) || err == nil && len(state) == 0) {
		return
	}
	if value == "" || !bytes.Contains(state, fmt.Appendf(nil, "%q", value)) {
		s.Fatalf("expected the value %q in the state of %s, which is: %s", value, root, state)
	}
}

// getOnlyComment returns the body of the bot's only comment with marker in thread.
func (s *scenario) getOnlyComment(marker post.Marker, thread forge.Thread) string {
	s.Helper()
	comments := slices.DeleteFunc(s.ListComments(thread), func(comment forge.Comment) bool {
		return !marker.Matches(comment.Body) || comment.Author.ID != s.Bot.ID
	})
	if len(comments) != 1 {
		s.Fatalf("%d comments have the marker %s, expected 1: %v", len(comments), marker, comments)
	}
	return comments[0].Body
}

// getPlanComment returns the comment of the Op "plan" on pull.
func (s *scenario) getPlanComment(pull forge.PullRequest) string {
	s.Helper()
	return s.getOnlyComment(post.NewFindingMarker("plan"), forgetest.GetThread(pull))
}

// getApplyNotice returns the notice of the Op "apply" in thread.
func (s *scenario) getApplyNotice(thread forge.Thread) string {
	s.Helper()
	return s.getOnlyComment(post.NewNoticeMarker("apply"), thread)
}

func (s *scenario) getOnlyIssue() forge.Issue {
	s.Helper()
	issues := s.ListIssues()
	if len(issues) != 1 {
		s.Fatalf("%d issues are open, expected 1: %v", len(issues), issues)
	}
	return issues[0]
}

func (s *scenario) requireNoIssues() {
	s.Helper()
	if issues := s.ListIssues(); len(issues) > 0 {
		s.Fatalf("an issue is still open: %v", issues)
	}
}

func (s *scenario) listOpenPullRequests(user forgetest.Account) []forge.PullRequest {
	s.Helper()
	pulls, err := s.NewClient(user).ListOpenPullRequests(s.Context())
	s.requireNoError(err)
	return pulls
}

const applyLedgerFile = "_gates/apply.jsonl"

func (s *scenario) cloneLedger() *testenv.Checkout {
	s.Helper()
	return s.checkout.Clone("--branch=sluice/lifecycle")
}

// readLedger returns the ledger of the Op "apply".
func (s *scenario) readLedger() string {
	s.Helper()
	return s.cloneLedger().RunGit("show", "HEAD:"+applyLedgerFile)
}

// appendLedgerLine edits the ledger of the Op "apply" with git, as anyone with push access can.
func (s *scenario) appendLedgerLine(line string) {
	s.Helper()
	clone := s.cloneLedger()
	clone.WriteFiles(files{applyLedgerFile: clone.RunGit("show", "HEAD:"+applyLedgerFile) + "\n" + line + "\n"})
	clone.Commit("Edit the ledger manually")
	clone.Push()
}

func (s *scenario) getLastRequestID() string {
	s.Helper()
	var id string
	for line := range strings.Lines(s.readLedger()) {
		var record struct{ Kind, ID string }
		if json.Unmarshal([]byte(line), &record) == nil && record.Kind == "pending" {
			id = record.ID
		}
	}
	return id
}

func (s *scenario) readFile(path string) string {
	s.Helper()
	content, err := os.ReadFile(path)
	s.requireNoError(err)
	return string(content)
}

func (s *scenario) writeFile(path, content string) {
	s.Helper()
	s.requireNoError(os.WriteFile(path, []byte(content), 0o600))
}

func (s *scenario) decodeJSON(text string, target any) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), target); err != nil {
		s.Fatalf("%v in:\n%s", err, text)
	}
}

// decodeOutput decodes output.stdout as JSON.
func (s *scenario) decodeOutput(output commandOutput, target any) {
	s.Helper()
	if err := json.Unmarshal([]byte(output.stdout), target); err != nil {
		s.Fatalf("%v in:\n%s", err, output)
	}
}

func (s *scenario) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) requireContains(text string, substrings ...string) {
	s.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			s.Fatalf("no %q in:\n%s", substring, text)
		}
	}
}

func (s *scenario) requireEqual(actual, expected any) {
	s.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		s.Fatalf("(-expected +actual):\n%s", diff)
	}
}

// getFirstBlock returns the first code block in language on the page of the manual at pagePath.
func getFirstBlock(t *testing.T, pagePath, language string) string {
	t.Helper()
	for _, block := range doctest.LoadPage(t, "..", pagePath).Blocks {
		if block.Language == language {
			return block.Text
		}
	}
	t.Fatalf("%s has no %s block", pagePath, language)
	return ""
}
