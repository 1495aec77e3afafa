package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/ops/spec"
)

func TestBuildArgs(t *testing.T) {
	intent := Intent{Destroy: true, Replace: []string{"a.b"}, Target: []string{"c.d", "e.f"}}
	for _, test := range []struct {
		args     []string
		expected string
	}{
		{buildInitArgs(Target{}, ""), "init -input=false -no-color"},
		{
			buildInitArgs(Target{Upgrade: true, Reconfigure: true}, "b"),
			"init -input=false -no-color -upgrade -reconfigure -backend-config=b",
		},
		{buildPlanArgs("p", 0), "plan -input=false -no-color -detailed-exitcode -lock=false -out=p"},
		{buildPlanArgs("p", 5*time.Minute), "plan -input=false -no-color -detailed-exitcode -lock-timeout=5m0s -out=p"},
		{buildApplyArgs("p", 0), "apply -input=false -no-color -lock-timeout=0s p"},
		{buildJSONArgs("show", "p"), "show -json -no-color p"},
		{buildVarFileArgs([]string{"a", "b"}), "-var-file=a -var-file=b"},
		{buildUnlockArgs("id"), "force-unlock -force -no-color id"},
		{buildUnlockArgs("-12"), "force-unlock -force -no-color -- -12"},
		{intent.buildArgs(), "-destroy -replace=a.b -target=c.d -target=e.f"},
	} {
		assertEqual(t, strings.Join(test.args, " "), test.expected)
	}
}

func TestIntentString(t *testing.T) {
	assertEqual(t, Intent{}.String(), "")
	assertEqual(t, Intent{Destroy: true, Target: []string{`a.b["x=y"]`}}.String(), `destroy, target "a.b[\"x=y\"]"`)
}

func TestFlagsFollowTheSubcommand(t *testing.T) {
	engine := &Engine{options: Options{EnginePath: "tofu", TerragruntPath: "terragrunt"}}
	for _, test := range []struct {
		isUnit         bool
		args, expected string
	}{
		{false, "apply -no-color file", "tofu apply -flag -no-color file"},
		{false, "state push file", "tofu state push -flag file"},
		{false, "state -help", "tofu state -flag -help"},
		{true, "state push file", "terragrunt run -- state push -flag file"},
	} {
		root := &Root{engine: engine, target: Target{Terragrunt: test.isUnit}}
		cmd := root.newCommand(strings.Fields(test.args)).withFlags("-flag")
		assertEqual(t, cmd.executable+" "+strings.Join(cmd.args, " "), test.expected)
	}
}

func TestSelectOutputFormat(t *testing.T) {
	for _, test := range []struct {
		binary   spec.Binary
		release  string
		cmd      command
		expected outputFormat
	}{
		{spec.Terraform, "1.8.5", command{subcommand: "init"}, textOutput},
		{spec.Terraform, "1.9.0", command{subcommand: "init"}, eventOutput},
		{spec.Tofu, "1.11.0", command{subcommand: "plan"}, eventOutput},
		{spec.Tofu, "1.11.0", command{subcommand: "plan", needsText: true}, textOutput},
		{spec.Tofu, "1.12.0", command{subcommand: "plan", needsText: true}, textAndEventOutput},
		{spec.Tofu, "1.12.0", command{subcommand: "show"}, textOutput},
	} {
		root := &Root{engine: &Engine{options: Options{Binary: test.binary}, version: test.release}}
		if actual := root.selectOutputFormat(test.cmd); actual != test.expected {
			t.Errorf("%s %s %s: format %d, expected %d",
				test.binary, test.release, test.cmd.subcommand, actual, test.expected)
		}
	}
}

func TestEnvironmentUsesTheLastValueAndIsNeverModified(t *testing.T) {
	env := environment{"A=1", "AB=2", "A=3"}
	assertEqual(t, env.getValue("A"), "3")
	assertEqual(t, env.withValue("A", "4"), environment{"AB=2", "A=4"})
	assertEqual(t, env.withValue("A", ""), environment{"AB=2"})
	assertEqual(t, env, environment{"A=1", "AB=2", "A=3"})
}

func TestSatisfiesConstraint(t *testing.T) {
	for constraint, expected := range map[string]bool{
		"~> 6": true, "~> 5": false, "~> 6.4": true, "~> 6.45.0": false,
		">= 5, < 7, != 6.1.0": true, "6.46.0": true, "nonsense": false,
	} {
		if actual := satisfiesConstraint("6.46.0", constraint); actual != expected {
			t.Errorf("satisfiesConstraint(6.46.0, %q) = %t, expected %t", constraint, actual, expected)
		}
	}
}
