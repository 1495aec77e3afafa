package home_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/home"
)

// createUserHome makes a temporary directory the user's home directory, and clears the variables that override it.
func createUserHome(t *testing.T) string {
	t.Helper()
	userHome := t.TempDir()
	t.Setenv("HOME", userHome)
	for _, name := range []string{"SLUICE_HOME", "SLUICE_CACHE", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	return userHome
}

func writeUserConfig(t *testing.T, content string) {
	t.Helper()
	configDir, err := os.UserConfigDir()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.MkdirAll(filepath.Join(configDir, "sluice"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(configDir, "sluice", "config.yml"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func newDefaultConfig(homeDir string) home.Config {
	return home.Config{
		ToolsDir:    filepath.Join(homeDir, "tools"),
		RunsDir:     filepath.Join(homeDir, "runs"),
		CacheDir:    filepath.Join(homeDir, "cache"),
		RecoveryDir: filepath.Join(homeDir, "recovery"),
	}
}

func assertLoads(t *testing.T, expected home.Config) {
	t.Helper()
	actual, err := home.Load()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}
}

func TestLoadDefaults(t *testing.T) {
	assertLoads(t, newDefaultConfig(filepath.Join(createUserHome(t), ".sluice")))
}

func TestLoadMakesEnvironmentPathsAbsolute(t *testing.T) {
	workingDir := createUserHome(t)
	t.Chdir(workingDir)
	t.Setenv("SLUICE_HOME", "data")
	t.Setenv("SLUICE_CACHE", "providers")
	expected := newDefaultConfig(filepath.Join(workingDir, "data"))
	expected.CacheDir = filepath.Join(workingDir, "providers")
	assertLoads(t, expected)
}

func TestLoadWithoutUserHome(t *testing.T) {
	homeDir := createUserHome(t)
	t.Setenv("HOME", "")
	if _, err := home.Load(); err == nil || !strings.Contains(err.Error(), "set SLUICE_HOME") {
		t.Errorf("Load returned error %v, expected one that names SLUICE_HOME", err)
	}
	t.Setenv("SLUICE_HOME", homeDir)
	assertLoads(t, newDefaultConfig(homeDir))
}

func TestLoadReadsUserConfig(t *testing.T) {
	expected := newDefaultConfig(filepath.Join(createUserHome(t), ".sluice"))
	writeUserConfig(t, "# No settings.\n")
	assertLoads(t, expected)

	writeUserConfig(t, "\ufeffruns: /secure/runs\r\nexecutables:\r\n  tofu: /opt/tofu\r\n")
	expected.RunsDir = "/secure/runs"
	expected.Executables = map[string]string{"tofu": "/opt/tofu"}
	assertLoads(t, expected)
}

func TestLoadRejectsInvalidUserConfig(t *testing.T) {
	createUserHome(t)
	for content, expected := range map[string]string{
		"runs: runs":                     `runs: "runs" must be an absolute path`,
		"executables: {tofu: bin/tofu}":  `executables.tofu: "bin/tofu" must be an absolute path`,
		"executables: {tofuu: /opt/bin}": `executables.tofuu: unknown program; did you mean "tofu"?`,
		"cache: /cache":                  `unknown field "cache"`,
	} {
		writeUserConfig(t, content)
		_, err := home.Load()
		if err == nil || !strings.Contains(err.Error(), "config.yml: ") || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: Load returned error %v, expected the file name and %q", content, err, expected)
		}
	}
}
