//go:build linux

package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/ops/spec"
)

// writeTwoResourceRoot writes the root "app". Its second resource is created after the first, with onCreate as the
// probe's behaviour.
func (f *engineFixture) writeTwoResourceRoot(onCreate string) *fakeHTTPBackend {
	backend := &fakeHTTPBackend{}
	f.publishProbe("1.0.0", "")
	f.writeFiles(map[string]string{"app/main.tf": probeRequirement + f.startHTTPBackend(backend) + fmt.Sprintf(`
resource "probe_resource" "first" {}
resource "probe_resource" "second" {
  on_create  = %q
  depends_on = [probe_resource.first]
}`, onCreate)})
	return backend
}

func (f *engineFixture) waitForCreation() {
	f.waitUntil("the resource is being created", func() bool { return len(f.listProbePIDs("waiting")) > 0 })
}

// applyAndInterrupt cancels the apply of target while a resource is being created, and returns the result of Apply.
func (f *engineFixture) applyAndInterrupt(target Target) (output string, err error) {
	root, plan := f.initAndPlan(f.newEngine(), target)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		output, err = root.Apply(ctx, plan, 0)
	}()
	f.waitForCreation()
	cancel()
	<-done
	return output, err
}

// killDuringApply applies the root "app" in a child process with env, and kills it while a resource is being created.
func (f *engineFixture) killDuringApply(env environment) {
	sluice := exec.Command(os.Args[0],
		string(f.options.Binary), f.options.EnginePath, f.options.RunDir, fmt.Sprint(f.options.DisableProviderProxy))
	sluice.Env = env.withValue(killedApplyVariable, f.getPath("app"))
	f.requireNoError(sluice.Start())
	f.waitForCreation()
	f.requireNoError(sluice.Process.Kill())
	_ = sluice.Wait() // The error only reports the kill.
}

// assertCleanShutdown checks that the state has resourceNames, that it is unlocked, and that every provider exits.
func (f *engineFixture) assertCleanShutdown(backend *fakeHTTPBackend, resourceNames ...string) {
	f.Helper()
	state, lock := backend.getContents()
	f.assertContains(state, resourceNames...)
	assertEqual(f.T, lock, "")
	f.waitUntil("every provider has exited", func() bool {
		for _, pid := range f.listProbePIDs("start") {
			if commandLine, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(commandLine) > 0 {
				return false
			}
		}
		return true
	})
}

func TestInterruptSavesTheStateAndReleasesTheLock(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		backend := fixture.writeTwoResourceRoot("wait")
		output, err := fixture.applyAndInterrupt(fixture.newTarget("app"))
		assertEqual(fixture.T, errors.Is(err, context.Canceled), true)
		assertEqual(fixture.T, strings.Count(output, "Interrupt received"), 1)
		fixture.assertContains(output, "Stopped while waiting")
		fixture.assertCleanShutdown(backend, `"first"`)
	})
}

func TestInterruptSavesAResourceThatStillFinishes(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		backend := fixture.writeTwoResourceRoot("finish")
		_, err := fixture.applyAndInterrupt(fixture.newTarget("app"))
		assertEqual(fixture.T, err == nil || errors.Is(err, context.Canceled), true)
		fixture.assertCleanShutdown(backend, `"first"`, `"second"`)
	})
}

func TestApplyThatSucceedsDespiteTheInterrupt(t *testing.T) {
	fixture := newFixture(t, spec.Tofu)
	fixture.wrapEngine(`
finish() { echo '{"@level":"info","type":"change_summary","changes":{"operation":"apply"}}'; exit 0; }
[ $1 = apply ] && { trap finish INT; echo "waiting $$" >>"$PROBE_LOG"; while :; do sleep 0.05; done; }`)
	fixture.writeFiles(map[string]string{"app/main.tf": minimalConfig})
	_, err := fixture.applyAndInterrupt(fixture.newTarget("app"))
	fixture.requireNoError(err)
}

func TestInterruptThroughTerragrunt(t *testing.T) {
	fixture := newTerragruntFixture(t)
	backend := fixture.writeTwoResourceRoot("wait")
	fixture.writeFiles(map[string]string{"app/terragrunt.hcl": ""})
	output, err := fixture.applyAndInterrupt(fixture.newUnitTarget("app"))
	assertEqual(t, errors.Is(err, context.Canceled), true)
	assertEqual(t, strings.Count(output, "Interrupt received"), 1)
	fixture.assertNotContains(output, "Two interrupts")
	fixture.assertCleanShutdown(backend, `"first"`)
}

func TestProviderCrashIsReported(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		backend := fixture.writeTwoResourceRoot("crash")
		root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
		output, err := root.Apply(fixture.Context(), plan, 0)
		assertEqual(fixture.T, errors.Is(err, context.Canceled), false)
		fixture.assertContains(output, "Plugin did not respond")
		fixture.assertCleanShutdown(backend, `"first"`)
		if fixture.options.DisableProviderProxy && fixture.options.Binary == spec.Tofu {
			return // OpenTofu can lose the output of a provider that it started itself.
		}
		fixture.assertContains(output, "panic: the probe was asked to crash", "main.probeResource.Create")
		diagnostics := fmt.Sprint(fixture.requireFailure(err).Diagnostics)
		fixture.assertContains(diagnostics, "The terraform-provider-probe_v1.0.0 plugin crashed!")
	})
}

func TestKilledSluiceLeavesNoProcessOrFile(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		backend := fixture.writeTwoResourceRoot("wait")
		tempDir, err := os.MkdirTemp("", "") // The path of t.TempDir is too long for a socket.
		fixture.requireNoError(err)
		fixture.Cleanup(func() { fixture.requireNoError(os.RemoveAll(tempDir)) })
		fixture.killDuringApply(fixture.env.withValue("TMPDIR", tempDir))
		fixture.waitUntil("the lock is released and every file is removed", func() bool {
			_, lock := backend.getContents()
			sockets, _ := os.ReadDir(tempDir)
			secrets, _ := os.ReadDir(fixture.options.RunDir)
			return lock == "" && len(sockets)+len(secrets) == 0
		})
		fixture.assertCleanShutdown(backend, `"first"`)
	})
}

func TestResourceBeingCreatedIsSavedWhenSluiceIsKilled(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		backend := fixture.writeTwoResourceRoot("finish")
		fixture.killDuringApply(fixture.env)
		fixture.waitUntil("the guard has removed the secret files", func() bool {
			secrets, _ := os.ReadDir(fixture.options.RunDir)
			return len(secrets) == 0
		})
		fixture.assertCleanShutdown(backend, `"first"`, `"second"`)
	})
}
