package engine

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/ops/spec"
)

func TestFailedPlanHasDetailsAndItsErroredPlan(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		message := strings.Repeat("A message that is longer than a line. ", 4) + "\n\nError: no diagnostic of its own"
		fixture.writeFiles(map[string]string{"app/main.tf": fmt.Sprintf(`resource "terraform_data" "first" {
  input = sensitive("s3cret")
}
resource "terraform_data" "second" {
  lifecycle {
    precondition {
      condition     = terraform_data.first.triggers_replace != null
      error_message = %q
    }
  }
}`, message)})
		_, _, err := tryInitAndPlan(fixture.Context(), fixture.newEngine(), fixture.newTarget("app"))
		failure := fixture.requireFailure(err)
		summary := Diagnostic{Summary: "Resource precondition failed", File: "main.tf", Line: 7}
		assertEqual(fixture.T, failure.Diagnostics, []Diagnostic{summary})
		detail := DiagnosticDetail{Diagnostic: summary, Severity: SeverityError, Detail: message}
		assertEqual(fixture.T, failure.Details, []DiagnosticDetail{detail})
		fixture.assertContains(failure.Output, "Error: Resource precondition failed", "on main.tf line 7")
		fixture.assertContains(failure.Output, "triggers_replace is null", message)
		fixture.assertNotContains(failure.Output, "@level")
		fixture.assertContains(string(failure.PlanJSON), `"errored":true`, "s3cret")
	})
}

func TestSummaryKeepsEveryLine(t *testing.T) {
	const line = `{"@level":"error","diagnostic":{"severity":"error","summary":"No bucket.\n\nNoSuchBucket\n"}}`
	events := decodeEvents([]byte("from a hook" + line + "\n"))
	failure := newFailure("plan", commandResult{format: eventOutput, events: events})
	assertEqual(t, failure.Diagnostics, []Diagnostic{{Summary: "No bucket.\n\nNoSuchBucket"}})
	assertEqual(t, failure.Output, "from a hook\n\nError: No bucket.\n\nNoSuchBucket\n")
}

func TestTextDiagnosticsLeaveValuesOutOfTheDetail(t *testing.T) {
	for name, text := range map[string]string{
		"engine": "\nError: No bucket.\n\nNoSuchBucket\n\n  with a.b,\n" +
			"  on main.tf line 2, in resource \"a\" \"b\":\n" +
			"   2:   name = var.name\n    ├────────────────\n    │ var.name is \"s3cret\"\n\nThe detail.\n",
		"terragrunt": "ERRO[0000] Error: No bucket.\n\nNoSuchBucket\n" +
			"ERRO[0000]   with a.b,\nERRO[0000]   on main.tf line 2:\n" +
			"ERRO[0000]    2:   name = var.name\n" +
			"ERRO[0000] with var.name as \"s3cret\".\nERRO[0000] The detail.\n",
	} {
		t.Run(name, func(t *testing.T) {
			assertEqual(t, newFailure("init", commandResult{stderr: []byte(text)}).Details, []DiagnosticDetail{{
				Diagnostic: Diagnostic{Summary: "No bucket.\n\nNoSuchBucket", File: "main.tf", Line: 2},
				Severity:   SeverityError, Detail: "The detail.", Address: "a.b",
			}})
		})
	}
}

func TestRepeatedWarningsAreShownOnce(t *testing.T) {
	var warnings []engineDiagnostic
	for _, summary := range []string{"Deprecated", summaryCheckFailed, "Deprecated", summaryCheckFailed, "Deprecated"} {
		warning := engineDiagnostic{Severity: SeverityWarning, Summary: summary}
		warning.Range.Filename = "main.tf"
		warnings = append(warnings, warning)
	}
	text := formatDiagnostics(warnings)
	assertEqual(t, strings.Count(text, "Deprecated"), 1)
	assertEqual(t, strings.Count(text, "and 2 more"), 1)
	assertEqual(t, strings.Count(text, summaryCheckFailed), 2)
}

