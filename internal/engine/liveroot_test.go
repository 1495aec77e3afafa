package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// newLiveFixture runs the fake choudoufu, as the given version, on the live root "app". That root stores the content
// of the file "outside", and its apply fails while the file "broken" exists.
func newLiveFixture(t *testing.T, version string) *engineFixture {
	t.Parallel()
	fixture := newFixture(t, spec.Tofu)
	fixture.options.Binary = spec.Choudoufu
	fixture.options.EnginePath = testenv.BuildFakeChoudoufu(t)
	fixture.options.ResumeDir = fixture.getPath("resume")
	fixture.env = fixture.env.withValue("HOME", fixture.dir)
	fixture.wrapEngine(fmt.Sprintf("export HOME=%q", fixture.dir))
	fixture.writeFiles(map[string]string{
		"choudoufu/version": version, "outside": "v1", "app/estate.chdf.hcl": `estate = "app"`, "app/main.tf": `
variable "size" { default = 1 }
resource "terraform_data" "x" {
  input = file("../outside")
  provisioner "local-exec" { command = "test ! -e ../broken" }
}`,
	})
	return fixture
}

func (f *engineFixture) planLiveRoot(options PlanOptions) (*Root, *Plan) {
	f.Helper()
	root, err := f.newEngine().Init(f.Context(), f.newTarget("app"))
	f.requireNoError(err)
	plan, err := root.Plan(f.Context(), options)
	f.requireNoError(err)
	return root, plan
}

// takeFakeCommands returns the subcommands that the fake has run since the last call, without version and init.
func (f *engineFixture) takeFakeCommands() string {
	commands := strings.Split(strings.TrimSpace(f.readFile("choudoufu/calls")), "\n")
	f.requireNoError(os.Remove(f.getPath("choudoufu/calls")))
	return strings.TrimPrefix(joinSubcommands(commands), "version init ")
}

func TestResumeFileIsUsedOnlyForTheNextAttemptAtTheSameSet(t *testing.T) {
	fixture := newLiveFixture(t, "v0.22.0")
	fixture.wrapEngine(fmt.Sprintf(`[ "$1" != live-wave-apply ] || cat %q/*.json >%q 2>/dev/null`,
		fixture.getPath("resume"), fixture.getPath("resume-input")))
	// attemptApply returns the content that the resume file had when live-wave-apply started.
	attemptApply := func() (resumeInput string, err error) {
		// Without the fake's state, every attempt has the same plan.
		fixture.requireNoError(os.RemoveAll(fixture.getPath("choudoufu/app.tfstate")))
		root, plan := fixture.planLiveRoot(PlanOptions{AllowSetCommands: true})
		_, err = root.Apply(t.Context(), plan, 0)
		return fixture.readFile("resume-input"), err
	}
	fixture.writeFiles(map[string]string{"broken": ""})
	_, err := attemptApply()
	fixture.assertContains(fixture.requireFailure(err).Output, "local-exec")
	resumePaths, _ := filepath.Glob(fixture.getPath("resume/*.json"))
	failedAttempt := fixture.readFile(resumePaths[0])

	fixture.requireNoError(os.Remove(fixture.getPath("broken")))
	resumeInput, err := attemptApply()
	fixture.requireNoError(err)
	fixture.assertContains(resumeInput, `"failed"`)

	fromKilledRun := strings.Replace(failedAttempt, `"failed"`, `"landed"`, 1)
	fromAnotherPlan := strings.Replace(failedAttempt, "sha256:", "sha256:0", 1)
	for _, staleContent := range []string{fromKilledRun, fromAnotherPlan} {
		fixture.writeFiles(map[string]string{resumePaths[0]: staleContent})
		resumeInput, err = attemptApply()
		fixture.requireNoError(err)
		assertEqual(t, resumeInput+fixture.readFile(resumePaths[0]), "")
		fixture.assertContains(fixture.readFile("choudoufu/app.tfstate"), "terraform_data")
	}
}

