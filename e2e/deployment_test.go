package e2e

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// In deploymentSettings both Ops use the token of an account, because a job's own token cannot read the submodule's
// repository. The setup step checks that the checkout action left the submodule empty.
const deploymentSettings = `
roots: [{dir: app, workspaces: [dev, prod]}]
ops:
  plan:
    kind: plan
    trigger: {pull_request: main}
    variables: {SLUICE_TOKEN: {secret: SLUICE_TOKEN}}
    setup: [{run: 'test -d settings && test ! -e settings/size.txt'}]
  apply:
    kind: apply
    trigger: {push: main}
    variables: {SLUICE_TOKEN: {secret: SLUICE_TOKEN}}
    setup: [{run: 'test -d settings && test ! -e settings/size.txt'}]
`

// deploymentRoot builds function.zip while it plans, and deploys that file while it applies. local_command
// simulates archive_file, and the provisioner simulates an upload.
const deploymentRoot = `
module "label" {
  source = "git::%s?ref=%s"
}

data "local_command" "package" {
  command   = "sh"
  arguments = ["${path.module}/package.sh", terraform.workspace]
}

resource "terraform_data" "function" {
  input            = "${terraform.workspace} ${file("../settings/size.txt")} ${module.label.version_label}"
  triggers_replace = data.local_command.package.stdout

  provisioner "local-exec" {
    command = "cp function.zip '%s/${terraform.workspace}.zip'"
  }
}
`

// packageScript writes the same zip for the same workspace and source, and prints its hash.
const packageScript = `set -e
export GIT_DIR="$(mktemp -d)" GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
git init --quiet --bare
blob=$(printf '%s for %s' "$(cat handler.txt)" "$1" | git hash-object -w --stdin)
tree=$(printf '100644 blob %s\thandler.txt\n' "$blob" | git mktree)
git archive --output=function.zip "$(git commit-tree -m package "$tree")"
git hash-object function.zip
rm -rf "$GIT_DIR"
`

// deploymentScenario is a repository on Gitea with state in MinIO, a private submodule and a remote module.
type deploymentScenario struct {
	*scenario
	store *testenv.S3
	// jobToken is the token of a real job. Bot is the account whose token Sluice gets.
	jobToken      string
	moduleURL     string
	deploymentDir string
}

func newDeploymentScenario(t *testing.T) *deploymentScenario {
	testenv.RequireProvider(t, "local")
	deployment := &deploymentScenario{
		scenario: newScenario(t, forgetest.StartGitea(t)), store: testenv.StartMinIO(t), deploymentDir: t.TempDir(),
	}
	deployment.store.CreateBucket("state")
	deployment.createRepositories()
	return deployment
}

// createRepositories creates the repositories of the module and the submodule, and the main one that uses both.
func (s *deploymentScenario) createRepositories() {
	moduleURL, module := s.CreateRepository("label", false, newLabelModule("module-v1"))
	s.moduleURL = moduleURL
	module.RunGit("tag", "v1.0.0")
	module.WriteFiles(newLabelModule("module-v2"))
	module.Commit("Change the label")
	module.RunGit("tag", "v2.0.0")
	module.WriteFiles(newLabelModule("unreleased"))
	module.Commit("Start the next version")
	module.RunGit("push", "--tags", "origin", "main")

	_, settings := s.CreateRepository("settings", true, files{"size.txt": "small"})
	s.checkout = s.CreateCheckout(mergeFiles(s.newAppRoot("v1.0.0"), s.newConfigFile(deploymentSettings), files{
		".gitignore": ".terraform/\n*.zip\n", "app/package.sh": packageScript, "app/handler.txt": "draft",
	}))
	s.checkout.RunGit("submodule", "add", "../settings.git", "settings")
	settings.WriteFiles(files{"size.txt": "large"})
	settings.Commit("Increase the size")
	settings.Push()

	account := s.Bot
	s.UseJobToken()
	s.jobToken = s.Bot.Token
	s.Bot = account
	s.pushWorkflows()
}

func newLabelModule(label string) files {
	return files{"main.tf": fmt.Sprintf("output \"version_label\" { value = %q }\n", label)}
}

func (s *deploymentScenario) newAppRoot(moduleTag string) files {
	backend := s.store.FormatBackendBlock("state", "app")
	return files{"app/main.tf": backend + fmt.Sprintf(deploymentRoot, s.moduleURL, moduleTag, s.deploymentDir)}
}

