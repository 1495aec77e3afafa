package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
)

// planSet is choudoufu's format for the plans of several roots. The command live-plan-set creates it, and
// live-wave-apply applies it. Those two commands and live-waves are called the "set commands".
//
// Sluice always puts exactly one root in a set. choudoufu would run several roots with the same credentials, and Sluice
// could not record or recheck each of them between their applies.
type planSet struct{ path, digest string }

// canUsePlanSet reports whether choudoufu's set commands (see [planSet]) can make and apply plan. They accept no
// per-root flags, so they cannot be used with var files, backend settings or an [Intent]. It runs live-waves to check
// that choudoufu can schedule the root.
func (r *Root) canUsePlanSet(ctx context.Context, plan *Plan, options PlanOptions) bool {
	if !options.AllowSetCommands || !r.IsLive() {
		return false
	}
	if !r.engine.hasSetCommands {
		r.engine.sendNotice("live-plan-set needs choudoufu " + minSetCommandsVersion +
			" or later, so live roots are planned with the ordinary plan command.")
	}
	needsFlags := len(plan.varFiles) > 0 || len(r.target.BackendConfig) > 0 || len(options.buildArgs()) > 0
	if needsFlags {
		return false
	}
	_, isScheduled := r.runLiveWaves(ctx)
	return isScheduled
}

// runLiveWaves runs choudoufu's live-waves, which computes an apply order. It returns the root's data sources that read
// resources of other choudoufu estates. isScheduled is false if live-waves is unavailable, fails, or cannot assign the
// root to a wave. In that case live-wave-apply cannot apply the root either.
func (r *Root) runLiveWaves(ctx context.Context) (reads []choudoufu.EstateRead, isScheduled bool) {
	if !r.engine.hasSetCommands || r.target.Terragrunt {
		return nil, false
	}
	result, err := r.runLiveCommand(ctx, r.newSetCommand("live-waves", r.getSetOperand()))
	waves, decodeErr := choudoufu.DecodeWaves(result.stdout)
	if err != nil || decodeErr != nil || len(waves.Roots) != 1 {
		return nil, false
	}
	return waves.Roots[0].Reads, true
}

// ListEstateReads returns the data sources of a live root that read other estates. It runs live-waves, and falls back
// to live-check, which is slower because it loads the providers.
func (r *Root) ListEstateReads(ctx context.Context) ([]choudoufu.EstateRead, error) {
	if reads, isScheduled := r.runLiveWaves(ctx); isScheduled {
		return reads, nil
	}
	check, err := r.RunLiveCheck(ctx)
	if err != nil {
		return nil, err
	}
	return check.References, nil
}

// getSetOperand returns the root's path relative to the working directory of [Root.newSetCommand].
func (r *Root) getSetOperand() string { return "./" + filepath.Base(r.target.Dir) }

// newSetCommand returns a command that runs the set command name (see [planSet]) with args. It runs in the root's
// parent directory, because a set's roots must be below the working directory. A set command runs init, plan and apply
// as child processes, and does not forward an interrupt.
func (r *Root) newSetCommand(name string, args ...string) command {
	return command{
		executable:   r.engine.options.EnginePath,
		dir:          filepath.Dir(r.target.Dir),
		args:         append([]string{name, "-json"}, args...),
		startsEngine: true,
	}
}

// createPlanSet runs live-plan-set, and fills plan from its output.
func (r *Root) createPlanSet(ctx context.Context, plan *Plan) (*Plan, error) {
	outputDir, err := os.MkdirTemp(r.engine.scratchDir, "set-")
	if err != nil {
		return nil, err
	}
	cmd := r.newSetCommand("live-plan-set", "-out-dir="+outputDir, "-no-color", r.getSetOperand())
	result, runErr := r.runLiveCommand(ctx, cmd)
	if runErr != nil && getExitCode(runErr) != exitRootFailed {
		return nil, runErr
	}
	set, err := choudoufu.DecodePlanSet(result.stdout)
	if err == nil && len(set.Roots) != 1 {
		err = fmt.Errorf("choudoufu's plan set has %d roots, expected 1", len(set.Roots))
	}
	if err != nil {
		return nil, newDecodeFailure("live-plan-set", result, err)
	}
	rootResult := set.Roots[0]
	logs := readSetLogs(outputDir)
	if runErr != nil || rootResult.Status != choudoufu.RootStatusPlanned {
		return nil, newFailureFromLog("plan", logs+rootResult.Error)
	}
	plan.FailedChecks = findFailedChecks(parseTextDiagnostics(logs), rootResult.Plan)
	plan.Changed = rootResult.Changes
	if !plan.Changed {
		return plan, nil
	}
	if err := checkPlanComplete(rootResult.Plan, commandResult{}, false); err != nil {
		return nil, err
	}
	setPath, err := r.engine.writePrivateFile("*.json", set.Document)
	if err != nil {
		return nil, err
	}
	plan.JSON = rootResult.Plan
	plan.path = makeAbsolute(cmd.dir, rootResult.PlanFile)
	plan.set = &planSet{path: setPath, digest: set.Digest}
	showResult, err := r.runEngine(ctx, []string{"show", "-no-color", plan.path})
	if err != nil {
		return nil, err
	}
	plan.Text = extractPlanText(string(showResult.stdout))
	return plan, nil
}

