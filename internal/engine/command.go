package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine/provider"
)

// command describes a process to run.
type command struct {
	executable, dir string
	args            []string
	// env holds environment variables. [Engine.runProcess] uses env as the whole environment, whereas [Root.runCommand]
	// appends env to the root's environment.
	env environment
	// placeholderProviders are the addresses of the providers that init must not install. Each one gets a placeholder
	// entry in TF_REATTACH_PROVIDERS, which makes init skip it.
	placeholderProviders []string
	// schemaTypes, unless nil, are the only resource types whose schemas the command needs.
	schemaTypes provider.TypeSet

	// subcommand is the engine's subcommand, such as "state push", and its flags start at args[flagIndex]. subcommand
	// is empty unless [Root.newCommand] or [Root.newBareCommand] created the command.
	subcommand string
	flagIndex  int
	// If plan is not nil, the command uses that plan's variables instead of the root's variables.
	plan   *Plan
	format outputFormat
	// needsText is set if the caller needs human-readable text on stdout, so eventOutput must not be used.
	needsText bool
	// startsEngine is set if the program runs the engine as a child process. An interrupt must then go to that child,
	// and not to the program.
	startsEngine bool
}

// outputFormat is how a command reports its progress and its diagnostics.
type outputFormat int

const (
	// textOutput is human-readable text.
	textOutput outputFormat = iota
	// eventOutput is JSON events on stdout.
	eventOutput
	// textAndEventOutput is text on stdout, and JSON events in a file.
	textAndEventOutput
)

// withFlags returns a copy of the command with flags inserted before its other flags and its operands.
func (c command) withFlags(flags ...string) command {
	c.args = slices.Insert(slices.Clone(c.args), c.flagIndex, flags...)
	return c
}

// commandResult is the unredacted output of a command.
type commandResult struct {
	stdout, stderr []byte
	format         outputFormat
	events         eventLog
	// hasChanges is set if a plan with -detailed-exitcode reported changes.
	hasChanges bool
	// providerCrashes is the output of the providers that crashed, and requestedTypes are the resource types that the
	// engine requested. Both come from the [provider.Report], and are empty unless the command used the provider relay.
	providerCrashes string
	requestedTypes  provider.TypeSet
}

// formatText returns the output as human-readable text, whatever its format.
func (r commandResult) formatText() string {
	if r.format == eventOutput {
		return r.events.formatText() + string(r.stderr)
	}
	return string(r.stdout) + string(r.stderr)
}

// runProcess runs cmd without adding any root's settings, waits for it to exit, and returns its stdout and stderr. The
// output is captured in files and not in pipes, because a broken pipe would kill an apply if Sluice died.
func (e *Engine) runProcess(ctx context.Context, cmd command) (commandResult, error) {
	stdoutFile, err := e.createOutputFile()
	if err != nil {
		return commandResult{}, err
	}
	defer stdoutFile.Close()
	stderrFile, err := e.createOutputFile()
	if err != nil {
		return commandResult{}, err
	}
	defer stderrFile.Close()

	child := exec.Command(cmd.executable, cmd.args...)
	child.Dir, child.Env = cmd.dir, cmd.env
	child.Stdout, child.Stderr = stdoutFile, stderrFile
	if cmd.dir != "" {
		child.Env = cmd.env.withValue("PWD", cmd.dir)
	}
	isWrapper := cmd.startsEngine || cmd.executable == e.options.TerragruntPath
	runErr := e.guard.Run(ctx, child, isWrapper)
	stdout, stdoutErr := readFromStart(stdoutFile)
	stderr, stderrErr := readFromStart(stderrFile)
	return commandResult{stdout: stdout, stderr: stderr}, cmp.Or(stdoutErr, stderrErr, runErr)
}

