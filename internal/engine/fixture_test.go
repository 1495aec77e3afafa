package engine

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The probe is the test provider in testdata/probe.
const (
	probeAddress     = "example.test/sluice/probe"
	probeRequirement = `terraform {
  required_providers {
    probe = { source = "` + probeAddress + `" }
  }
}
`
	probeResource = `resource "probe_resource" "x" {}` + "\n"

	platform = runtime.GOOS + "_" + runtime.GOARCH
)

var (
	probeExecutable, _ = filepath.Abs("../../bin/test/probe")
	errProbeBuild      error
)

func TestMain(m *testing.M) {
	if rootDir := os.Getenv(killedApplyVariable); rootDir != "" {
		applyUntilKilled(rootDir)
	}
	flag.Parse()
	if !testing.Short() {
		// The first build needs the network, so it runs before the tests enter their network namespace.
		errProbeBuild = buildProbe()
	}
	os.Exit(testenv.RunIsolated(m))
}

func buildProbe() error {
	build := exec.Command(
		"go", "build", "-C", "testdata/probe", "-buildvcs=false", "-ldflags=-s -w", "-o", probeExecutable, ".")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the probe provider: %w\n%s", err, output)
	}
	return nil
}

// engineFixture is a directory of roots, with the options and the environment to run an engine on them.
type engineFixture struct {
	*testing.T
	options Options
	dir     string
	env     environment
	// mirrorDir is the filesystem mirror of the probe, and probeLogPath is the file to which the probe logs its events.
	mirrorDir, probeLogPath string

	mu      sync.Mutex
	notices []string
}

// forEachEngine runs test for OpenTofu and for Terraform, in parallel.
func forEachEngine(t *testing.T, test func(*engineFixture)) {
	for _, binary := range []spec.Binary{spec.Tofu, spec.Terraform} {
		t.Run(string(binary), func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, binary))
		})
	}
}

// forEachEngineAndRelayMode runs test for each engine, with and without the provider relay.
func forEachEngineAndRelayMode(t *testing.T, test func(*engineFixture)) {
	for name, isRelayDisabled := range map[string]bool{"direct": true, "relay": false} {
		t.Run(name, func(t *testing.T) {
			forEachEngine(t, func(fixture *engineFixture) {
				fixture.options.DisableProviderProxy = isRelayDisabled
				test(fixture)
				assertEqual(fixture.T, fixture.notices, nil)
			})
		})
	}
}

func newFixture(t *testing.T, binary spec.Binary) *engineFixture {
	fixture := &engineFixture{
		T: t, dir: filepath.Join(t.TempDir(), "my café"),
		mirrorDir: t.TempDir(), probeLogPath: filepath.Join(t.TempDir(), "events"),
	}
	fixture.options = Options{
		Binary: binary, EnginePath: testenv.RequireTool(t, string(binary)),
		RunDir: t.TempDir(), CacheDir: t.TempDir(), OnNotice: fixture.recordNotice,
	}
	fixture.env = environment(testenv.NewEngineEnv(t)).withValue("PROBE_LOG", fixture.probeLogPath)
	fixture.writeCLIConfig("")
	return fixture
}

// newFileFixture returns a fixture that only has a directory, for a test that runs no engine.
func newFileFixture(t *testing.T) *engineFixture { return &engineFixture{T: t, dir: t.TempDir()} }

func (f *engineFixture) recordNotice(message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notices = append(f.notices, message)
}

// writeCLIConfig writes the engine's CLI configuration, with extraMethods in its provider_installation block.
func (f *engineFixture) writeCLIConfig(extraMethods string) {
	const format = "provider_installation {\n%s\n" +
		"  filesystem_mirror { path = %q }\n  filesystem_mirror { path = %q }\n}\n"
	config := fmt.Appendf(nil, format, extraMethods, testenv.GetProviderMirror(), f.mirrorDir)
	f.requireNoError(os.WriteFile(f.env.getValue("TF_CLI_CONFIG_FILE"), config, 0o600))
}

