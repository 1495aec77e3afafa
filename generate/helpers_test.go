package generate_test

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can override the seed.
	os.Exit(testenv.RunIsolated(m))
}

const goldenDir = "../testdata/workflows"

var (
	forges = []forge.Kind{forge.GitHub, forge.GitLab, forge.Forgejo}
	// goldenCaseDirs maps each case under goldenDir to the repository directory of its sluice.yml.
	goldenCaseDirs = map[string]string{"minimal": ".", "full": ".", "nested": "cloud/eu west"}
)

// must returns a function that fails the test if err is not nil, and otherwise returns value.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func parseSpec(t testing.TB, text string) *spec.Spec {
	t.Helper()
	return must(spec.Parse(spec.FileName, []byte(text)))(t)
}

func newOptions(forgeKind forge.Kind, dir string) generate.Options {
	return generate.Options{Forge: forgeKind, DefaultBranch: "main", Dir: dir}
}

func generateOutput(t testing.TB, forgeKind forge.Kind, dir, text string) *generate.Output {
	t.Helper()
	return must(generate.Generate(parseSpec(t, text), newOptions(forgeKind, dir)))(t)
}

func generateGoldenCase(t testing.TB, forgeKind forge.Kind, name string) *generate.Output {
	t.Helper()
	config := must(os.ReadFile(filepath.Join(goldenDir, name, spec.FileName)))(t)
	return generateOutput(t, forgeKind, goldenCaseDirs[name], string(config))
}

func getFileContents(output *generate.Output) map[string]string {
	files := map[string]string{}
	for _, file := range output.Files {
		files[file.Path] = string(file.Content)
	}
	return files
}

// readFiles returns the content of every file under dir, by relative path.
func readFiles(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = string(must(os.ReadFile(filepath.Join(dir, name)))(t))
		}
		return nil
	})
	return files
}

// writeFiles writes files under dir, and returns dir.
func writeFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(name), 0o755))(t)
		must(0, os.WriteFile(name, []byte(text), 0o644))(t)
	}
	return dir
}

// lookupYAML parses content with a different YAML library than Sluice uses, and returns the value at path, or nil.
// The elements of path are keys and list indexes. A negative index counts from the end.
func lookupYAML(t testing.TB, content []byte, path ...any) any {
	t.Helper()
	var value any
	if err := yaml.Unmarshal(content, &value); err != nil {
		t.Fatalf("%v in:\n%s", err, content)
	}
	for _, key := range path {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[key.(string)]
		case []any:
			value = parent[(key.(int)+len(parent))%len(parent)]
		}
	}
	return value
}

func assertEqual(t testing.TB, label string, actual, expected any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", label, diff)
	}
}

func assertContains(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, expected := range fragments {
		if !strings.Contains(text, expected) {
			t.Errorf("%q is not in:\n%s", expected, text)
		}
	}
}
