package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These are read before any test can change the environment or the working directory.
var (
	initialEnv     = os.Environ()
	initialDir, _  = os.Getwd()
	initialPath    = os.Getenv("PATH")
	isCI           = os.Getenv("CI") == "true"
	skipsFile      = os.Getenv("SLUICE_TEST_SKIPS")
	screenshotsDir = os.Getenv("SLUICE_TEST_SCREENSHOTS")
	cacheDir       = cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	// toolsDir is the directory into which scripts/tools.sh installs.
	toolsDir = cmp.Or(os.Getenv("SLUICE_TEST_TOOLS"), filepath.Join(cacheDir, "sluice", "test-tools"))
)

// networkTools lists the programs that may use the network even when they are configured not to.
var networkTools = []string{
	"tofu", "terraform", "terragrunt", "act", "gitlab-ci-local", "gitea", "minio", "moto_server", "aws", "chromium",
}

// shortModeTools lists the programs that tests may use with -short. They start quickly, and need no installation.
var shortModeTools = []string{"git", "sh"}

// RequireTool returns the path of a program: the one that scripts/tools.sh installed, or else the one on PATH.
func RequireTool(t testing.TB, name string) string {
	t.Helper()
	if !slices.Contains(shortModeTools, name) {
		skipInShortMode(t, name)
	}
	if slices.Contains(networkTools, name) {
		RequireIsolation(t)
	}
	for _, dir := range filepath.SplitList(getSearchPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	reportMissing(t, name)
	return ""
}

// getSearchPath returns a value for PATH: firstDirs, the installed tools, and then the user's PATH.
func getSearchPath(firstDirs ...string) string {
	dirs := slices.Concat(firstDirs, []string{filepath.Join(toolsDir, "bin"), initialPath})
	return strings.Join(dirs, string(os.PathListSeparator))
}

// GetProviderMirror returns the directory of unpacked providers from which engines install in [NewEngineEnv].
func GetProviderMirror() string { return filepath.Join(toolsDir, "providers") }

// RequireProvider returns the executable of a provider in the mirror, such as "random". Every test that needs a
// provider calls it, so that the test is skipped if the provider is missing.
func RequireProvider(t testing.TB, name string) string {
	t.Helper()
	RequireIsolation(t)
	pattern := filepath.Join(GetProviderMirror(), "registry.terraform.io", "*", name, "*", "*", "terraform-provider-*")
	executables, err := filepath.Glob(pattern)
	requireNoError(t, err)
	if len(executables) == 0 {
		reportMissing(t, "terraform-provider-"+name)
	}
	return executables[len(executables)-1]
}

// skipInShortMode skips a test that needs dependency if -short is set.
func skipInShortMode(t testing.TB, dependency string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("needs %s, so -short skips it", dependency)
	}
}

// reportMissing skips a test that lacks dependency, and records the skip for "make test" to list. In CI it fails the
// test instead.
func reportMissing(t testing.TB, dependency string) {
	t.Helper()
	skipInShortMode(t, dependency)
	if isCI {
		t.Fatalf("needs %s; see docs/testing.md", dependency)
	}
	if skipsFile != "" {
		file, err := os.OpenFile(skipsFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		requireNoError(t, err)
		defer file.Close()
		fmt.Fprintf(file, "%s needs %s\n", t.Name(), dependency)
	}
	t.Skipf("needs %s; see docs/testing.md", dependency)
}

// NewEnv returns a complete environment with the tools on PATH, an empty home directory and a git identity. It has
// none of the user's credentials, settings or CI variables.
func NewEnv(t testing.TB) []string {
	t.Helper()
	return []string{
		"PATH=" + getSearchPath(), "HOME=" + t.TempDir(), "TMPDIR=" + os.TempDir(), "LANG=C.UTF-8",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=author", "GIT_AUTHOR_EMAIL=author@example.invalid",
		"GIT_COMMITTER_NAME=author", "GIT_COMMITTER_EMAIL=author@example.invalid",
	}
}

const engineConfig = `disable_checkpoint = true
provider_installation {
  filesystem_mirror { path = %q }
}
`

// NewEngineEnv returns the environment of [NewEnv], extended for tofu, terraform and terragrunt: providers come from
// [GetProviderMirror], update checks are disabled, and the AWS keys are those that [S3] accepts.
func NewEngineEnv(t testing.TB) []string {
	t.Helper()
	RequireIsolation(t)
	configFile := filepath.Join(t.TempDir(), "engine.tfrc")
	writeFile(t, configFile, fmt.Sprintf(engineConfig, GetProviderMirror()))
	return append(NewEnv(t),
		"TF_CLI_CONFIG_FILE="+configFile, "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_REGION="+Region,
		"AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey)
}

// RunTool runs the program that [RequireTool] finds for tool, and returns its trimmed standard output. It fails the
// test if the program fails.
func RunTool(t testing.TB, dir string, env []string, tool string, args ...string) string {
	t.Helper()
	stdout, err := captureOutput(dir, env, RequireTool(t, tool), args...)
	requireNoError(t, err)
	return stdout
}

func captureOutput(dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	requireNoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