func TestApplyLogAndFailedChecks(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		listCommands := fixture.wrapEngine("")
		fixture.writeFiles(map[string]string{"app/main.tf": `check "certificate" {
  assert {
    condition     = terraform_data.days.input > 30
    error_message = "The certificate expires."
  }
}
check "unknown_until_apply" {
  assert {
    condition     = terraform_data.days.id != ""
    error_message = "No ID."
  }
}
resource "terraform_data" "days" {
  input = 3
  provisioner "local-exec" { command = "echo provisioned" }
}
output "url" { value = "a&b" }
output "password" {
  value     = "s3cret"
  sensitive = true
}`})
		expected := []Diagnostic{{Summary: "check.certificate: The certificate expires.", File: "main.tf", Line: 3}}
		root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
		assertEqual(fixture.T, plan.FailedChecks, expected)
		fixture.assertContains(plan.Text, "terraform_data.days will be created")
		fixture.assertContains(plan.Text, "Warning: Check block assertion failed")
		log, err := root.Apply(fixture.Context(), plan, 0)
		fixture.requireNoError(err)
		fixture.assertContains(log, "(local-exec): provisioned", "Apply complete!")
		fixture.assertContains(log, `url = "a&b"`, "password = <sensitive>")
		fixture.assertNotContains(log, "@level", "s3cret")

		plan, err = root.Plan(fixture.Context(), PlanOptions{})
		fixture.requireNoError(err)
		assertEqual(fixture.T, plan.Changed, false)
		assertEqual(fixture.T, plan.FailedChecks, expected)
		assertEqual(fixture.T, joinSubcommands(listCommands()), "init plan show apply plan show")

		fixture.writeFiles(map[string]string{"app/scoped.tf": `check "scoped" {
  data "terraform_remote_state" "other" {
    backend = "local"
    config  = { path = "missing.tfstate" }
  }
  assert {
    condition     = data.terraform_remote_state.other.backend != ""
    error_message = "Unused."
  }
}`})
		plan, err = root.Plan(fixture.Context(), PlanOptions{})
		fixture.requireNoError(err)
		failedChecks := fmt.Sprint(plan.FailedChecks)
		fixture.assertContains(failedChecks, "check.certificate", "check.scoped: Unable to find remote state")
	})
}

// The script imitates OpenTofu 1.12, whose -json-into writes the events of -json in addition to the usual text.
func TestPlanWithAnEventFileNeedsOneShow(t *testing.T) {
	t.Parallel()
	fixture := newFixture(t, spec.Tofu)
	fixture.options.DisableProviderProxy = true
	listCommands := fixture.wrapEngine(fmt.Sprintf(`case "$1 $2" in
"version -json") echo '{"terraform_version": "1.12.0"}'; exit;;
"plan -json-into="*) file=${2#*=}; shift 2; %q plan -json "$@" >"$file"; set -- plan "$@";;
esac`, fixture.options.EnginePath))
	fixture.writeFiles(map[string]string{"app/main.tf": minimalConfig})
	root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
	fixture.assertContains(plan.Text, "+ o = 1")
	assertEqual(t, joinSubcommands(listCommands()), "init plan show")

	fixture.writeFiles(map[string]string{"app/main.tf": `output "o" { value = var.missing }`})
	_, err := root.Plan(t.Context(), PlanOptions{})
	expected := []Diagnostic{{Summary: "Reference to undeclared input variable", File: "main.tf", Line: 1}}
	assertEqual(t, fixture.requireFailure(err).Diagnostics, expected)
	assertEqual(t, len(fixture.requireFailure(err).Details), 1)
}

func TestSecondPlanIsUsedIfItSucceeds(t *testing.T) {
	t.Parallel()
	fixture := newFixture(t, spec.Tofu)
	listCommands := fixture.wrapEngine(`[ "$1" = plan ] && [ "$2" != -json ] && exit 1`)
	fixture.writeFiles(map[string]string{"app/main.tf": minimalConfig})
	_, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
	fixture.assertContains(plan.Text, "+ o = 1")
	assertEqual(t, joinSubcommands(listCommands()), "init plan plan show show")
}

func TestInitWithMigrateState(t *testing.T) {
	t.Parallel()
	fixture := newFixture(t, spec.Terraform)
	fixture.writeFiles(map[string]string{"app/main.tf": minimalConfig})
	_, err := fixture.newEngine().Init(t.Context(), fixture.newTarget("app", "TF_CLI_ARGS_init=-migrate-state"))
	fixture.requireNoError(err)
}

func TestApplyThatExitsZeroWithoutASummaryFails(t *testing.T) {
	t.Parallel()
	fixture := newFixture(t, spec.Tofu)
	fixture.wrapEngine(`[ $1 = apply ] && exit 0`)
	fixture.writeFiles(map[string]string{"app/main.tf": minimalConfig})
	root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
	_, err := root.Apply(t.Context(), plan, 0)
	assertEqual(t, errors.Is(err, ErrSkipped), true)
}
