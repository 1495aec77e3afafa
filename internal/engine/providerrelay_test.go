package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// planOutcome is everything that a caller can observe of a root's plan.
type planOutcome struct {
	Plan                       map[string]any
	Text, ModulesDigest, Error string
	Providers                  map[string]string
	Summaries                  []string
}

// planAll plans targets concurrently, from clean directories, and returns their outcomes by name.
func (f *engineFixture) planAll(isRelayDisabled bool, targets []Target) map[string]planOutcome {
	f.options.DisableProviderProxy = isRelayDisabled
	engine := f.newEngine()
	outcomes := map[string]planOutcome{}
	var group sync.WaitGroup
	for _, target := range targets {
		f.requireNoError(os.RemoveAll(filepath.Join(target.Dir, ".terraform")))
		// Init rewrites the lock file, and the next call must start from the same one.
		lockPath := filepath.Join(target.Dir, lockFileName)
		defer f.writeFiles(map[string]string{lockPath: f.readFile(lockPath)})
		group.Go(func() {
			root, plan, err := tryInitAndPlan(f.Context(), engine, target)
			f.mu.Lock()
			defer f.mu.Unlock()
			outcomes[target.Name] = newPlanOutcome(root, plan, err)
		})
	}
	group.Wait()
	f.requireNoError(engine.Close())
	return outcomes
}

func newPlanOutcome(root *Root, plan *Plan, err error) planOutcome {
	if err != nil {
		outcome := planOutcome{Error: err.Error()}
		if failure, isFailure := err.(*Failure); isFailure { //nolint:errorlint // Callers get it unwrapped.
			for _, diagnostic := range failure.Diagnostics {
				outcome.Summaries = append(outcome.Summaries, fmt.Sprint(diagnostic))
			}
			slices.Sort(outcome.Summaries)
		}
		return outcome
	}
	outcome := planOutcome{Text: plan.Text, ModulesDigest: root.ModulesDigest, Providers: root.Providers}
	_ = json.Unmarshal(plan.JSON, &outcome.Plan) // A plan without changes has no JSON.
	delete(outcome.Plan, "timestamp")
	delete(outcome.Plan, "relevant_attributes") // Terraform orders these differently in each run.
	return outcome
}

// assertRelayChangesNothing plans each root in expectedTextByRoot with and without the relay. It checks that the two
// outcomes are equal and contain the expected text. A root that is not in targets gets the default target.
func (f *engineFixture) assertRelayChangesNothing(expectedTextByRoot map[string]string, targets ...Target) {
	f.Helper()
	for name := range expectedTextByRoot {
		if !slices.ContainsFunc(targets, func(target Target) bool { return target.Name == name }) {
			targets = append(targets, f.newTarget(name))
		}
	}
	withoutRelay, withRelay := f.planAll(true, targets), f.planAll(false, targets)
	assertEqual(f.T, withRelay, withoutRelay)
	for name, expectedText := range expectedTextByRoot {
		outcome := withRelay[name]
		f.assertContains(name+": "+outcome.Text+outcome.Error+fmt.Sprint(outcome.Summaries), expectedText)
	}
}

func TestRelayGivesTheSamePlansAndFailures(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		testenv.RequireProvider(fixture, "random")
		fixture.publishProbe("1.0.0", "")
		fixture.publishProbe("2.0.0", "")
		fixture.publishProbe("0.1.0", "")
		oldLock := fixture.generateLockFile(formatProbeRequirement("1.0.0"))
		tamperedLock := fixture.generateLockFile(formatProbeRequirement("0.1.0"))
		fixture.publishProbe("0.1.0", "tampered")
		const probeConfig = probeRequirement + probeResource
		const keyFileConfig = probeConfig + `provider "probe" { key_file = "key.json" }`
		fixture.writeFiles(map[string]string{
			"small/note.txt": "a relative file", "small/main.tf": `
data "local_file" "note" { filename = "note.txt" }
resource "random_pet" "x" {}
resource "null_resource" "x" { triggers = { note = data.local_file.note.content } }`,
			"aliases/main.tf": probeConfig + `
provider "probe" { label = "east" }
provider "probe" {
  alias = "west"
  label = "west"
}
resource "probe_resource" "west" { provider = probe.west }`,
			"function/main.tf": probeRequirement + `output "o" { value = provider::probe::uppercase("quiet") }`,

			"capped/main.tf":           `module "m" { source = "./m" }`,
			"capped/m/main.tf":         formatProbeRequirement("~> 1.0") + probeResource,
			"overridden/main.tf":       formatProbeRequirement("< 2") + probeResource,
			"overridden/a_override.tf": formatProbeRequirement(">= 1"),

			"old/main.tf": probeConfig, "old/" + lockFileName: oldLock,
			"stale-lock/main.tf": `output "unneeded" { value = 1 }`, "stale-lock/" + lockFileName: oldLock,
			"mismatch/main.tf": formatProbeRequirement(">= 2") + probeResource, "mismatch/" + lockFileName: oldLock,
			"tampered/main.tf": probeConfig, "tampered/" + lockFileName: tamperedLock,
			"bad-lock/main.tf": probeConfig, "bad-lock/" + lockFileName: "<<<<<<< ours",

			"invalid/main.tf": probeConfig + `provider "probe" { colour = "red" }`,
			"has-key/main.tf": keyFileConfig, "has-key/key.json": "{}", "no-key/main.tf": keyFileConfig,
			"reader/main.tf": probeConfig, "writer/main.tf": probeConfig, "revoked/main.tf": probeConfig,
			"removed/main.tf": `resource "random_pet" "x" {}`,
		})
		setupEngine := fixture.newEngine()
		fixture.initAndApply(setupEngine, fixture.newTarget("removed"))
		fixture.requireNoError(setupEngine.Close())
		fixture.writeFiles(map[string]string{"removed/main.tf": ""})
		expectedTextByRoot := map[string]string{
			"small":      "a relative file",
			"aliases":    "aliases  west",
			"function":   "QUIET",
			"old":        "v1.0.0 old",
			"capped":     "v1.0.0 capped",
			"overridden": "v2.0.0",
			"stale-lock": "unneeded",
			"removed":    "random_pet.x will be destroyed",
			"mismatch":   "init failed",
			"tampered":   "Failed to install provider",
			"bad-lock":   "init failed",
			"invalid":    "Unsupported argument",
			"has-key":    "will be created",
			"no-key":     "No key file",
			"reader":     "reader read",
			"writer":     "writer write",
			"revoked":    "Revoked credential",
		}
		fixture.assertRelayChangesNothing(expectedTextByRoot,
			fixture.newTarget("reader", "PROBE_CREDENTIAL=read"),
			fixture.newTarget("writer", "PROBE_CREDENTIAL=write"),
			fixture.newTarget("revoked", "PROBE_CREDENTIAL=revoked"))
		assertEqual(fixture.T, len(fixture.notices), 1) // The root "overridden" cannot use the relay.
	})
}

