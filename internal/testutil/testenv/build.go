package testenv

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var (
	buildSluiceOnce = sync.OnceValues(func() (string, error) {
		return buildCommand("./cmd/sluice", "sluice")
	})
	// The fake has a directory of its own, so that putting sluice on PATH does not add it too.
	buildChoudoufuOnce = sync.OnceValues(func() (string, error) {
		return buildCommand("./internal/testutil/testenv/choudoufu", "fakes/choudoufu")
	})
)

// BuildSluice builds cmd/sluice from this checkout, once for each test binary, and returns the executable's path.
func BuildSluice(t testing.TB) string {
	t.Helper()
	skipInShortMode(t, "the sluice binary")
	path, err := buildSluiceOnce()
	requireNoError(t, err)
	return path
}

// BuildFakeChoudoufu builds the fake choudoufu, once for each test binary, and returns the executable's path. The fake
// needs tofu on PATH.
func BuildFakeChoudoufu(t testing.TB) string {
	t.Helper()
	RequireTool(t, "tofu")
	path, err := buildChoudoufuOnce()
	requireNoError(t, err)
	return path
}

// buildCommand builds packagePath into bin/test/outputName in the checkout, so that all test packages share one link
// step.
func buildCommand(packagePath, outputName string) (string, error) {
	goModPath, err := captureOutput(initialDir, initialEnv, "go", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	moduleDir := filepath.Dir(goModPath)
	outputDir := filepath.Join(moduleDir, "bin", "test")
	if err := os.MkdirAll(outputDir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(outputDir, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	outputPath := filepath.Join(outputDir, outputName)
	_, err = captureOutput(moduleDir, initialEnv, "go", "build", "-buildvcs=false", "-o", outputPath, packagePath)
	return outputPath, err
}
