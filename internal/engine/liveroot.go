package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The exit codes that only choudoufu uses.
const (
	// exitRefused means that choudoufu refused an apply, and changed nothing.
	exitRefused = 3
	// exitRootFailed means that a set command ran, and failed in one of its roots.
	exitRootFailed = 4
)

// ErrNotLive is returned when an operation that needs a live root is called on another root.
var ErrNotLive = errors.New("not a live root; add a live block or an " + choudoufu.SidecarFileName + " file")

var errNoState = errors.New("a live root has no state to read")

// IsLive reports whether the root is a live root: choudoufu records its resources in their tags, and not in a state.
func (r *Root) IsLive() bool { return r.liveConfig != nil }

// loadLiveConfig sets r.liveConfig and r.Backend if the initialised root is live. It returns an error if the root's
// choudoufu policy could delete untagged resources, or could delete tagged ones although [Target.KeepUndeclaredTagged]
// is set.
func (r *Root) loadLiveConfig() error {
	sidecarPath := filepath.Join(r.workDir, choudoufu.SidecarFileName)
	if binary := r.engine.options.Binary; binary != spec.Choudoufu {
		if pathExists(sidecarPath) {
			r.engine.sendNotice(fmt.Sprintf(
				"Root %s has an %s, which %s ignores. Set binary: choudoufu to run it as a live root.",
				r.target.Name, choudoufu.SidecarFileName, binary))
		}
		return nil
	}
	var readErr error
	readFile := func(path string) []byte {
		data, err := os.ReadFile(path)
		if !errors.Is(err, os.ErrNotExist) {
			readErr = errors.Join(readErr, err)
		}
		return data
	}
	r.liveConfig = choudoufu.ReadConfig(listConfigFiles(r.workDir, spec.Choudoufu), sidecarPath, readFile)
	switch {
	case readErr != nil || r.liveConfig == nil:
		return readErr
	case r.liveConfig.UndeclaredUntagged.MayDelete:
		return newPolicyFailure(r.liveConfig.UndeclaredUntagged, choudoufu.DeletesUntaggedMessage)
	case r.liveConfig.UndeclaredTagged.MayDelete && r.target.KeepUndeclaredTagged:
		return newPolicyFailure(r.liveConfig.UndeclaredTagged, choudoufu.DeletesTaggedMessage)
	}
	r.Backend = Backend{Type: "live", Config: map[string]string{"estate": r.liveConfig.Estate}}
	return nil
}

// newPolicyFailure returns an init [Failure] that reports message at the position of rule.
func newPolicyFailure(rule choudoufu.PolicyRule, message string) error {
	diagnostic := Diagnostic{Summary: message, File: filepath.Base(rule.File), Line: rule.Line}
	return &Failure{Command: "init", Diagnostics: []Diagnostic{diagnostic}, reason: message}
}

// runLiveCommand runs cmd, which is a choudoufu command that prints a JSON document. It returns [ErrNotLive] unless the
// root is live. The document may contain secret values, so the Output of a [Failure] has only stderr.
func (r *Root) runLiveCommand(ctx context.Context, cmd command) (commandResult, error) {
	if !r.IsLive() {
		return commandResult{}, ErrNotLive
	}
	// Find the subcommand's name. Skip "run" and "--", which precede it in a Terragrunt unit.
	nameIndex := slices.IndexFunc(cmd.args, func(arg string) bool { return arg != "run" && arg != "--" })
	result, err := r.runCommand(ctx, cmd.args[nameIndex], cmd)
	if failure, isFailure := errors.AsType[*Failure](err); isFailure {
		failure.Output = string(result.stderr)
	}
	return result, err
}