func TestProviderIsInstalledAndValidatedOnce(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.publishProbe("1.0.0", "")
		lock := fixture.generateLockFile(probeRequirement)
		listCommands := fixture.wrapEngine("")
		engine := fixture.newEngine()
		for _, name := range []string{"one", "two", "three"} {
			fixture.writeFiles(map[string]string{
				name + "/main.tf":         probeRequirement + probeResource + `provider "probe" { label = "same" }`,
				name + "/" + lockFileName: lock,
			})
			fixture.initAndPlan(engine, fixture.newTarget(name))
		}
		assertEqual(fixture.T, joinSubcommands(listCommands()), "init"+strings.Repeat(" init plan show", 3))
		assertEqual(fixture.T, len(fixture.listProbePIDs("validate")), 1)
		assertEqual(fixture.T, len(fixture.listProbePIDs("start")), 3)
		assertEqual(fixture.T, fixture.listProbePIDs("configure"), fixture.listProbePIDs("start"))
	})
}

func formatProbeRequirement(constraint string) string {
	return strings.Replace(probeRequirement, " }", fmt.Sprintf(", version = %q }", constraint), 1)
}

func TestRelayGivesTheSameAWSPlan(t *testing.T) {
	moto := testenv.StartMoto(t)
	aliasReplacer := strings.NewReplacer(`"aws" {`, "\"aws\" {\n alias = \"west\"", testenv.Region, "us-west-2")
	westProvider := aliasReplacer.Replace(moto.FormatProviderBlock())
	forEachEngine(t, func(fixture *engineFixture) {
		config := moto.FormatProviderBlock() + westProvider + `
data "aws_region" "west" { provider = aws.west }
resource "aws_sqs_queue" "x" {
  name = provider::aws::arn_parse("arn:aws:sqs:::from-${data.aws_region.west.region}").resource
}
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}`
		fixture.writeFiles(map[string]string{"app/main.tf": config})
		fixture.assertRelayChangesNothing(map[string]string{"app": "from-us-west-2"})
		assertEqual(fixture.T, fixture.notices, nil)
	})
}

func TestRelayForwardsAStreamingCall(t *testing.T) {
	fixture := newFixture(t, spec.Terraform)
	fixture.publishProbe("1.0.0", "")
	fixture.writeFiles(map[string]string{"app/main.tf": probeRequirement + `
action "probe_count" "x" {}
resource "probe_resource" "x" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.probe_count.x]
    }
  }
}`})
	fixture.assertRelayChangesNothing(map[string]string{"app": "1 to invoke"})
	_, output := fixture.initAndApply(fixture.newEngine(), fixture.newTarget("app"))
	fixture.assertContains(output, "counted one", "counted two", "counted three")
	assertEqual(t, fixture.notices, nil)
}

