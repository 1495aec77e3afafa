package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// minTerragruntVersion is the first release series that has run, render and info print without an experiment.
const minTerragruntVersion = "0.78.0"

var (
	terragruntVersionPattern = textutil.LazyPattern(`version v?(\d+\.\d+\.\d+)`)
	renderCommandPattern     = textutil.LazyPattern(`(?m)^\s+render\s`)
)

// terragruntCheck caches the result of [Engine.findRejectedTerragruntVersion] for the run.
type terragruntCheck struct {
	sync.Mutex
	isDone bool
	// rejectedVersion is empty if Terragrunt is recent enough.
	rejectedVersion string
}

// checkTerragruntVersion returns an error if Terragrunt is older than minTerragruntVersion. Such a release does not
// know the commands that Sluice uses, and would pass them to the engine. Terragrunt's version is read once for the run.
// rootName is used only in the error message.
func (e *Engine) checkTerragruntVersion(ctx context.Context, rootName string) error {
	check := &e.terragruntCheck
	check.Lock()
	defer check.Unlock()
	if !check.isDone {
		rejectedVersion, err := e.findRejectedTerragruntVersion(ctx)
		if err != nil {
			return fmt.Errorf(`root %q: running "%s --version": %w`, rootName, e.options.TerragruntPath, err)
		}
		check.isDone, check.rejectedVersion = true, rejectedVersion
	}
	if check.rejectedVersion == "" {
		return nil
	}
	return fmt.Errorf("root %q: Terragrunt %s at %s is too old: Sluice needs version %s or later for the commands "+
		"run, render and info print; upgrade Terragrunt, or set tools.terragrunt in sluice.yml",
		rootName, check.rejectedVersion, e.options.TerragruntPath, minTerragruntVersion)
}

// findRejectedTerragruntVersion returns Terragrunt's version if it is known to be too old, and otherwise "".
// It returns an error only if ctx ends.
func (e *Engine) findRejectedTerragruntVersion(ctx context.Context) (string, error) {
	result, err := e.runVersionCommand(ctx, e.options.TerragruntPath, "--version")
	if err != nil {
		// Accept a Terragrunt whose --version fails, because a version manager's shim may work only in the unit's
		// directory and environment.
		return "", ctx.Err()
	}
	match := terragruntVersionPattern().FindStringSubmatch(result.formatText())
	if match != nil && match[1] != "0.0.0" {
		if satisfiesConstraint(match[1], ">= "+minTerragruntVersion) {
			return "", nil
		}
		return match[1], nil
	}
	// Some distributions' builds report their version as "latest", so look for the render command instead.
	result, err = e.runVersionCommand(ctx, e.options.TerragruntPath, "--help")
	if err != nil || renderCommandPattern().MatchString(result.formatText()) {
		return "", ctx.Err()
	}
	return "(version not reported)", nil
}
