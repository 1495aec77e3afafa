package generate_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// writeGoldenCases writes the files of each golden case to a subdirectory of dir, and returns their relative paths.
func writeGoldenCases(t *testing.T, forgeKind forge.Kind) (dir string, paths []string) {
	t.Helper()
	dir = t.TempDir()
	for name := range goldenCaseDirs {
		files := getFileContents(generateGoldenCase(t, forgeKind, name))
		writeFiles(t, filepath.Join(dir, name), files)
		for path := range maps.Keys(files) {
			paths = append(paths, filepath.Join(name, path))
		}
	}
	return dir, paths
}

func TestActionlint(t *testing.T) {
	t.Parallel()
	for forgeKind, ignored := range map[forge.Kind][]string{
		forge.GitHub:  nil,
		forge.Forgejo: {"-ignore", `unexpected key "enable-openid-connect"`, "-ignore", `label "docker" is unknown`},
	} {
		dir, paths := writeGoldenCases(t, forgeKind)
		args := slices.Concat([]string{"-shellcheck", testenv.RequireTool(t, "shellcheck")}, ignored, paths)
		testenv.RunTool(t, dir, testenv.NewEnv(t), "actionlint", args...)
	}
}

func TestZizmor(t *testing.T) {
	t.Parallel()
	dir, paths := writeGoldenCases(t, forge.GitHub)
	writeFiles(t, dir, map[string]string{
		"action.yml": string(must(os.ReadFile("../action.yml"))(t)),
		// The Ops of these files use a secret without an environment, which sluice.yml allows.
		"zizmor.yml": "rules: {secrets-outside-env: " +
			"{ignore: [plan.yml, by-hand.yml, sluice-commands-cloud-eu-west.yml]}}",
	})
	args := append([]string{"--offline", "--strict-collection", "--config=zizmor.yml", "action.yml"}, paths...)
	testenv.RunTool(t, dir, testenv.NewEnv(t), "zizmor", args...)
}

func TestShellcheckAction(t *testing.T) {
	t.Parallel()
	// SC2154 is for variables that action.yml sets.
	testenv.RunTool(t, "../templates/install", testenv.NewEnv(t),
		"shellcheck", "--shell=sh", "--external-sources", "--check-sourced", "--exclude=SC2154", "action.sh")
}

func TestGitLabSchema(t *testing.T) {
	t.Parallel()
	validate := testenv.LoadGitLabSchema(t)
	for name := range goldenCaseDirs {
		if err := validate(generateGoldenCase(t, forge.GitLab, name).Files[0].Content); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestGitLabIncludesTwoSpecsWithUserStages(t *testing.T) {
	t.Parallel()
	files := getFileContents(generateGoldenCase(t, forge.GitLab, "full"))
	secondOutput := generateOutput(t, forge.GitLab, "eu", "ops: {apply-eu: {kind: apply, trigger: {push: []}}}")
	maps.Copy(files, getFileContents(secondOutput))
	files[".gitlab-ci.yml"] = `
include: [{local: .gitlab/sluice.yml}, {local: .gitlab/sluice-eu.yml}]
stages: [build, ship]
.sluice: {stage: ship}
compile: {stage: build, script: [make]}
`
	jobList := testenv.RunTool(t, testenv.NewCheckout(t, files).Dir, testenv.NewEnv(t), "gitlab-ci-local", "--list-csv")
	assertContains(t, jobList,
		`compile;"";build;`, `sluice:apply;"";ship;`, `sluice:apply:notice;"";ship;always`, `sluice:apply-eu;"";ship;`)
}
