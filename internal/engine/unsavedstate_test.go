//go:build linux

package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// fakeHTTPBackend is a server for the http backend. If failsAtNextWrite is set, that write starts an outage, during
// which every request fails.
type fakeHTTPBackend struct {
	mu                           sync.Mutex
	state, lock                  string
	failsAtNextWrite, isInOutage bool
}

func (b *fakeHTTPBackend) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	body, _ := io.ReadAll(request.Body)
	b.isInOutage = b.isInOutage || b.failsAtNextWrite && request.Method == http.MethodPost
	switch {
	case b.isInOutage:
		writer.WriteHeader(http.StatusForbidden)
	case request.Method == "LOCK" && b.lock != "":
		writer.WriteHeader(http.StatusLocked)
		_, _ = io.WriteString(writer, b.lock)
	case request.Method == "LOCK":
		b.lock = string(body)
	case request.Method == "UNLOCK":
		b.lock = ""
	case request.Method == http.MethodGet:
		_, _ = io.WriteString(writer, b.state)
	default:
		b.state = string(body)
	}
}

func (b *fakeHTTPBackend) runLocked(action func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	action()
}

func (b *fakeHTTPBackend) endOutage() {
	b.runLocked(func() { b.failsAtNextWrite, b.isInOutage = false, false })
}

func (b *fakeHTTPBackend) getContents() (state, lock string) {
	b.runLocked(func() { state, lock = b.state, b.lock })
	return state, lock
}

// writeFailingRoot writes the root "app" with extraConfig. Its backend starts an outage at the first write.
func (f *engineFixture) writeFailingRoot(extraConfig string) *fakeHTTPBackend {
	backend := &fakeHTTPBackend{failsAtNextWrite: true}
	const resource = `resource "terraform_data" "first" { input = "first-value" }`
	f.writeFiles(map[string]string{"app/main.tf": f.startHTTPBackend(backend) + "\n" + resource + "\n" + extraConfig})
	return backend
}

func (f *engineFixture) applyWithUnsavedState(target Target) (root *Root, state *UnsavedState, output string) {
	f.Helper()
	root, plan := f.initAndPlan(f.newEngine(), target)
	output, err := root.Apply(f.Context(), plan, 0)
	unsaved, isUnsaved := errors.AsType[*UnsavedStateError](err)
	if !isUnsaved {
		f.Fatalf("Apply returned %v, expected an UnsavedStateError:\n%s", err, output)
	}
	return root, unsaved.State, output
}

func (f *engineFixture) requirePush(root *Root, state *UnsavedState) {
	f.Helper()
	f.requireNoError(root.PushState(f.Context(), state))
}

func TestPushStateReleasesTheLockOfItsOwnApply(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		backend := fixture.writeFailingRoot("")
		root, state, _ := fixture.applyWithUnsavedState(fixture.newTarget("app"))
		assertEqual(fixture.T, []bool{state.Applied, state.Partial, state.Lock != nil}, []bool{true, false, true})
		if root.PushState(fixture.Context(), state) == nil {
			fixture.Fatal("PushState succeeded during the outage")
		}
		backend.endOutage()
		fixture.requirePush(root, state)
		stored, lock := backend.getContents()
		fixture.assertContains(stored, "first-value")
		assertEqual(fixture.T, lock, "")
	})
}

func TestPushStateRespectsAnotherHolderAndANewerState(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		backend := fixture.writeFailingRoot("")
		backend.endOutage()
		root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
		_, err := root.Apply(fixture.Context(), plan, 0)
		fixture.requireNoError(err)
		fixture.writeFiles(map[string]string{"app/second.tf": `resource "terraform_data" "second" {}`})
		backend.runLocked(func() { backend.failsAtNextWrite = true })
		root, state, _ := fixture.applyWithUnsavedState(fixture.newTarget("app"))
		backend.endOutage()

		const otherLock = `{"ID":"other","Operation":"OperationTypeApply","Who":"reviewer@laptop"}`
		backend.runLocked(func() { backend.lock = otherLock })
		state.Lock = nil // As after an apply that released its lock.
		err = root.PushState(fixture.Context(), state)
		_, lock := backend.getContents()
		assertEqual(fixture.T, []any{err != nil, lock}, []any{true, otherLock})

		// One later write has a serial that "state push" would overwrite in OpenTofu.
		stored, _ := backend.getContents()
		var fields map[string]any
		edited := strings.ReplaceAll(stored, "first-value", "newer-value")
		fixture.requireNoError(json.Unmarshal([]byte(edited), &fields))
		fields["serial"] = state.Base.Serial + 1
		newer, err := json.Marshal(fields)
		fixture.requireNoError(err)
		backend.runLocked(func() { backend.state, backend.lock = string(newer), "" })
		if err := root.PushState(fixture.Context(), state); !errors.Is(err, ErrStateConflict) {
			fixture.Fatalf("PushState returned %v, expected ErrStateConflict", err)
		}

		backend.runLocked(func() { backend.state = stored })
		fixture.requirePush(root, state)
		stored, _ = backend.getContents()
		fixture.assertContains(stored, `"second"`)
	})
}