// createOutputFile returns an open temporary file that is already unlinked.
func (e *Engine) createOutputFile() (*os.File, error) {
	file, err := os.CreateTemp(e.scratchDir, "output-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Windows cannot remove an open file, so Engine.Close removes it there.
	return file, nil
}

// runOutsideRoot runs the engine with args and env in dir, which is a temporary directory. Unlike [Root.runCommand], it
// does not add a root's variables or providers. If the engine exits with an error, the returned error is a [Failure].
func (e *Engine) runOutsideRoot(
	ctx context.Context, dir string, env environment, args ...string,
) (commandResult, error) {
	result, err := e.runProcess(ctx, command{executable: e.options.EnginePath, dir: dir, args: args, env: env})
	return classifyExit(ctx, args[0], result, err)
}

func readFromStart(file *os.File) ([]byte, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	return data, err
}

// newCommand returns a command that runs the engine with args in the root, through Terragrunt if the root is a unit.
func (r *Root) newCommand(args []string) command {
	cmd := r.newBareCommand(args)
	cmd.dir = r.target.Dir
	if r.target.Terragrunt {
		prefix := []string{"run", "--"}
		cmd.executable = r.engine.options.TerragruntPath
		cmd.args = slices.Concat(prefix, args)
		cmd.flagIndex += len(prefix)
	}
	return cmd
}

// newBareCommand returns a command that runs the engine with args directly, even if the root is a Terragrunt unit. The
// command runs in r.workDir, which for a unit is the directory in which Terragrunt runs the engine.
func (r *Root) newBareCommand(args []string) command {
	subcommand := getSubcommand(args)
	return command{
		executable: r.engine.options.EnginePath,
		dir:        r.workDir,
		args:       args,
		subcommand: strings.Join(subcommand, " "),
		flagIndex:  len(subcommand),
	}
}

// runEngine runs the engine with args and the root's variables.
func (r *Root) runEngine(ctx context.Context, args []string) (commandResult, error) {
	return r.runEngineForPlan(ctx, nil, args)
}

// runEngineForPlan runs the engine with args and the variables of plan. If plan is nil, it uses the root's variables.
func (r *Root) runEngineForPlan(ctx context.Context, plan *Plan, args []string) (commandResult, error) {
	cmd := r.newCommand(args)
	cmd.plan = plan
	return r.runCommand(ctx, cmd.subcommand, cmd)
}

// runCommand runs cmd with the root's environment, variables and providers. If the process fails or does not complete
// its work, the error is a [Failure] whose Command is name.
func (r *Root) runCommand(ctx context.Context, name string, cmd command) (commandResult, error) {
	cmd, err := r.addVariables(cmd)
	if err != nil {
		return commandResult{}, err
	}
	rootEnv, err := r.buildEnvironment(ctx)
	if err != nil {
		return commandResult{}, err
	}
	cmd.env = slices.Concat(rootEnv, cmd.env)
	unlock, err := r.engine.lockPluginCache(ctx, cmd.env, name == "init")
	if err != nil {
		return commandResult{}, err
	}
	defer unlock()
	if len(cmd.placeholderProviders) > 0 {
		cmd.env = cmd.env.withValue("TF_REATTACH_PROVIDERS", provider.EncodePlaceholders(cmd.placeholderProviders))
	}
	cmd.format = r.selectOutputFormat(cmd)
	result, err := r.runAndDecodeEvents(ctx, name, cmd)
	// If init rejected the -json flag, run it again with text output.
	if slices.ContainsFunc(result.events.getDiagnostics(), engineDiagnostic.isJSONRefusal) {
		cmd.format = textOutput
		result, err = r.runAndDecodeEvents(ctx, name, cmd)
	}
	result, err = classifyExit(ctx, name, result, err)
	if err == nil {
		err = r.verifyCompletion(ctx, name, cmd, result)
	}
	if failure, isFailure := errors.AsType[*Failure](err); isFailure {
		failure.backendType = r.Backend.Type
		failure.makePathsRelative(r.target.Dir)
	}
	return result, err
}

// selectOutputFormat returns the output format for cmd. It selects a format with JSON events if the engine's release
// supports one for cmd.subcommand and cmd.needsText allows it. Otherwise it selects textOutput.
func (r *Root) selectOutputFormat(cmd command) outputFormat {
	support := supportByCommand[cmd.subcommand]
	switch {
	case r.IsLive(): // choudoufu refuses -json on a live root.
		return textOutput
	case r.engine.supportsFeature(support.eventFile):
		return textAndEventOutput
	case r.engine.supportsFeature(support.events) && !cmd.needsText:
		return eventOutput
	}
	return textOutput
}

// isJSONRefusal reports whether d is the error with which Terraform's init rejects -json together with -migrate-state.
// TF_CLI_ARGS or Terragrunt can add that flag. Init has done nothing when it reports this error.
func (d engineDiagnostic) isJSONRefusal() bool {
	return d.Summary == "The -migrate-state and -json options are mutually-exclusive"
}

// runAndDecodeEvents runs cmd with the flag that selects cmd.format, and decodes the events that it writes.
func (r *Root) runAndDecodeEvents(ctx context.Context, name string, cmd command) (result commandResult, err error) {
	switch cmd.format {
	case textOutput:
		result, err = r.runWithProviders(ctx, name, cmd)
	case eventOutput:
		result, err = r.runWithProviders(ctx, name, cmd.withFlags("-json"))
		result.events = decodeEvents(result.stdout)
	case textAndEventOutput:
		eventPath, createErr := r.engine.writePrivateFile("*.jsonl", nil)
		if createErr != nil {
			return commandResult{}, createErr
		}
		result, err = r.runWithProviders(ctx, name, cmd.withFlags("-json-into="+eventPath))
		data, readErr := os.ReadFile(eventPath)
		result.events = decodeEvents(data)
		err = cmp.Or(err, readErr)
	}
	result.format = cmd.format
	return result, err
}

// classifyExit returns the final result and error of the command called name. runErr is the error from running its
// process. Exit code 2 of a plan is a success, and sets result.hasChanges. Any other non-zero exit code becomes a
// [Failure]. Any other runErr, such as a failure to start the process, is returned wrapped.
func classifyExit(ctx context.Context, name string, result commandResult, runErr error) (commandResult, error) {
	const exitHasChanges = 2
	exitErr, hasExited := errors.AsType[*exec.ExitError](runErr)
	isPlan := slices.Contains([]string{"plan", "live-plan", "live-plan-set"}, name)
	switch {
	case runErr == nil:
		return result, nil
	case !hasExited:
		return result, fmt.Errorf("running %s: %w", name, runErr)
	case isPlan && exitErr.ExitCode() == exitHasChanges && !hasGoPanic(result): // A Go panic also exits 2.
		result.hasChanges = true
		return result, nil
	}
	result.stderr = append(result.stderr, result.providerCrashes...)
	failure := newFailure(name, result)
	failure.reason = exitErr.String()
	failure.exitCode = exitErr.ExitCode()
	if ctx.Err() != nil {
		failure.markInterrupted(ctx.Err())
	}
	return result, failure
}