// The fake choudoufu cannot produce these responses, so a script replaces the command.
func TestUnusualResponsesOfTheSetCommands(t *testing.T) {
	fixture := newLiveFixture(t, "v0.22.0")
	fixture.wrapEngine(fmt.Sprintf(`[ ! -e %[1]q/"$1" ] || . %[1]q/"$1"`, fixture.getPath("scripts")))
	setOptions := PlanOptions{AllowSetCommands: true}
	root, plan := fixture.planLiveRoot(setOptions)
	const wrongEstate = `{"outcomes":[{"outcome":"failed","reason":"The approved plan belongs to a different estate"}]}`
	for _, test := range []struct{ script, expectedError string }{
		{`exit 1`, "live-wave-apply failed: exit status 1"},
		{`echo '{"error":"wrong digest"}'; exit 3`, "approval-mismatch"},
		{`echo '` + wrongEstate + `'; exit 4`, "wrong-estate"},
		{`echo '{"outcomes":[{"outcome":"skipped"}]}'; exit 4`, "apply failed"},
		{`echo '{"outcomes":[{"outcome":"landed"}],"applied":[]}'; exit 0`, `did not report root "app" as applied`},
	} {
		fixture.writeFiles(map[string]string{"scripts/live-wave-apply": test.script})
		_, err := root.Apply(t.Context(), new(*plan), 0) // A copy, because each Plan can be applied only once.
		fixture.assertContains(fmt.Sprint(err), test.expectedError)
	}
	for _, test := range []struct{ script, expectedError string }{
		{`echo '{"plan":"hunter2"}'; exit 1`, "exit status 1"},
		{`echo '{"format_version":"2","plan":"hunter2"}'; exit 2`, "not of format_version 1"},
		{`echo '{"format_version":"1","roots":null}'; exit 0`, "has 0 roots, expected 1"},
	} {
		fixture.writeFiles(map[string]string{"scripts/live-plan-set": test.script})
		_, err := root.Plan(t.Context(), setOptions)
		fixture.assertContains(fixture.requireFailure(err).Error(), test.expectedError)
		fixture.assertNotContains(fixture.requireFailure(err).Output, "hunter2")
	}
}

func (f *engineFixture) assertApplyRefused(root *Root, plan *Plan, expected choudoufu.Refusal) {
	f.Helper()
	if _, err := root.Apply(f.Context(), plan, 0); !errors.Is(err, expected) {
		f.Errorf("Apply returned %v, expected %s", err, expected)
	}
	f.assertNotContains(f.readFile("choudoufu/app.tfstate")+f.readFile("choudoufu/other.tfstate"), "terraform_data")
}

func TestChoudoufuVersions(t *testing.T) {
	fixture := newLiveFixture(t, "")
	for release, expected := range map[string]string{
		"v0.14.9": "needs 0.15.0", "v0.15.0": "0.15.0 false", "v0.15.0-30-g9c7d3701e2": "0.15.0-30-g9c7d3701e2 false",
		"v0.21.3": "0.21.3 false", "v0.22.0": "0.22.0 true", "": "development false",
	} {
		fixture.writeFiles(map[string]string{"choudoufu/version": release})
		engine, err := New(t.Context(), fixture.options)
		actual := fmt.Sprint(err)
		if err == nil {
			actual = fmt.Sprint(engine.Version(), " ", engine.hasSetCommands)
			fixture.requireNoError(engine.Close())
		}
		fixture.assertContains(actual, expected)
	}
	fixture.options.EnginePath = testenv.RequireTool(t, "tofu")
	_, err := New(t.Context(), fixture.options)
	fixture.assertContains(fmt.Sprint(err), "reports no choudoufu version")
}

func TestLiveApplyExitCodes(t *testing.T) {
	for version, expectedCommands := range map[string]string{
		"v0.21.0": "plan show apply",
		"v0.22.0": "live-waves live-plan-set show live-wave-apply",
	} {
		t.Run(version, func(t *testing.T) {
			fixture := newLiveFixture(t, version)
			setOptions := PlanOptions{AllowSetCommands: true}
			root, plan := fixture.planLiveRoot(setOptions)
			fixture.assertContains(plan.Text+string(plan.JSON), "will be created", `"resource_changes"`)
			fixture.writeFiles(map[string]string{"outside": "v2"})
			fixture.assertApplyRefused(root, plan, choudoufu.ApprovalMismatch)
			assertEqual(t, fixture.takeFakeCommands(), expectedCommands)

			fixture.writeFiles(map[string]string{"broken": ""})
			root, plan = fixture.planLiveRoot(setOptions)
			_, err := root.Apply(t.Context(), plan, 0)
			assertEqual(t, fixture.requireFailure(err).Diagnostics[0].Summary, "local-exec provisioner error")

			fixture.requireNoError(os.Remove(fixture.getPath("broken")))
			root, plan = fixture.planLiveRoot(setOptions)
			_, err = root.Apply(t.Context(), plan, 0)
			fixture.requireNoError(err)
			fixture.assertContains(fixture.readFile("choudoufu/app.tfstate"), `"v2"`)
			_, plan = fixture.planLiveRoot(setOptions)
			assertEqual(t, plan.Changed, false)

			fixture.writeFiles(map[string]string{"app/main.tf": "\noutput \"x\" { value = var.none }"})
			_, err = root.Plan(t.Context(), setOptions)
			expected := []Diagnostic{{"Reference to undeclared input variable", "main.tf", 2}}
			assertEqual(t, fixture.requireFailure(err).Diagnostics, expected)
		})
	}
}

func TestPlanOfAnotherEstateIsRefused(t *testing.T) {
	fixture := newLiveFixture(t, "v0.22.0")
	root, plan := fixture.planLiveRoot(PlanOptions{})
	fixture.writeFiles(map[string]string{"app/estate.chdf.hcl": `estate = "other"`})
	fixture.assertApplyRefused(root, plan, choudoufu.WrongEstate)
}

