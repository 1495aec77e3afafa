package engine

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// minimalConfig is a root whose first plan has a change, and that needs no provider.
const minimalConfig = `output "o" { value = 1 }`

func (f *engineFixture) assertRunDirIsPrivate() {
	f.requireNoError(filepath.WalkDir(f.options.RunDir, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); path != f.options.RunDir && info.Mode().Perm()&0o077 != 0 {
			f.Errorf("%s has mode %v, expected no access for other users", path, info.Mode())
		}
		return err
	}))
}

func TestPlanAndApply(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		listCommands := fixture.wrapEngine("")
		fixture.writeFiles(map[string]string{"app/prod.tfvars": "size = 1\r\ntext = \"file\"\r\n", "app/main.tf": `
terraform {
  backend "local" {}
}
variable "size" {}
variable "text" { sensitive = true }
resource "terraform_data" "x" { input = var.size }
output "text" {
  value     = var.text
  sensitive = true
}`})
		engine := fixture.newEngine()
		target := fixture.newTarget("app", "TF_DATA_DIR=elsewhere")
		target.VarFiles = []string{"prod.tfvars"}
		target.BackendConfig = map[string]string{"path": "hidden.tfstate"}
		root := fixture.initRoot(engine, target)
		assertEqual(fixture.T, root.Backend, Backend{
			Type: "local", Config: target.BackendConfig, StateFile: fixture.getPath("app/hidden.tfstate"),
		})
		secretValue := json.RawMessage(`"hidden ${text}"`)
		options := PlanOptions{Vars: map[string]json.RawMessage{"text": secretValue}}
		plan, err := root.Plan(fixture.Context(), options)
		fixture.requireNoError(err)
		fixture.assertContains(plan.Text, "terraform_data.x will be created")
		fixture.assertRunDirIsPrivate()
		_, err = root.Apply(fixture.Context(), plan, time.Second)
		fixture.requireNoError(err)
		_, err = root.Apply(fixture.Context(), plan, time.Second)
		fixture.assertContains(fmt.Sprint(err), "applied already")

		plan, err = root.Plan(fixture.Context(), options)
		fixture.requireNoError(err)
		assertEqual(fixture.T, plan.Changed || plan.JSON != nil, false)
		fixture.assertNotContains(plan.Text, "Refreshing")
		outputs, err := root.ReadOutputs(fixture.Context())
		fixture.requireNoError(err)
		assertEqual(fixture.T, outputs, map[string]Output{"text": {Value: secretValue, Sensitive: true}})
		assertEqual(fixture.T, joinSubcommands(listCommands()), "init plan show apply plan output")
		fixture.assertNotContains(strings.Join(listCommands(), "\n"), "hidden")
		fixture.requireNoError(engine.Close())
		remainingFiles, _ := os.ReadDir(fixture.options.RunDir)
		assertEqual(fixture.T, len(remainingFiles), 0)
	})
}

func TestStateOnlyChangesCountAsChanges(t *testing.T) {
	const (
		resourceA = `resource "terraform_data" "a" {}` + "\n"
		resourceB = `resource "terraform_data" "b" {}` + "\n"
	)
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.writeFiles(map[string]string{"app/main.tf": resourceA})
		engine := fixture.newEngine()
		fixture.initAndApply(engine, fixture.newTarget("app"))
		for expectedInJSON, config := range map[string]string{
			`"previous_address"`: resourceB + "moved {\n from = terraform_data.a\n to = terraform_data.b\n}",
			`"importing"`:        resourceA + resourceB + "import {\n to = terraform_data.b\n id = \"b\"\n}",
			`"forget"`:           "removed {\n from = terraform_data.a\n lifecycle { destroy = false }\n}",
			`"output_changes"`:   resourceA + minimalConfig,
		} {
			fixture.writeFiles(map[string]string{"app/main.tf": config})
			_, plan := fixture.initAndPlan(engine, fixture.newTarget("app"))
			assertEqual(fixture.T, plan.Changed, true)
			fixture.assertContains(string(plan.JSON), expectedInJSON)
			fixture.assertNotContains(plan.Text, "Refreshing")
		}
	})
}

func TestIncompletePlanFails(t *testing.T) {
	fixture := newFixture(t, spec.Terraform)
	fixture.writeFiles(map[string]string{"app/main.tf": `
resource "terraform_data" "a" {}
resource "terraform_data" "b" {}`})
	target := fixture.newTarget("app", "TF_CLI_ARGS_plan=-target=terraform_data.a")
	_, _, err := tryInitAndPlan(t.Context(), fixture.newEngine(), target)
	fixture.assertContains(fixture.requireFailure(err).Error(), "incomplete")
}