func TestCacheIsUsedButNotTrusted(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.publishProbe("1.0.0", "")
		fixture.writeFiles(map[string]string{
			"locked/main.tf":         probeRequirement + probeResource,
			"locked/" + lockFileName: fixture.generateLockFile(probeRequirement),
			"unlocked/main.tf":       probeRequirement + probeResource,
		})
		planInNewRun := func(name string) error {
			engine := fixture.newEngine()
			_, _, err := tryInitAndPlan(fixture.Context(), engine, fixture.newTarget(name))
			fixture.requireNoError(engine.Close())
			return err
		}
		fixture.requireNoError(planInNewRun("locked"))
		fixture.tamperWithCachedProbe()
		fixture.requireNoError(planInNewRun("unlocked"))
		fixture.requireNoError(planInNewRun("locked"))
		assertEqual(fixture.T, fixture.listProbePIDs("tampered"), nil)

		fixture.requireNoError(os.RemoveAll(filepath.Join(fixture.mirrorDir, probeAddress)))
		fixture.requireNoError(planInNewRun("locked"))
		assertEqual(fixture.T, fixture.requireFailure(planInNewRun("unlocked")).Command, "init")
	})
}

func TestProviderChangedAfterItsCheckIsRefused(t *testing.T) {
	fixture := newFixture(t, spec.Tofu)
	fixture.publishProbe("1.0.0", "")
	fixture.writeFiles(map[string]string{
		"app/main.tf":         probeRequirement + probeResource,
		"app/" + lockFileName: fixture.generateLockFile(probeRequirement),
	})
	root := fixture.initRoot(fixture.newEngine(), fixture.newTarget("app"))
	fixture.requireNoError(os.Truncate(fixture.getCachedProbePath(), 1))
	_, err := root.Plan(t.Context(), PlanOptions{})
	fixture.assertContains(fixture.requireFailure(err).Output, "changed after it was checked")
}

func TestModulesAreDownloadedOnce(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.publishProbe("1.0.0", "")
		formatCallWithOutput := func(name, source string) string {
			return formatModuleCall(name, source) + fmt.Sprintf("output \"path\" { value = module.%s.path }\n", name)
		}
		repository := testenv.NewCheckout(fixture, map[string]string{
			"net/main.tf":   formatCallWithOutput("inner", "../inner"),
			"inner/main.tf": probeRequirement + probeResource + `output "path" { value = path.module }`,
		})
		source := formatGitSource(repository.Origin, "net")
		fixture.writeFiles(map[string]string{
			"a/main.tf":         formatCallWithOutput("first", source),
			"b/main.tf":         formatCallWithOutput("outer", "./outer/"),
			"b/outer/main.tf":   formatCallWithOutput("second", source),
			"b/" + lockFileName: fixture.generateLockFile(probeRequirement),
		})
		fixture.assertRelayChangesNothing(map[string]string{
			"a": ".terraform/modules/first/inner", "b": ".terraform/modules/outer.second/inner",
		})
		planInCleanDirectory := func(engine *Engine, name string) *Root {
			fixture.requireNoError(os.RemoveAll(fixture.getPath(name + "/.terraform")))
			root, _ := fixture.initAndPlan(engine, fixture.newTarget(name))
			return root
		}
		engine := fixture.newEngine()
		oldDigest := planInCleanDirectory(engine, "a").ModulesDigest
		repository.WriteFiles(map[string]string{"inner/more.tf": "# moved"})
		repository.Commit("Move the branch")
		repository.Push()
		if planInCleanDirectory(fixture.newEngine(), "a").ModulesDigest == oldDigest {
			fixture.Error("the digest did not change with the module")
		}
		fixture.requireNoError(os.RemoveAll(repository.Origin))
		planInCleanDirectory(engine, "b")
		assertEqual(fixture.T, fixture.notices, nil)
	})
}

func TestNoRelayReasonIsReportedOnce(t *testing.T) {
	const localExec = "resource \"terraform_data\" \"x\" {\n provisioner \"local-exec\" { command = \"true\" }\n}"
	for reason, configureFixture := range map[string]func(*engineFixture){
		"dev_overrides": func(fixture *engineFixture) {
			fixture.writeCLIConfig(fmt.Sprintf(`dev_overrides { "example.test/sluice/other" = %q }`, fixture.mirrorDir))
		},
		"TF_REATTACH_PROVIDERS": func(fixture *engineFixture) {
			fixture.env = fixture.env.withValue("TF_REATTACH_PROVIDERS", "{}")
		},
		"TF_LOG": func(fixture *engineFixture) { fixture.env = fixture.env.withValue("TF_LOG", "error") },
		"tofu 1.8.0": func(fixture *engineFixture) {
			fixture.wrapEngine(`[ $1 = version ] && exec echo '{"terraform_version": "1.8.0"}'`)
		},
		"local-exec": func(fixture *engineFixture) { fixture.writeFiles(map[string]string{"a/run.tf": localExec}) },
	} {
		fixture := newFixture(t, spec.Tofu)
		fixture.publishProbe("1.0.0", "")
		const config = probeRequirement + probeResource
		fixture.writeFiles(map[string]string{"a/main.tf": config, "b/main.tf": config})
		configureFixture(fixture)
		engine := fixture.newEngine()
		root, _ := fixture.initAndPlan(engine, fixture.newTarget("a"))
		fixture.initAndPlan(engine, fixture.newTarget("b"))
		assertEqual(t, len(root.servedPackages), 0)
		assertEqual(t, len(fixture.notices), 1)
		fixture.assertContains(fmt.Sprint(fixture.notices), reason)
	}
}
