package operation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/check/policy"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// loadRules sets r.session.Rules from the commit's gate settings and the active ones. It returns an error if no
// approval could satisfy the commit's settings, if the policy is invalid, or if another sluice.yml owns the ledger.
func (r *Run) loadRules() error {
	project, l := r.project, r.getLedger()
	rules, err := project.LoadRules(r.commit.Tree, project.Spec, l)
	if err != nil {
		return err
	}
	if reason := rules.DescribeUnsatisfiable(); reason != "" {
		return usage.Errorf("%s; add the keys, or nothing could ever be approved", reason)
	}
	if err := policy.Validate(r.commit.Tree, project.ListPolicyDirs(project.Spec.Policy)); err != nil {
		return fmt.Errorf("the policy cannot run: %w", err)
	}
	if err := project.CheckLedgerOwner(r.commit, l); err != nil {
		return err
	}
	if reset := l.UnapprovedSettingsReset(); reset != nil {
		r.session.AddNotes(fmt.Sprintf("%s reset the approval settings without an approval, because: %s",
			cmp.Or(reset.By, "Someone"), reset.Reason))
	}
	r.session.Rules = rules
	return nil
}

func (r *Run) activateSettings(ctx context.Context) error {
	canActivate, err := r.canActivateSettings(ctx)
	if err != nil {
		return err
	}
	err = r.executor.ActivateSettings(ctx, executor.SettingsOptions{
		CanActivate: canActivate, Project: r.project.Prefix, OpNames: r.project.Spec.ListOpNames(),
	})
	r.session.Rules = r.executor.GetRules()
	return err
}

// canActivateSettings reports whether this run may make its commit's gate settings the active ones. Only the tip of one
// branch may change them, so that an older commit cannot restore earlier settings, and two branches cannot overwrite
// each other's. That branch is the default branch if an Op applies it, and otherwise the first applied branch by name.
func (r *Run) canActivateSettings(ctx context.Context) (bool, error) {
	switch {
	case r.session.Head != r.branch.Tip:
		return false, nil
	case r.session.Rules.AreSettingsActive():
		return true, nil
	case r.session.HasInvalidApprovalRule():
		// Request no approval for settings that contain an ineffective approval rule. The run of the commit that
		// corrects the rule requests it instead.
		return false, nil
	}
	branches, err := r.project.ListGatedBranches(ctx)
	if err != nil || len(branches) == 1 {
		return true, err
	}
	settingsBranch, err := r.project.ResolveBranch(ctx, spec.Op{})
	if !slices.Contains(branches, settingsBranch) {
		settingsBranch = branches[0]
	}
	return settingsBranch == r.branch.Name, err
}

// ResetSettings activates the approval settings and the signers at the tip of the Op's branch without an approval. It
// restores access when nobody can approve any more. Every later run shows reason in its report, until a change to the
// settings is approved.
func ResetSettings(ctx context.Context, session *runner.Session, reason string) error {
	if strings.TrimSpace(reason) == "" {
		return usage.Errorf("a reset of the approval settings bypasses the gate, so it needs a --reason")
	}
	run, err := openRun(ctx, session, ledger.OperationSettings, executor.Gate{Name: session.Op.GateName})
	if err != nil {
		return err
	}
	if session.Head != run.branch.Tip {
		return usage.Errorf("HEAD is not the branch tip, and only the settings at the tip of %s can be activated; "+
			"pull first", run.branch.Name)
	}
	if err := run.loadRules(); err != nil {
		return err
	}
	run.requester = run.project.GetUserName(ctx)
	run.startExecutor(ctx, executor.WorkTreeSource{})
	return run.executor.ResetApprovers(ctx, run.project.Prefix, session.Masks.Redact(reason))
}