func TestTargetSelectsTheWorkspace(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		listCommands := fixture.wrapEngine("")
		fixture.writeFiles(map[string]string{
			"app/.terraform/environment": "laptop", "app/terraform.tfstate.d/laptop/.keep": "", "app/main.tf": `
terraform {
  backend "local" {}
}
output "in" { value = "in-${terraform.workspace}" }`,
		})
		engine := fixture.newEngine()
		for _, test := range []struct{ workspace, expectedStateFile, expectedOutput string }{
			{"new", "app/terraform.tfstate.d/new/terraform.tfstate", `"in-new"`},
			{"other", "app/terraform.tfstate.d/other/terraform.tfstate", `"in-other"`},
			{"", "app/terraform.tfstate", `"in-default"`},
		} {
			target := fixture.newTarget("app", "TF_WORKSPACE=shell")
			target.Workspace = test.workspace
			root, _ := fixture.initAndApply(engine, target)
			assertEqual(fixture.T, root.Backend.StateFile, fixture.getPath(test.expectedStateFile))
			fixture.assertContains(fixture.readFile(root.Backend.StateFile), test.expectedOutput)
		}
		// A workspace that does not exist yet needs three inits.
		const newWorkspace = "init init init plan show apply "
		assertEqual(fixture.T, joinSubcommands(listCommands()), newWorkspace+newWorkspace+"init plan show apply")
	})
}

func TestLockFileSelectsTheProviderVersion(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		fixture.publishProbe("1.0.0", "")
		lock := fixture.generateLockFile(probeRequirement)
		fixture.publishProbe("2.0.0", "")
		fixture.writeFiles(map[string]string{
			"locked/main.tf": probeRequirement, "locked/" + lockFileName: lock,
			"upgraded/main.tf": probeRequirement, "upgraded/" + lockFileName: lock,
			"unlocked/main.tf": probeRequirement,
		})
		engine := fixture.newEngine()
		for name, expected := range map[string]string{"locked": "1.0.0", "unlocked": "2.0.0", "upgraded": "2.0.0"} {
			target := fixture.newTarget(name)
			target.Upgrade = name == "upgraded"
			root, _ := fixture.initAndPlan(engine, target)
			version, _, hasHash := strings.Cut(root.Providers[probeAddress], " h1:")
			assertEqual(fixture.T, version, expected)
			assertEqual(fixture.T, hasHash, name != "locked")
		}
	})
}

// formatRemoteStateRead returns a root whose output, on line 5, reads traversal from the outputs at statePath.
func formatRemoteStateRead(statePath, traversal string) string {
	return fmt.Sprintf(`data "terraform_remote_state" "up" {
  backend = "local"
  config  = { path = %q }
}
output "o" { value = data.terraform_remote_state.up.outputs%s }
`, statePath, traversal)
}

func TestMissingUpstreamIsDistinguishedFromOtherErrors(t *testing.T) {
	const statePath = "../up/terraform.tfstate"
	const otherError = `output "p" { value = tonumber(data.terraform_remote_state.up.outputs.net.id) }`
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.writeFiles(map[string]string{"up/main.tf": `output "net" { value = { id = "hidden" } }`})
		engine := fixture.newEngine()
		fixture.initAndApply(engine, fixture.newTarget("up"))
		for name, test := range map[string]struct {
			config            string
			isMissingUpstream bool
		}{
			"no-state":  {formatRemoteStateRead("../none.tfstate", ".net"), true},
			"no-output": {formatRemoteStateRead(statePath, ".later"), true},
			"no-key":    {formatRemoteStateRead(statePath, `["later"]`), true},
			"typo":      {formatRemoteStateRead(statePath, ".net.typo"), false},
			"both":      {formatRemoteStateRead(statePath, ".later") + otherError, false},
		} {
			fixture.writeFiles(map[string]string{name + "/main.tf": test.config})
			_, _, err := tryInitAndPlan(fixture.Context(), engine, fixture.newTarget(name))
			failure := fixture.requireFailure(err)
			if failure.MissingUpstream != test.isMissingUpstream {
				fixture.Errorf("%s: MissingUpstream is %v for:\n%s", name, failure.MissingUpstream, failure.Output)
			}
			fixture.assertNotContains(fmt.Sprint(failure.Error(), failure.Diagnostics), "hidden")
			if name == "typo" {
				assertEqual(fixture.T, failure.Diagnostics, []Diagnostic{{"Unsupported attribute", "main.tf", 5}})
			}
		}
	})
}

