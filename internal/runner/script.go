package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-ci/sluice/internal/console"
	"github.com/sluice-ci/sluice/internal/engine/process"
	"github.com/sluice-ci/sluice/internal/roots"
)

// RunOpScript runs a hook or a step in the project's directory, and logs its redacted output under title.
// variables are added to its environment as NAME=VALUE. The returned stdout is not redacted.
func (s *Session) RunOpScript(ctx context.Context, title, script string, variables ...string) (string, error) {
	stdout, output, err := s.runScript(ctx, nil, s.Project.GetDirectory(), script, variables)
	if output == "" {
		return stdout, err
	}
	// Withhold the output unless the secrets of every initialized root can be masked, because the script may have read
	// the state of any of those roots.
	for _, task := range s.WorkTree.ListTasks() {
		if !task.canShowScriptOutput(ctx) {
			s.hasWithheldScriptOutput, output = true, withheldScriptOutput
			break
		}
	}
	s.Project.Job.WriteGroup(title, s.RedactScriptOutput(output))
	return stdout, err
}

// HasWithheldScriptOutput reports whether [Session.RunOpScript] has withheld a script's output from the log, because
// that output could contain unmasked secrets.
func (s *Session) HasWithheldScriptOutput() bool { return s.hasWithheldScriptOutput }

// RedactScriptOutput returns output with the session's secrets and the possible secrets of every root masked, since a
// script can print any root's values.
func (s *Session) RedactScriptOutput(output string) string {
	output = s.Masks.Redact(output)
	for _, task := range s.WorkTree.ListTasks() {
		if !task.redaction.possibleSecrets.IsEmpty() {
			output = task.redaction.possibleSecrets.Redact(output)
		}
	}
	return output
}

const withheldScriptOutput = "The script's output is withheld, " +
	"because a state could not be read to learn its secrets.\n"

// runScript runs a teardown check or a compensation in the root's working directory. The output is not redacted.
func (t *Task) runScript(ctx context.Context, script string) (output string, err error) {
	variables := []string{"SLUICE_ROOT=" + t.Root.Name, "TF_WORKSPACE=" + t.Root.Workspace}
	_, output, err = t.session.runScript(ctx, t.Root, t.getWorkingDirectory(), script, variables)
	if output != "" && !t.canShowScriptOutput(ctx) {
		output = withheldScriptOutput
	}
	return output, err
}

// canShowScriptOutput reports whether a script's output is safe to show with respect to this root. That is true if the
// root is not initialized, or if the secrets in its state could be added to the masks, which this call attempts.
func (t *Task) canShowScriptOutput(ctx context.Context) bool {
	return t.engineRoot == nil || t.maskStateSecrets(context.WithoutCancel(ctx))
}

// runScript runs script in dir, and returns its stdout and its output, which is stdout followed by stderr. Neither is
// redacted. The script gets variables and the environment of root's engine, which has no token for the forge or the
// ledger. root is nil for a script of the Op. A background process of the script is stopped when the session closes.
func (s *Session) runScript(
	ctx context.Context, root *roots.Root, dir, script string, variables []string,
) (stdout, output string, err error) {
	if _, err := s.GetScratchDir(); err != nil {
		return "", "", err
	}
	env, err := s.buildEnvironment(ctx, root)
	if err != nil {
		return "", "", err
	}
	searchPath, err := s.buildScriptPath(ctx)
	if err != nil {
		return "", "", err
	}
	env = append(env, "PATH="+searchPath, "SLUICE_OP="+s.Op.Name, "SLUICE_COMMIT="+s.Head)

	stopHeartbeat := startTicker(heartbeatInterval, func() { s.Logf("a script is still running") })
	defer stopHeartbeat()
	finished, err := process.RunScript(ctx, script, dir, slices.Concat(env, variables))
	s.AddCleanup(finished.StopBackground)
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	// Add the values of the script's add-mask commands to the session's masks, because the output is captured and the
	// CI runner never receives those commands.
	stdout, stdoutSecrets := console.ExtractMaskCommands(finished.Stdout)
	stderr, stderrSecrets := console.ExtractMaskCommands(finished.Stderr)
	s.Masks.Add(slices.Concat(stdoutSecrets, stderrSecrets)...)
	return stdout, stdout + stderr, err
}
