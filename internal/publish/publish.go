// Package publish sends a run's result to the forge and the reports bucket.
//
// A run publishes once, after its hooks, so nothing announces a success that a hook then turns into a failure.
package publish

import (
	"context"
	"errors"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/ops/result"
)

// Sink is one destination of a result.
type Sink interface {
	// Publish sends run to the destination. It returns an error only if the failure should fail the run. Where failing
	// would cause an apply to be repeated, a sink logs the failure or adds a note to run instead.
	Publish(ctx context.Context, run *result.Run) error
}

// SendToAll publishes run to each of sinks in order, and returns their joined errors. If a sink fails, it sets
// run.Status to failed, so the later sinks publish that status.
func SendToAll(ctx context.Context, run *result.Run, sinks ...Sink) error {
	var errs []error
	for _, sink := range sinks {
		if err := sink.Publish(ctx, run); err != nil {
			run.Status = result.Failed
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// DependentsSink starts the Ops that depend on the finished Op. The same push triggered them, but their first run may
// have ended early because this Op had not finished.
type DependentsSink struct {
	Project *checkout.Project
	// Branch is the branch on which the dependent Ops are started.
	Branch string
}

// Publish starts the Ops that depend on the Op of run, if run succeeded. For an Op that it cannot start, it logs how to
// start that Op manually.
func (s DependentsSink) Publish(ctx context.Context, run *result.Run) error {
	if run.Status != result.OK {
		return nil
	}
	client, err := s.Project.GetForge()
	canStart := err == nil && s.Project.Event.InCI()
	for _, op := range s.Project.Spec.ListDependents(run.Op) {
		if !canStart || client.StartOp(ctx, op.Name, s.Branch) != nil {
			s.Project.Logf(
				"%s waited for this Op, and was not started; start it on the forge, or run: sluice run %[1]s",
				op.Name)
		}
	}
	return nil
}