func TestOnlyInitIsRetried(t *testing.T) {
	const (
		transientError = `{ echo "Error: Failed to query: connection reset by peer" >&2; exit 1; }`
		permanentError = `{ printf 'Error: Unsupported argument\n\n  on main.tf line 2:\n   2:   timeout = 5\n' >&2;` +
			` exit 1; }`
		failFirstTwoInits = `[ $1 = init ] && [ $(wc -l <"$log") -lt 4 ] && ` + transientError + "\n"
	)
	for _, test := range []struct{ script, expectedCommands string }{
		{failFirstTwoInits + `[ $1 = plan ] && ` + transientError, "init init init plan plan"},
		{`[ $1 = init ] && ` + transientError, "init init init init"},
		{`[ $1 = apply ] && ` + transientError, "init plan show apply"},
		{`[ $1 = init ] && ` + permanentError, "init"},
	} {
		fixture := newFixture(t, spec.Tofu)
		listCommands := fixture.wrapEngine(test.script)
		fixture.writeFiles(map[string]string{"app/main.tf": minimalConfig})
		root, plan, err := tryInitAndPlan(t.Context(), fixture.newEngine(), fixture.newTarget("app"))
		if err == nil {
			_, err = root.Apply(t.Context(), plan, 0)
		}
		fixture.assertContains(fixture.requireFailure(err).Output, "Error: ")
		assertEqual(t, joinSubcommands(listCommands()), test.expectedCommands)
	}
}

func TestApplyGetsVariablesThatThePlanFileLacks(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		config := "variable \"text\" { ephemeral = true }\n"
		if fixture.options.Binary == spec.Tofu {
			config = "variable \"text\" {}\nterraform {\n backend \"local\" { path = var.text }\n}\n"
		}
		fixture.writeFiles(map[string]string{
			"app/main.tf": config + minimalConfig, "app/a.tfvars": `text = "a"`, "app/b.tfvars": `text = "b"`,
		})
		engine := fixture.newEngine()
		for _, varFile := range []string{"a.tfvars", "b.tfvars"} {
			fixture.requireNoError(os.RemoveAll(fixture.getPath("app/.terraform")))
			target := fixture.newTarget("app")
			target.VarFiles = []string{varFile}
			root, _ := fixture.initAndApply(engine, target)
			state, err := root.ShowState(fixture.Context())
			fixture.requireNoError(err)
			fixture.assertContains(string(state), `"outputs":{"o"`)
		}
	})
}

// The cache is protected by a file lock, so two Engines behave as two processes do.
func TestParallelInitsShareAPluginCache(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		fixture.publishProbe("1.0.0", "")
		cacheDir := fixture.TempDir()
		engines := []*Engine{fixture.newEngine(), fixture.newEngine()}
		var group errgroup.Group
		for i := range 6 {
			target := fixture.newTarget(fmt.Sprint(i), "TF_PLUGIN_CACHE_DIR="+cacheDir)
			fixture.writeFiles(map[string]string{target.Name + "/main.tf": probeRequirement + probeResource})
			group.Go(func() error {
				_, _, err := tryInitAndPlan(fixture.Context(), engines[i%2], target)
				return err
			})
		}
		fixture.requireNoError(group.Wait())
	})
}

func TestBackendConfigOnS3(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		s3 := testenv.StartMinIO(fixture)
		s3.CreateBucket("state")
		fixture.writeFiles(map[string]string{"app/main.tf": s3.FormatBackendBlock("state", "unused") + minimalConfig})
		target := fixture.newTarget("app")
		target.Workspace = "new"
		target.BackendConfig = map[string]string{
			"key": "app", "workspace_key_prefix": "env", "max_retries": "1",
			"endpoints": fmt.Sprintf("{s3 = %q}", s3.URL),
		}
		root, _ := fixture.initAndApply(fixture.newEngine(), target)
		backend := root.Backend
		actual := []string{backend.Type, backend.Config["key"], backend.Config["endpoints.s3"], backend.StateFile}
		assertEqual(fixture.T, actual, []string{"s3", "app", s3.URL, ""})
		_, state := s3.SendRequest(http.MethodGet, "/state/env/new/app", nil)
		fixture.assertContains(string(state), `"o"`)
	})
}

// No HCP Terraform server is available, so this checks only the TF_WORKSPACE that the engine gets.
func TestWorkspaceVariableForARemoteService(t *testing.T) {
	for settings, expected := range map[string]string{
		"cloud {\n workspaces { name = \"app\" }\n}":              "unset",
		"cloud {\n workspaces { tags = [\"app\"] }\n}":            "default",
		"backend \"remote\" {\n workspaces { name = \"app\" }\n}": "default",
	} {
		fixture := newFixture(t, spec.Tofu)
		fixture.wrapEngine(`[ $1 = init ] && { echo "workspace ${TF_WORKSPACE-unset}"; exit 1; }`)
		fixture.writeFiles(map[string]string{"app/main.tf": "terraform {\n" + settings + "\n}"})
		_, err := fixture.newEngine().Init(t.Context(), fixture.newTarget("app", "TF_WORKSPACE=shell"))
		assertEqual(t, fixture.requireFailure(err).Output, "workspace "+expected+"\n")
	}
}