func TestExit3IsAFailureOnARootWithState(t *testing.T) {
	fixture := newLiveFixture(t, "v0.22.0")
	fixture.requireNoError(os.Remove(fixture.getPath("app/estate.chdf.hcl")))
	const refusal = "The approved plan no longer matches the live system"
	fixture.wrapEngine(`[ "$1" != apply ] || { echo "` + refusal + `" >&2; exit 3; }`)
	root, plan := fixture.planLiveRoot(PlanOptions{AllowSetCommands: true, IncludeAdoptionList: true})
	_, err := root.Apply(t.Context(), plan, 0)
	fixture.assertContains(fixture.requireFailure(err).Error(), "exit status 3")
	assertEqual(t, fixture.takeFakeCommands(), "plan show")
	assertEqual(t, root.Backend.Type, "local")
}

func TestSetCommandsAreNotUsedWithPerRootFlags(t *testing.T) {
	fixture := newLiveFixture(t, "v0.22.0")
	fixture.writeFiles(map[string]string{"app/a.tfvars": "size = 2"})
	for _, addFlag := range []func(*Target, *PlanOptions){
		func(target *Target, _ *PlanOptions) { target.VarFiles = []string{"a.tfvars"} },
		func(target *Target, _ *PlanOptions) { target.BackendConfig = map[string]string{"workspace_dir": "w"} },
		func(_ *Target, options *PlanOptions) { options.Vars = map[string]json.RawMessage{"size": []byte("2")} },
		func(_ *Target, options *PlanOptions) { options.Target = []string{"terraform_data.x"} },
	} {
		target, options := fixture.newTarget("app"), PlanOptions{AllowSetCommands: true}
		addFlag(&target, &options)
		root, err := fixture.newEngine().Init(t.Context(), target)
		fixture.requireNoError(err)
		_, err = root.Plan(t.Context(), options)
		fixture.requireNoError(err)
		assertEqual(t, fixture.takeFakeCommands(), "plan show")
	}
}

func TestListEstateReads(t *testing.T) {
	fixture := newLiveFixture(t, "v0.22.0")
	for estateExpression, expected := range map[string]string{
		`"net"`:        "[{local.reads_estate net}] live-waves live-waves live-plan-set show",
		`lower("NET")`: "[] live-waves live-check live-waves plan show",
	} {
		config := "locals {\n  reads_estate = " + estateExpression + "\n}\n"
		fixture.writeFiles(map[string]string{"app/reads.tf": config})
		root, _ := fixture.planLiveRoot(PlanOptions{AllowSetCommands: true})
		planCommands := fixture.takeFakeCommands()
		reads, err := root.ListEstateReads(t.Context())
		fixture.requireNoError(err)
		assertEqual(t, fmt.Sprint(reads, " ", fixture.takeFakeCommands(), " ", planCommands), expected)
	}
}

func TestReadOnlyLiveCommands(t *testing.T) {
	fixture := newLiveFixture(t, "v0.15.0")
	root, plan := fixture.planLiveRoot(PlanOptions{IncludeAdoptionList: true})
	assertEqual(t, plan.Changed && plan.AdoptionList.Estate == "app", true)
	_, err := root.Apply(t.Context(), plan, 0)
	fixture.requireNoError(err)
	fixture.takeFakeCommands()
	plan, err = root.Plan(t.Context(), PlanOptions{IncludeAdoptionList: true})
	fixture.requireNoError(err)
	assertEqual(t, fmt.Sprint(plan.Changed, " ", fixture.takeFakeCommands()), "false live-plan")

	check, err := root.RunLiveCheck(t.Context())
	fixture.requireNoError(err)
	assertEqual(t, check.Blocked, false)
	fixture.writeFiles(map[string]string{"app/more.tf": `resource "terraform_data" "blocked" {}` + "\n"})
	check, err = root.RunLiveCheck(t.Context())
	fixture.requireNoError(err)
	assertEqual(t, check.ListBlockingReasons(), []string{"terraform_data.blocked: no-identity: nothing identifies it"})

	// With no endpoint, the fake can only print a warning.
	if _, err := root.ListLiveResources(t.Context(), false); !errors.Is(err, choudoufu.ErrIncompleteListing) {
		t.Errorf("ListLiveResources returned %v, expected ErrIncompleteListing", err)
	}

	fixture.writeFiles(map[string]string{"app/more.tf": "{"})
	_, err = root.RunLiveCheck(t.Context())
	fixture.assertContains(fixture.requireFailure(err).Error(), "live-check failed: exit status 1")
	_, err = root.ListLiveResources(t.Context(), false)
	fixture.assertContains(fixture.requireFailure(err).Error(), "live-ls failed: exit status 1")
	_, _, err = root.SurveyLiveSystem(t.Context(), PlanOptions{})
	fixture.assertContains(fixture.requireFailure(err).Error(), "live-plan failed: exit status 1")
}
