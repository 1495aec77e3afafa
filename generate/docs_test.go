package generate_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func readDocsPage(t *testing.T, name string) string {
	t.Helper()
	return string(must(os.ReadFile("../docs/" + name + ".md"))(t))
}

// findCodeBlocks returns the code blocks of the page called name that start with opening, and fails if there are none.
func findCodeBlocks(t *testing.T, name, opening string) []string {
	t.Helper()
	var blocks []string
	blockPattern := regexp.MustCompile("(?s)```" + regexp.QuoteMeta(opening) + "\n(.*?)```")
	for _, match := range blockPattern.FindAllStringSubmatch(readDocsPage(t, name), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no block of %q", name, opening)
	}
	return blocks
}

func TestDocsGenerate(t *testing.T) {
	for _, forgeKind := range forges {
		for _, name := range []string{"workflows", string(forgeKind)} {
			for _, text := range findCodeBlocks(t, name, "yaml\n# sluice.yml") {
				assertEqual(t, "warnings", generateOutput(t, forgeKind, ".", text).Warnings, []string(nil))
			}
		}
		for _, policy := range findCodeBlocks(t, string(forgeKind), "json") {
			if !json.Valid([]byte(policy)) {
				t.Errorf("not JSON:\n%s", policy)
			}
		}
	}
}

func TestDocsIncludeOnGitLab(t *testing.T) {
	t.Parallel()
	for _, userConfig := range findCodeBlocks(t, "gitlab", "yaml\n# .gitlab-ci.yml") {
		files := getFileContents(generateOutput(t, forge.GitLab, ".", planAndApplyConfig))
		files[".gitlab-ci.yml"] = userConfig
		jobList := testenv.RunTool(t, testenv.NewCheckout(t, files).Dir, testenv.NewEnv(t), "gitlab-ci-local", "--list",
			"--variable=CI_PIPELINE_SOURCE=merge_request_event",
			"--variable=CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main")
		if !strings.Contains(jobList, "sluice:plan") || strings.Contains(jobList, "sluice:apply") {
			t.Errorf("a merge request runs:\n%s", jobList)
		}
	}
}

func TestDocsCoverTheAction(t *testing.T) {
	action := must(os.ReadFile("../action.yml"))(t)
	_, section, _ := strings.Cut(readDocsPage(t, "workflows"), "## The action")
	for _, table := range []string{"inputs", "outputs"} {
		for name := range lookupYAML(t, action, table).(map[string]any) {
			assertContains(t, section, "`"+name+"`")
		}
	}
}
