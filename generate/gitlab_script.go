package generate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/yamlout"
	"github.com/sluice-ci/sluice/ops/spec"
)

// isForkCondition is a shell condition that is true for a fork's merge request, unless a maintainer has added it to a
// merge train.
const isForkCondition = `[ "${CI_MERGE_REQUEST_SOURCE_PROJECT_ID:-$CI_PROJECT_ID}" != ` +
	`"${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}" ] &&` + "\n" +
	`  [ "${CI_MERGE_REQUEST_EVENT_TYPE-}" != merge_train ]`

// formatRunIfFork returns a shell statement that runs command only for a fork's merge request.
func formatRunIfFork(command string) string {
	return fmt.Sprintf("if %s\nthen\n  %s\nfi\n", isForkCondition, command)
}

// formatCheckoutPath returns the shell expression for the absolute path of relativePath in the checkout.
func formatCheckoutPath(relativePath string) string { return `"$CI_PROJECT_DIR/` + relativePath + `"` }

// buildScript returns the value of the "script" key of job. GitLab runs all of its commands in one shell.
func (r gitLabRenderer) buildScript(job pipeline.Job) yamlout.List {
	var commands []string
	if r.hasPlanArtifacts(job) || job.CacheProviders || job.Task == pipeline.Report {
		commands = append(commands, fmt.Sprintf("mkdir -p %s && echo '*' >%[1]s/.gitignore", gitLabJobDir))
	}
	if job.CacheProviders {
		commands = append(commands, "export SLUICE_CACHE="+formatCheckoutPath(gitLabCacheDir))
	}
	mainCommand := r.formatJobCommand(r.Op, job, jobArguments{
		shardIndex:   "$CI_NODE_INDEX",
		partsDir:     formatCheckoutPath(gitLabPartsDir),
		planTextFile: formatCheckoutPath(gitLabPlanTextFile),
	})
	if r.hasTerraformReport(job) {
		mainCommand += " --terraform-report " + formatCheckoutPath(gitLabTerraformReportFile)
	}
	setupCommands := r.buildSetupCommands(job)
	switch {
	case r.Trigger.PullRequest == nil:
	case job.Task == pipeline.Report:
		commands = append(commands, formatRunIfFork("exit 0"))
	case len(setupCommands) > 0:
		// For a fork's merge request, run mainCommand before setupCommands. mainCommand uses exec, which replaces the
		// shell, so setupCommands never run for a fork.
		commands = append(commands, formatRunIfFork(mainCommand))
	}
	var script yamlout.List
	for _, command := range slices.Concat(commands, setupCommands, []string{mainCommand}) {
		script = append(script, yamlout.String(command))
	}
	return script
}

// buildSetupCommands returns the shell commands that run before the main command of job: they export variables, install
// the tools, sign in to the cloud, and run the user's steps without SLUICE_TOKEN. The output of each $(...) is first
// assigned to a shell variable, because the shell ignores the failure of a $(...) that is an argument of export or
// eval.
func (r gitLabRenderer) buildSetupCommands(job pipeline.Job) []string {
	references := maps.Clone(job.Variables)
	maps.DeleteFunc(references, func(_ string, variable spec.Variable) bool {
		return getReferencedVariableName(variable) == ""
	})
	commands := buildExportCommands(references)
	if r.needsToolInstallStep(job) {
		commands = append(commands,
			"sluice_tools=$("+r.formatSluiceCommand("install")+")",
			`export PATH="${sluice_tools:+$sluice_tools:}$PATH"`)
	}
	if !job.Auth.IsZero() {
		commands = append(commands, "sluice_auth=$("+r.formatSluiceCommand("auth", r.Name)+")", `eval "$sluice_auth"`)
	}
	if !job.HasUserSteps() {
		return commands
	}
	commands = append(commands, `sluice_token="${SLUICE_TOKEN-}"; unset SLUICE_TOKEN`)
	for _, step := range job.Setup {
		commands = append(commands, formatSubshell(step))
	}
	commands = append(commands, job.BeforeScript...)
	return append(commands, `cd "$CI_PROJECT_DIR"; export SLUICE_TOKEN="$sluice_token"`)
}

// formatSubshell wraps step in a subshell, so that its variables and working directory do not affect later steps.
func formatSubshell(step spec.Step) string {
	opening := "("
	if step.Name != "" {
		opening += " # " + step.Name
	}
	body := append(buildExportCommands(step.Env), strings.TrimRight(step.Run, "\n"))
	return opening + "\n" + strings.Join(body, "\n") + "\n)\n"
}

// buildExportCommands returns one command that exports all of variables, or none if variables is empty. A single
// command is used so that every reference is expanded before any of the variables changes.
func buildExportCommands(variables map[string]spec.Variable) []string {
	if len(variables) == 0 {
		return nil
	}
	var assignments []string
	for _, name := range listSortedKeys(variables) {
		value := quoteShellWord(variables[name].Text)
		if referencedName := getReferencedVariableName(variables[name]); referencedName != "" {
			value = `"${` + referencedName + `-}"`
		}
		assignments = append(assignments, name+"="+value)
	}
	return []string{"export " + strings.Join(assignments, " ")}
}
