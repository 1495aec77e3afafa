package generate

import (
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/ops/spec"
	"github.com/sluice-ci/sluice/templates"
)

// goVersion is the Go version that builds sluice from source. Go downloads a newer toolchain if the commit needs one.
const goVersion = "1.27"

// quoteShellWord quotes text for a POSIX shell. It also inserts an empty quoted string after the "$" of each "${{",
// because the CI runner would otherwise evaluate that sequence as an expression before the shell parses the script.
func quoteShellWord(text string) string {
	if text != "" && !strings.ContainsFunc(text, needsShellQuoting) {
		return text
	}
	return "'" + strings.NewReplacer("'", `'\''`, "${{", "$''{{").Replace(text) + "'"
}

func needsShellQuoting(character rune) bool {
	return !isASCIIAlphanumeric(character) && !strings.ContainsRune("-_./:@", character)
}

// formatSluiceCommand returns a sluice command line for the sluice.yml in g.Dir. args must already be shell-quoted.
func (g *generator) formatSluiceCommand(args ...string) string {
	words := []string{"sluice"}
	if g.Dir != "." {
		words = append(words, "-C", quoteShellWord(g.Dir))
	}
	return strings.Join(append(words, args...), " ")
}

// jobArguments holds the forge-specific shell expressions in a job's command. The paths are absolute.
type jobArguments struct {
	shardIndex string
	// partsDir contains the result file of each shard.
	partsDir     string
	planTextFile string
}

// formatJobCommand returns the main command of job. It uses exec, so that signals reach sluice instead of the shell.
func (g *generator) formatJobCommand(op spec.Op, job pipeline.Job, arguments jobArguments) string {
	args := []string{string(job.Task)}
	if job.Task != pipeline.Command {
		args = append(args, op.Name)
	}
	switch {
	case job.Task == pipeline.Report:
		args = append(args, "--parts", arguments.partsDir)
	case job.Shards > 0:
		shard := fmt.Sprintf(`"%s/%d"`, arguments.shardIndex, job.Shards)
		args = append(args, "--shard", shard, "--parts", arguments.partsDir)
	}
	if job.UploadPlanText {
		args = append(args, "--text", arguments.planTextFile)
	}
	canWait := op.IsGated() || op.Kind == spec.Rollout || len(op.Depends) > 0
	if job.Task == pipeline.Run && canWait {
		args = append(args, "--gated-exit", "0")
	}
	return "exec " + g.formatSluiceCommand(args...)
}

// buildInstallScript returns the script that installs sluice. addToPathCommand is the forge-specific command that adds
// $sluice_bin to PATH.
func (g *generator) buildInstallScript(addToPathCommand string) string {
	switch install := g.spec.Install; {
	case install.Source != "":
		return fmt.Sprintf("sluice_source=%s\nsluice_ref=%s\n%s%s\n",
			quoteShellWord(install.Source), install.Ref, templates.InstallSource, addToPathCommand)
	case install.URL != "":
		return fmt.Sprintf("sluice_url=%s\nsluice_sha256=%s\n%s%s\n",
			quoteShellWord(install.URL), strings.ToLower(install.SHA256), templates.InstallURL, addToPathCommand)
	}
	return templates.InstallPath
}

// needsToolInstallStep reports whether job must install the engine and tools in a separate step. "sluice run" installs
// them too, but only after the user's steps, which may call them.
func (g *generator) needsToolInstallStep(job pipeline.Job) bool {
	return job.HasUserSteps() && (g.spec.Version != "" || len(g.spec.Tools) > 0)
}
