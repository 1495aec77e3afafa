package generate_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
)

const (
	planOnlyConfig     = "ops:\n  plan: {kind: plan, trigger: {pull_request: []}}\n"
	planAndApplyConfig = planOnlyConfig + "  apply: {kind: apply, trigger: {push: []}}\n"
	planFile           = ".github/workflows/plan.yml"
)

func summarizeChanges(changes []generate.Change) string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, string(change.Action)+" "+filepath.Base(change.Path))
	}
	return strings.Join(lines, ", ")
}

// assertWriteFails checks that both Compare and Write fail, and that nothing changes.
func assertWriteFails(t *testing.T, output *generate.Output, repositoryDir, expected string) {
	t.Helper()
	before := readFiles(t, repositoryDir)
	for _, call := range []func(string) ([]generate.Change, error){output.Compare, output.Write} {
		if _, err := call(repositoryDir); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected %q", err, expected)
		}
	}
	assertEqual(t, "the repository", readFiles(t, repositoryDir), before)
}

func TestWriteCreatesUpdatesAndDeletesFiles(t *testing.T) {
	userFiles := map[string]string{".github/workflows/ci.yml": "name: ci\n"}
	repositoryDir := writeFiles(t, t.TempDir(), userFiles)
	output := generateOutput(t, forge.GitHub, ".", planAndApplyConfig)
	assertEqual(t, "compared", summarizeChanges(must(output.Compare(repositoryDir))(t)),
		"create apply.yml, create plan.yml, create sluice-commands.yml")
	assertEqual(t, "after comparing", readFiles(t, repositoryDir), userFiles)
	must(output.Write(repositoryDir))(t)
	assertEqual(t, "written again", summarizeChanges(must(output.Write(repositoryDir))(t)), "")

	output = generateOutput(t, forge.GitHub, ".", "default_branch: trunk\n"+planOnlyConfig)
	changes := must(output.Write(repositoryDir))(t)
	assertEqual(t, "without the apply", summarizeChanges(changes),
		"update plan.yml, delete apply.yml, delete sluice-commands.yml")
	assertContains(t, changes[0].Diff, "-    branches: [main]\n", "+    branches: [trunk]\n")
	maps.Copy(userFiles, getFileContents(output))
	assertEqual(t, "in the end", readFiles(t, repositoryDir), userFiles)
}

func TestWindowsCheckoutIsUpToDate(t *testing.T) {
	output := generateOutput(t, forge.GitHub, ".", planOnlyConfig)
	windowsContent := "\ufeff" + strings.ReplaceAll(getFileContents(output)[planFile], "\n", "\r\n")
	repositoryDir := writeFiles(t, t.TempDir(), map[string]string{planFile: windowsContent})
	assertEqual(t, "changes", summarizeChanges(must(output.Compare(repositoryDir))(t)), "")
}

func TestUserFilesAreNeverOverwritten(t *testing.T) {
	output := generateOutput(t, forge.GitHub, ".", planAndApplyConfig)
	for _, name := range []string{planFile, ".github/workflows/Plan.yml", planFile + "/inside"} {
		repositoryDir := writeFiles(t, t.TempDir(), map[string]string{name: "name: mine\n"})
		assertWriteFails(t, output, repositoryDir, "plan.yml was not written by Sluice")
	}
}

func TestSymlinksCannotEscapeTheRepository(t *testing.T) {
	output := generateOutput(t, forge.GitHub, ".", planAndApplyConfig)
	for link, expected := range map[string]string{
		planFile:            "not written by Sluice",
		".github/workflows": "inside the repository",
		".github":           "inside the repository",
	} {
		editedContent := getFileContents(output)[planFile] + "# edited\n"
		outside := writeFiles(t, t.TempDir(), map[string]string{planFile: editedContent})
		repositoryDir := t.TempDir()
		before := readFiles(t, outside)
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(repositoryDir, link)), 0o755))(t)
		must(0, os.Symlink(filepath.Join(outside, link), filepath.Join(repositoryDir, link)))(t)
		assertWriteFails(t, output, repositoryDir, expected)
		assertEqual(t, "outside", readFiles(t, outside), before)
	}
}