// publishProbe adds a version of the probe to the mirror, as an archive so that the engine must unpack it.
// appendedBytes are added to the executable, to change its hash.
func (f *engineFixture) publishProbe(version, appendedBytes string) {
	f.requireNoError(errProbeBuild)
	executable, err := os.ReadFile(probeExecutable)
	f.requireNoError(err)
	f.requireNoError(os.MkdirAll(filepath.Join(f.mirrorDir, probeAddress), 0o755))
	file, err := os.Create(f.getProbeArchivePath(version))
	f.requireNoError(err)
	archive := zip.NewWriter(file)
	header := &zip.FileHeader{Name: "terraform-provider-probe_v" + version}
	header.SetMode(0o755)
	entry, err := archive.CreateHeader(header)
	f.requireNoError(err)
	_, err = entry.Write(append(executable, appendedBytes...))
	f.requireNoError(errors.Join(err, archive.Close(), file.Close()))
}

func (f *engineFixture) getProbeArchivePath(version string) string {
	return filepath.Join(f.mirrorDir, probeAddress, "terraform-provider-probe_"+version+"_"+platform+".zip")
}

// getCachedProbePath returns the path of the executable of probe 1.0.0 in CacheDir.
func (f *engineFixture) getCachedProbePath() string {
	packageDir := filepath.Join(f.options.CacheDir, "providers", probeAddress, "1.0.0", platform)
	return filepath.Join(packageDir, "terraform-provider-probe_v1.0.0")
}

// tamperWithCachedProbe replaces the cached probe with a script that logs the event "tampered" if it is run.
func (f *engineFixture) tamperWithCachedProbe() {
	const script = "#!/bin/sh\necho \"tampered $$\" >>\"$PROBE_LOG\"\n"
	f.requireNoError(os.WriteFile(f.getCachedProbePath(), []byte(script), 0o755))
}

// generateLockFile returns the lock file that the engine writes for config without Sluice.
func (f *engineFixture) generateLockFile(config string) string {
	dir := f.TempDir()
	f.requireNoError(os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o600))
	testenv.RunTool(f, dir, f.env, string(f.options.Binary), "init")
	return f.readFile(filepath.Join(dir, lockFileName))
}

func (f *engineFixture) writeFiles(contentByName map[string]string) {
	for name, content := range contentByName {
		f.requireNoError(os.MkdirAll(filepath.Dir(f.getPath(name)), 0o755))
		f.requireNoError(os.WriteFile(f.getPath(name), []byte(content), 0o644))
	}
}

func (f *engineFixture) getPath(name string) string { return makeAbsolute(f.dir, name) }

// readFile returns "" for a missing file.
func (f *engineFixture) readFile(name string) string {
	data, _ := os.ReadFile(f.getPath(name))
	return string(data)
}

// writeExecutable writes script from a child process. If this process held the file open while another test forked,
// running it would fail with ETXTBSY.
func (f *engineFixture) writeExecutable(path, script string) {
	f.requireNoError(exec.Command("sh", "-c", `printf %s "$1" >"$2" && chmod +x "$2"`, "sh", script, path).Run())
}

// wrapEngine makes script run before each engine command. listCommands returns the arguments of each command so far,
// except the first, which is the version check.
func (f *engineFixture) wrapEngine(script string) (listCommands func() []string) {
	dir := f.TempDir()
	wrapperPath, logPath := filepath.Join(dir, string(f.options.Binary)), filepath.Join(dir, "log")
	const format = "#!/bin/sh\nlog=%q\necho \"$*\" >>\"$log\"\n%s\nexec %q \"$@\"\n"
	f.writeExecutable(wrapperPath, fmt.Sprintf(format, logPath, script, f.options.EnginePath))
	f.options.EnginePath = wrapperPath
	return func() []string { return strings.Split(strings.TrimSpace(f.readFile(logPath)), "\n")[1:] }
}

// joinSubcommands joins the first word of each command with spaces.
func joinSubcommands(commands []string) string {
	var subcommands []string
	for _, command := range commands {
		subcommands = append(subcommands, strings.Fields(command)[0])
	}
	return strings.Join(subcommands, " ")
}

