package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Only a backend that is about to start a remote run reports these errors.
var remoteRunErrorPattern = textutil.LazyPattern(
	`Custom parallelism values are currently not supported|Insufficient rights to generate a plan`)

// checkLocalExecution returns an error if HCP Terraform or Terraform Enterprise would run the root's plans remotely.
//
// The execution mode is a setting of the remote workspace. To find it, this runs a plan that fails in either mode
// before it does anything: a remote run refuses a custom -parallelism, and a local run refuses an undeclared variable.
func (r *Root) checkLocalExecution(ctx context.Context) error {
	if r.Backend.Type != "cloud" && r.Backend.Type != "remote" {
		return nil
	}
	const undeclaredVariable = "sluice_execution_mode_probe"
	_, err := r.runEngine(ctx, []string{
		"plan", "-input=false", "-no-color", "-lock=false", "-parallelism=11", "-var=" + undeclaredVariable + "=",
	})
	failure, isFailure := errors.AsType[*Failure](err)
	switch {
	case !isFailure || ctx.Err() != nil:
		return err
	case remoteRunErrorPattern().MatchString(failure.Output):
		return fmt.Errorf("root %q: its %q backend uses the remote execution of HCP Terraform or Terraform "+
			"Enterprise, which cannot make the local saved plan that Sluice approves and applies; "+
			"set the workspace's execution mode to Local, or set TF_FORCE_LOCAL_BACKEND=1 in the Op's variables",
			r.target.Name, r.Backend.Type)
	case strings.Contains(failure.Output, undeclaredVariable):
		return nil
	}
	return err // Fail if the execution mode is unknown, because the real plan could start a remote run.
}
