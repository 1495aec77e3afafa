package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
)

// cancelledHookTimeout is how long the after hooks of a cancelled run may take.
const cancelledHookTimeout = time.Minute

// RunWithHooks calls perform between the before hooks and the after hooks of the session's Op, and returns its result.
// If a before hook fails, perform is skipped. The after hooks always run. A hook's failure is both added to the result
// and returned as an error.
func RunWithHooks(
	ctx context.Context, session *runner.Session, perform func() (*result.Run, error),
) (run *result.Run, err error) {
	beforeErr := runHooks(ctx, session, "before", session.Op.Before)
	runStatus := result.Failed
	if beforeErr == nil {
		if run, err = perform(); err == nil {
			runStatus = run.Status
		}
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), cancelledHookTimeout)
		defer cancel()
	}
	afterErr := runHooks(ctx, session, "after", session.Op.After, "SLUICE_STATUS="+string(runStatus))
	hookErr := errors.Join(beforeErr, afterErr)
	if hookErr == nil {
		return run, err
	}
	if run == nil && err == nil {
		run = report.Summarize(session.Op.Kind, session.NewEmptyReport())
	}
	if run != nil {
		report.AddFailure(run, report.NewFailure(report.HooksName, session.Masks.Redact(hookErr.Error())))
	}
	return run, errors.Join(err, hookErr)
}

// runHooks runs scripts in order, with variables added to their environment, and stops at the first that fails. key is
// the Op's setting that lists them: "before" or "after".
func runHooks(ctx context.Context, session *runner.Session, key string, scripts []string, variables ...string) error {
	for i, script := range scripts {
		title := fmt.Sprintf("ops.%s.%s[%d]", session.Op.Name, key, i)
		session.Logf("running %s", title)
		if _, err := session.RunOpScript(ctx, title, script, variables...); err != nil {
			return fmt.Errorf("%s failed: %w", title, err)
		}
	}
	return nil
}