// applyPlanSet applies set with live-wave-apply, and returns the unredacted output. If choudoufu refused the apply, the
// error is a [choudoufu.Refusal].
func (r *Root) applyPlanSet(ctx context.Context, set *planSet) (output string, err error) {
	resumePath, err := r.prepareResumeFile(set.digest)
	if err != nil {
		return "", err
	}
	outputDir, err := os.MkdirTemp(r.engine.scratchDir, "wave-")
	if err != nil {
		return "", err
	}
	cmd := r.newSetCommand("live-wave-apply",
		"-out-dir="+outputDir, "-plan-set="+set.path, "-digest="+set.digest, "-wave=1", "-resume="+resumePath)
	result, err := r.runLiveCommand(ctx, cmd)
	output = readSetLogs(outputDir) + string(result.stderr)
	wave, decodeErr := choudoufu.DecodeWaveResult(result.stdout)
	var outcome choudoufu.Outcome
	if decodeErr == nil {
		if len(wave.Outcomes) == 1 {
			outcome = wave.Outcomes[0]
		}
		output += wave.Error + outcome.Reason
	}
	switch exitCode := getExitCode(err); {
	case err == nil && outcome.IsApplied() && len(wave.Attempted) == 1:
		_ = os.Remove(resumePath) // If this fails, prepareResumeFile removes the file before the next attempt.
		return output, nil
	case err == nil:
		return output, newDecodeFailure("live-wave-apply", result, fmt.Errorf(
			"the command exited 0, but did not report root %q as applied; run a plan to see which changes remain",
			r.target.Name))
	case exitCode == exitRefused:
		return output, cmp.Or(choudoufu.FindRefusal(output), choudoufu.ApprovalMismatch)
	case exitCode == exitRootFailed && choudoufu.FindRefusal(outcome.Reason) != "":
		return output, choudoufu.FindRefusal(outcome.Reason)
	case exitCode == exitRootFailed:
		return output, newFailureFromLog("apply", output)
	}
	return output, err
}

// prepareResumeFile returns the path of the file in which live-wave-apply records the root's apply attempts between
// runs. It removes an existing file, unless that file records a failed attempt to apply the plan set whose digest is
// setDigest.
func (r *Root) prepareResumeFile(setDigest string) (string, error) {
	dir := cmp.Or(r.engine.options.ResumeDir, r.engine.scratchDir)
	path := filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(r.target.Dir))))
	if data, err := os.ReadFile(path); err == nil && !choudoufu.CanResume(data, setDigest) {
		return path, os.Remove(path)
	}
	return path, os.MkdirAll(dir, 0o700)
}

// readSetLogs concatenates the logs that a set command's child processes wrote below outputDir. It skips a log that
// cannot be read.
func readSetLogs(outputDir string) string {
	var text strings.Builder
	_ = filepath.WalkDir(outputDir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == ".log" {
			data, _ := os.ReadFile(path)
			text.Write(append(data, '\n'))
		}
		return nil
	})
	return text.String()
}

// newFailureFromLog returns a [Failure] for commandName, with the diagnostics parsed from log. It is used for a plan or
// an apply that choudoufu ran as a child process, whose output is available only as a log.
func newFailureFromLog(commandName, log string) *Failure {
	return newFailure(commandName, commandResult{stderr: []byte(log)})
}
