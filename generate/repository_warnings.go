package generate

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/yamlin"
)

// listRepositoryWarnings returns warnings about the repository's other CI files. otherFiles has the files in the
// forge's workflow directory that the generator does not write.
func (g *generator) listRepositoryWarnings(repository *os.Root, otherFiles map[string]existingFile) []string {
	var warnings []string
	for _, filePath := range listSortedKeys(otherFiles) {
		file := otherFiles[filePath]
		if file.specPath != "" && file.specPath != g.getSpecPath() && !g.isOwnedByOtherSpec(repository, file) {
			const format = "%s was generated from %s, which no longer exists; delete it"
			warnings = append(warnings, fmt.Sprintf(format, filePath, file.specPath))
		}
	}
	// Warn about files that were generated for other forges. Do not delete them, because a mirrored repository can run
	// on two forges.
	for _, forgeName := range g.Forge.Values() {
		if forge.Kind(forgeName) == g.Forge {
			continue
		}
		paths := listFilesGeneratedFrom(repository, workflowDirectories[forge.Kind(forgeName)], g.getSpecPath())
		if len(paths) > 0 {
			const format = "the files for %s were not updated: %s; delete them, or generate for that forge too"
			warnings = append(warnings, fmt.Sprintf(format, forgeName, strings.Join(paths, ", ")))
		}
	}
	switch g.Forge {
	case forge.Forgejo:
		warnings = append(warnings, listShadowedWorkflowWarnings(repository)...)
	case forge.GitLab:
		warnings = append(warnings, g.listGitLabIncludeWarnings(repository)...)
	}
	return warnings
}

// listFilesGeneratedFrom returns the sorted paths of the workflow files in dir whose header names specPath. An empty
// specPath selects the files that were not generated. An unreadable dir counts as empty.
func listFilesGeneratedFrom(repository *os.Root, dir, specPath string) []string {
	files, _ := readWorkflowDirectory(repository, dir)
	return slices.DeleteFunc(listSortedKeys(files), func(filePath string) bool {
		return files[filePath].specPath != specPath
	})
}

// listShadowedWorkflowWarnings returns a warning if creating .forgejo/workflows would disable the user's workflows in a
// directory that Forgejo reads only as a fallback.
func listShadowedWorkflowWarnings(repository *os.Root) []string {
	forgejoDir := workflowDirectories[forge.Forgejo]
	if _, err := repository.Stat(forgejoDir); err == nil {
		return nil
	}
	for _, fallbackDir := range []string{".gitea/workflows", workflowDirectories[forge.GitHub]} {
		if paths := listFilesGeneratedFrom(repository, fallbackDir, ""); len(paths) > 0 {
			const format = "once %s exists, Forgejo no longer runs %s; " +
				"move the workflows that you need into the new directory"
			return []string{fmt.Sprintf(format, forgejoDir, strings.Join(paths, ", "))}
		}
	}
	return nil
}

// listGitLabIncludeWarnings returns warnings about the settings in .gitlab-ci.yml that would prevent the generated jobs
// from running. It returns nil if that file is missing or invalid.
func (g *generator) listGitLabIncludeWarnings(repository *os.Root) []string {
	content, err := repository.ReadFile(gitLabUserFile)
	if err != nil {
		return nil
	}
	documents, err := yamlin.Parse(content, yamlin.WorkflowOptions)
	if err != nil || len(documents) == 0 {
		return nil // GitLab itself reports an invalid file.
	}
	config := documents[len(documents)-1] // An earlier document is a header that declares inputs.
	var warnings []string
	if stages := config.GetItems("stages"); lacksDefaultStage(stages) && config.GetText(gitLabBaseJob, "stage") == "" {
		const format = ".gitlab-ci.yml has no stage %s for Sluice's jobs; choose one by adding: %s: {stage: %s}"
		warnings = append(warnings, fmt.Sprintf(format, gitLabStage, gitLabBaseJob, stages[len(stages)-1].Text))
	}
	needsMergeRequests := len(g.filterOpWorkflows(hasPullRequestTrigger)) > 0
	if needsMergeRequests && excludesMergeRequests(config.GetItems("workflow", "rules")) {
		warnings = append(warnings, "no rule under workflow in .gitlab-ci.yml lets a merge request start a pipeline; "+
			`add: - if: $CI_PIPELINE_SOURCE == "merge_request_event"`)
	}
	return warnings
}

// lacksDefaultStage reports whether stages is a non-empty list of literal names without gitLabStage.
func lacksDefaultStage(stages []*yamlin.Node) bool {
	mayBeDefaultStage := func(stage *yamlin.Node) bool { return !stage.IsScalar() || stage.Text == gitLabStage }
	return len(stages) > 0 && !slices.ContainsFunc(stages, mayBeDefaultStage)
}

// excludesMergeRequests reports whether rules is non-empty, and each rule has an "if" condition that does not mention
// merge requests.
func excludesMergeRequests(rules []*yamlin.Node) bool {
	mayMatchMergeRequest := func(rule *yamlin.Node) bool {
		condition := rule.GetText("if")
		return condition == "" || strings.Contains(strings.ToLower(condition), "merge_request")
	}
	return len(rules) > 0 && !slices.ContainsFunc(rules, mayMatchMergeRequest)
}