// startServer serves handler until the test ends, and returns its URL.
func (f *engineFixture) startServer(handler http.Handler) string {
	server := httptest.NewServer(handler)
	f.Cleanup(server.Close)
	return server.URL
}

// startHTTPBackend serves handler, and returns a terraform block that uses it as an http backend with locking.
func (f *engineFixture) startHTTPBackend(handler http.Handler) string {
	return fmt.Sprintf(`
terraform {
  backend "http" {
    address        = %[1]q
    lock_address   = %[1]q
    unlock_address = %[1]q
  }
}`, f.startServer(handler))
}

func (f *engineFixture) newEngine() *Engine {
	engine, err := New(f.Context(), f.options)
	f.requireNoError(err)
	engine.initRetryInterval = time.Millisecond
	f.Cleanup(func() { f.requireNoError(engine.Close()) })
	return engine
}

func (f *engineFixture) newTarget(name string, extraEnv ...string) Target {
	getEnvironment := func(context.Context) ([]string, error) { return slices.Concat(f.env, extraEnv), nil }
	return Target{Name: name, Dir: f.getPath(name), GetEnvironment: getEnvironment}
}

func tryInitAndPlan(ctx context.Context, engine *Engine, target Target) (*Root, *Plan, error) {
	root, err := engine.Init(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	plan, err := root.Plan(ctx, PlanOptions{})
	return root, plan, err
}

func (f *engineFixture) initAndPlan(engine *Engine, target Target) (*Root, *Plan) {
	f.Helper()
	root, plan, err := tryInitAndPlan(f.Context(), engine, target)
	f.requireNoError(err)
	return root, plan
}

func (f *engineFixture) initAndApply(engine *Engine, target Target) (root *Root, output string) {
	f.Helper()
	root, plan := f.initAndPlan(engine, target)
	output, err := root.Apply(f.Context(), plan, time.Second)
	f.requireNoError(err)
	return root, output
}

func (f *engineFixture) requireFailure(err error) *Failure {
	f.Helper()
	failure, isFailure := errors.AsType[*Failure](err)
	if !isFailure {
		f.Fatalf("the error is %v, expected a Failure", err)
	}
	return failure
}

func (f *engineFixture) requireNoError(err error) {
	f.Helper()
	if failure, isFailure := errors.AsType[*Failure](err); isFailure {
		f.Fatal(err, "\n", failure.Output)
	}
	if err != nil {
		f.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func (f *engineFixture) assertContains(text string, substrings ...string) {
	f.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			f.Errorf("%q is missing from:\n%s", substring, text)
		}
	}
}

func (f *engineFixture) assertNotContains(text string, substrings ...string) {
	f.Helper()
	for _, substring := range substrings {
		if strings.Contains(text, substring) {
			f.Errorf("unexpected %q in:\n%s", substring, text)
		}
	}
}

// listProbePIDs returns a PID for each time that the probe logged event.
func (f *engineFixture) listProbePIDs(event string) []string {
	var pids []string
	for line := range strings.Lines(f.readFile(f.probeLogPath)) {
		if pid, isEvent := strings.CutPrefix(strings.TrimSpace(line), event+" "); isEvent {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (f *engineFixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timeout waiting until %s", description)
		}
	}
}

// killedApplyVariable has the directory of a root. The test binary then applies it, as a Sluice that will be killed.
const killedApplyVariable = "SLUICE_TEST_APPLY"

// applyUntilKilled takes its options from the arguments that killDuringApply passes.
func applyUntilKilled(rootDir string) {
	ctx := context.Background()
	engine, err := New(ctx, Options{
		Binary: spec.Binary(os.Args[1]), EnginePath: os.Args[2], RunDir: os.Args[3],
		DisableProviderProxy: os.Args[4] == "true",
	})
	if err != nil {
		panic(err)
	}
	getEnvironment := func(context.Context) ([]string, error) { return os.Environ(), nil }
	root, plan, err := tryInitAndPlan(ctx, engine, Target{Dir: rootDir, GetEnvironment: getEnvironment})
	if err == nil {
		_, err = root.Apply(ctx, plan, 0)
	}
	panic(fmt.Sprint("the apply ended before the process was killed: ", err))
}