func TestPrintedStateIsRemovedFromTheOutput(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		backend := fixture.writeFailingRoot("")
		fixture.requireNoError(os.Mkdir(fixture.getPath("app/"+erroredStateFile), 0o755))
		root, state, output := fixture.applyWithUnsavedState(fixture.newTarget("app"))
		if strings.Contains(output, "first-value") || strings.Contains(output, "lineage") {
			fixture.Errorf("the output has the state:\n%s", output)
		}
		backend.endOutage()
		fixture.requirePush(root, state)
		stored, _ := backend.getContents()
		fixture.assertContains(stored, "first-value")
	})
}

func TestPushStateEncryptsAgain(t *testing.T) {
	const encryption = `
variable "passphrase" { type = string }
terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase = "${var.passphrase}${file("${path.module}/../suffix")}"
      iterations = 200000
    }
    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
    state {
      method   = method.aes_gcm.main
      enforced = true
    }
    plan { method = method.aes_gcm.main }
  }
}`
	for name, isUnit := range map[string]bool{"root": false, "unit": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture := newFixture(t, spec.Tofu)
			config := encryption
			if isUnit {
				// Terragrunt runs the engine in a copy of the unit, where the relative path does not resolve.
				config = strings.Replace(encryption, "${path.module}/..", fixture.dir, 1)
			}
			backend := fixture.writeFailingRoot(config)
			fixture.writeFiles(map[string]string{
				"suffix": "battery-staple", "app/key.tfvars": `passphrase = "correct-horse"`,
			})
			target := fixture.newTarget("app")
			if isUnit {
				fixture.writeFiles(map[string]string{"app/terragrunt.hcl": `inputs = { passphrase = "correct-horse" }`})
				fixture.options.TerragruntPath = testenv.RequireTool(t, "terragrunt")
				target.Terragrunt = true
			} else {
				target.VarFiles = []string{"key.tfvars"}
			}
			root, state, _ := fixture.applyWithUnsavedState(target)
			fixture.assertContains(string(state.Content), "encrypted_data")
			backend.endOutage()
			fixture.requirePush(root, state)
			stored, _ := backend.getContents()
			fixture.assertContains(stored, "encrypted_data")
			pulled, err := root.pullState(t.Context(), nil, nil)
			fixture.requireNoError(err)
			fixture.assertContains(string(pulled), "first-value")
		})
	}
}

// No release build can be made to panic, so a wrapper does what OpenTofu 1.13's panic handler does.
func TestStateAfterAPanicIsNeverPushed(t *testing.T) {
	const writeState = `echo '{"version":4,"lineage":"","serial":1,"resources":[]}' >errored.tfstate`
	for name, script := range map[string]string{"partial state": writeState, "no state": ":"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture := newFixture(t, spec.Tofu)
			fixture.writeFailingRoot("").endOutage()
			const crash = `echo "OPENTOFU CRASH" >&2; exit 11`
			listCommands := fixture.wrapEngine(`if [ "$1" = apply ]; then ` + script + `; ` + crash + `; fi`)
			root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newTarget("app"))
			_, err := root.Apply(t.Context(), plan, 0)
			expected := ErrCrashed
			if unsaved, isUnsaved := errors.AsType[*UnsavedStateError](err); isUnsaved {
				fixture.assertContains(string(unsaved.State.Content), "lineage")
				err = root.PushState(t.Context(), unsaved.State)
				expected = ErrPartialState
			}
			assertEqual(t, errors.Is(expected, ErrPartialState), script == writeState)
			if !errors.Is(err, expected) || strings.Contains(fmt.Sprint(listCommands()), "state push") {
				t.Errorf("the error is %v after %v, expected %v and no push", err, listCommands(), expected)
			}
		})
	}
}