func TestTwoSpecsShareARepository(t *testing.T) {
	for _, forgeKind := range forges {
		repositoryDir := writeFiles(t, t.TempDir(), map[string]string{"sluice.yml": "", "eu/sluice.yml": ""})
		first := generateOutput(t, forgeKind, ".", planAndApplyConfig)
		must(first.Write(repositoryDir))(t)
		assertWriteFails(t, generateOutput(t, forgeKind, "eu", planAndApplyConfig), repositoryDir,
			"Ops in one repository need different names")
		must(generateOutput(t, forgeKind, "eu", "ops: {apply-eu: {kind: apply}}").Write(repositoryDir))(t)
		assertEqual(t, "the first, afterwards", summarizeChanges(must(first.Compare(repositoryDir))(t)), "")
		assertEqual(t, "warnings", first.Warnings, []string(nil))
	}
}

func TestMovedSpecUpdatesItsFiles(t *testing.T) {
	repositoryDir := t.TempDir()
	must(generateOutput(t, forge.GitHub, "old", planAndApplyConfig).Write(repositoryDir))(t)
	output := generateOutput(t, forge.GitHub, "new", planAndApplyConfig)
	assertEqual(t, "changes", summarizeChanges(must(output.Write(repositoryDir))(t)),
		"update apply.yml, update plan.yml, create sluice-commands-new.yml")
	assertEqual(t, "warnings", output.Warnings, []string{
		".github/workflows/sluice-commands-old.yml was generated from old/sluice.yml, " +
			"which no longer exists; delete it",
	})
}

func TestWarningsAboutTheRepository(t *testing.T) {
	newGitLabFiles := func(text string) map[string]string { return map[string]string{".gitlab-ci.yml": text} }
	for _, test := range []struct {
		forge    forge.Kind
		files    map[string]string
		expected string
	}{
		{
			forge.Forgejo, map[string]string{".github/workflows/ci.yml": ""},
			"Forgejo no longer runs .github/workflows/ci.yml",
		},
		{forge.Forgejo, map[string]string{".github/workflows/ci.yml": "", ".forgejo/workflows/ci.yml": ""}, ""},
		{
			forge.GitLab, getFileContents(generateOutput(t, forge.GitHub, ".", planOnlyConfig)),
			"the files for github were not updated: " + planFile,
		},
		{forge.GitLab, newGitLabFiles("stages: [build, ship]"), "adding: .sluice: {stage: ship}"},
		{forge.GitLab, newGitLabFiles("stages: [build, ship]\n.sluice: {stage: ship}"), ""},
		{forge.GitLab, newGitLabFiles("stages: [test]\njob: {script: [!reference [.a, script]]}"), ""},
		{
			forge.GitLab, newGitLabFiles("workflow: {rules: [{if: $CI_COMMIT_BRANCH}]}"),
			"lets a merge request start a pipeline",
		},
		{forge.GitLab, newGitLabFiles("workflow: {rules: [{if: $CI_MERGE_REQUEST_IID}]}"), ""},
		{forge.GitLab, newGitLabFiles("workflow: {rules: [{if: $CI_COMMIT_TAG, when: never}, {when: always}]}"), ""},
	} {
		output := generateOutput(t, test.forge, ".", planOnlyConfig)
		repositoryDir := writeFiles(t, t.TempDir(), test.files)
		must(output.Write(repositoryDir))(t)
		actual := strings.Join(output.Warnings, "\n")
		if !strings.Contains(actual, test.expected) || test.expected == "" && actual != "" {
			t.Errorf("%v: the warnings are %q, expected %q", test.files, actual, test.expected)
		}
		for name, text := range test.files {
			assertEqual(t, name, readFiles(t, repositoryDir)[name], text)
		}
	}
}