// SurveyLiveSystem runs choudoufu's live-plan. It returns the existing cloud resources that the root could adopt (tag
// as its own), and whether the real infrastructure differs from the configuration.
func (r *Root) SurveyLiveSystem(
	ctx context.Context, options PlanOptions,
) (list *choudoufu.AdoptionList, hasChanges bool, err error) {
	plan, err := r.newPlan(options.Vars)
	if err != nil {
		return nil, false, err
	}
	cmd := r.newCommand([]string{"live-plan", "-json", "-detailed-exitcode", "-input=false", "-no-color"})
	cmd.plan = plan
	// Set this variable so that choudoufu also looks for resources that match a declaration by their content.
	cmd.env = environment{"TOFU_LIVE_COLLECT_UNCLAIMED=1"}
	result, err := r.runLiveCommand(ctx, cmd)
	if err != nil {
		return nil, false, err
	}
	if list, err = choudoufu.DecodeAdoptionList(result.stdout); err != nil {
		return nil, false, newDecodeFailure("live-plan", result, err)
	}
	return list, result.hasChanges, nil
}

// RunLiveCheck runs choudoufu's live-check, which checks whether the root's configuration can be managed without a
// state. If it cannot, the result has Blocked set and the error is nil.
func (r *Root) RunLiveCheck(ctx context.Context) (*choudoufu.CheckResult, error) {
	const exitBlocked = 1 // live-check also exits 1 on an error, but then prints no document.
	result, runErr := r.runLiveCommand(ctx, r.newCommand([]string{"live-check", "-json"}))
	if runErr != nil && getExitCode(runErr) != exitBlocked {
		return nil, runErr
	}
	check, decodeErr := choudoufu.DecodeCheckResult(result.stdout)
	switch {
	case decodeErr == nil:
		check.Blocked = check.Blocked || runErr != nil
		return check, nil
	case runErr != nil:
		return nil, runErr
	}
	return nil, newDecodeFailure("live-check", result, decodeErr)
}

// ListLiveResources returns the cloud resources that are tagged as owned by the root's estate. After a partial failure,
// the error wraps [choudoufu.ErrIncompleteListing]. If consistent is set, choudoufu repeats the listing until two
// results are equal, which takes five seconds or more.
func (r *Root) ListLiveResources(ctx context.Context, consistent bool) (*choudoufu.Listing, error) {
	estate, err := r.resolveEstateName(ctx)
	if err != nil {
		return nil, err
	}
	args := []string{"live-ls", "-estate=" + estate, "-json"}
	if consistent {
		args = append(args, "-consistent")
	}
	result, err := r.runLiveCommand(ctx, r.newCommand(append(args, ".")))
	if err != nil {
		return nil, err
	}
	listing, err := choudoufu.DecodeListing(result.stdout, result.stderr)
	if errors.Is(err, choudoufu.ErrNoDocument) {
		return nil, newDecodeFailure("live-ls", result, err)
	}
	return listing, err
}

// resolveEstateName returns the name of the root's choudoufu estate, which is the tag value that marks the root's
// resources. If the root declares no name, it runs live-check, which derives one from the tags in the configuration. It
// returns an error if live-check reports no name either.
func (r *Root) resolveEstateName(ctx context.Context) (string, error) {
	if r.IsLive() && r.liveConfig.Estate != "" {
		return r.liveConfig.Estate, nil
	}
	check, err := r.RunLiveCheck(ctx)
	if err != nil {
		return "", err
	}
	if check.Estate == "" {
		return "", fmt.Errorf("root %q: cannot list resources, because the estate has no name; "+
			"set estate in the live block", r.target.Name)
	}
	return check.Estate, nil
}

// TagResource adopts the resource in row by writing its ownership tags with the AWS CLI on PATH. It returns the CLI's
// unredacted output.
func (r *Root) TagResource(ctx context.Context, row choudoufu.AdoptionRow) (output string, err error) {
	if row.Status != choudoufu.StatusAdoptable {
		return "", fmt.Errorf("root %q: cannot tag %s: its adoption status is %q, expected %q",
			r.target.Name, row.Address, row.Status, choudoufu.StatusAdoptable)
	}
	result, err := r.runCommand(ctx, choudoufu.TaggingProgram, command{
		executable: choudoufu.TaggingProgram,
		dir:        r.engine.scratchDir,
		args:       row.Args,
		env:        environment{"AWS_PAGER=", "AWS_CLI_AUTO_PROMPT=off"},
	})
	return result.formatText(), err
}