// runOpWorkflow runs the generated workflow of op under act, requires every job that ran to pass, and returns the
// Op's own job.
func (s *deploymentScenario) runOpWorkflow(op string, job forgetest.Job) testenv.Job {
	s.Helper()
	workflow := s.newActWorkflow(op, job)
	workflow.Token = s.jobToken
	workflow.Secrets = map[string]string{"SLUICE_TOKEN": s.Bot.Token}
	pipeline := testenv.RunAct(s.T, testenv.OpenCheckout(s.T, job.Dir), workflow)
	expected := map[string]testenv.Result{op: testenv.Pass}
	for name := range pipeline.Jobs {
		expected[name] = testenv.Pass
	}
	pipeline.RequireResults(s.T, expected)
	return pipeline.Jobs[op]
}

// requirePlanComment runs the plan workflow for pull, and checks that its comment has each of substrings.
func (s *deploymentScenario) requirePlanComment(pull forge.PullRequest, substrings ...string) {
	s.Helper()
	s.runOpWorkflow("plan", s.NewPullRequestJob(pull.Number))
	s.requireContains(s.getPlanComment(pull), substrings...)
}

// reviewAndApply approves and merges pull, and checks that the apply needs no further approval.
func (s *deploymentScenario) reviewAndApply(pull forge.PullRequest) {
	s.Helper()
	s.ApprovePullRequest(s.Reviewer, pull.Number)
	apply := s.runOpWorkflow("apply", s.squashAndCreateJob(pull))
	if apply.Outputs["status"] != "ok" {
		s.Fatalf("the apply's status is %q after one review, expected ok:\n%s", apply.Outputs["status"], apply.Log)
	}
	s.requireNoIssues()
}

// requireDeployed checks each workspace's deployed zip, and the input in its state.
func (s *deploymentScenario) requireDeployed(handler, size, moduleLabel string) {
	s.Helper()
	for _, workspace := range []string{"dev", "prod"} {
		archive, err := zip.OpenReader(filepath.Join(s.deploymentDir, workspace+".zip"))
		s.requireNoError(err)
		actual, err := fs.ReadFile(archive, "handler.txt")
		s.requireNoError(errors.Join(err, archive.Close()))
		if expected := handler + " for " + workspace; string(actual) != expected {
			s.Errorf("workspace %s deployed %q, expected %q", workspace, actual, expected)
		}
		state := s.getObject(s.store, "/state/env:/"+workspace+"/app")
		s.requireContains(state, fmt.Sprintf(`"%s %s %s"`, workspace, size, moduleLabel))
	}
}

func (s *deploymentScenario) requireNoDeployment() {
	s.Helper()
	if entries, err := os.ReadDir(s.deploymentDir); err != nil || len(entries) > 0 {
		s.Fatalf("the deployed files are %v (%v), expected none", entries, err)
	}
}

func TestOneReviewDeploysEachWorkspacesOwnPackage(t *testing.T) {
	t.Parallel()
	deployment := newDeploymentScenario(t)

	pull := deployment.openPullRequest("release", files{"app/handler.txt": "first"})
	deployment.requirePlanComment(pull, "app@dev", "app@prod", "2 to create", "dev small module-v1")
	deployment.requireNoDeployment()
	deployment.reviewAndApply(pull)
	deployment.requireDeployed("first", "small", "module-v1")

	// This pull request changes no file of the root.
	deployment.checkout.RunGit("submodule", "update", "--remote", "settings")
	pull = deployment.openPullRequest("settings", nil)
	deployment.requirePlanComment(pull, "2 to update", "dev large module-v1")
	deployment.reviewAndApply(pull)
	deployment.requireDeployed("first", "large", "module-v1")

	upgrade := mergeFiles(deployment.newAppRoot("v2.0.0"), files{"app/handler.txt": "second"})
	pull = deployment.openPullRequest("upgrade", upgrade)
	deployment.requirePlanComment(pull, "2 to replace", "dev large module-v2")
	deployment.reviewAndApply(pull)
	deployment.requireDeployed("second", "large", "module-v2")

	// The script makes every run plan the root. An empty plan needs no approval, and deploys nothing.
	for _, name := range []string{"dev.zip", "prod.zip"} {
		deployment.requireNoError(os.Remove(filepath.Join(deployment.deploymentDir, name)))
	}
	apply := deployment.runOpWorkflow("apply", deployment.NewDispatchJob("apply"))
	if apply.Outputs["status"] != "ok" {
		t.Errorf("the status of an empty plan is %q, expected ok:\n%s", apply.Outputs["status"], apply.Log)
	}
	deployment.requireNoDeployment()
}
