package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/check/policy"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

// checkGateSettings checks the approval mode, the signers and the policy of workTree. It returns the gate settings, or
// nil if they cannot be read.
func (d *diagnosis) checkGateSettings(ctx context.Context, workTree checkout.Snapshot) *ledger.Settings {
	settings, err := d.project.ReadSettings(workTree.Tree, workTree.Spec)
	var signers sshsig.Signers
	if err == nil {
		signers, err = sshsig.ParseSigners(spec.SignersFile, settings.Signers)
	}
	if err != nil {
		d.addFailure("signers", err.Error(), "correct the line that the error names")
		return settings
	}
	d.checkApprovalMode(settings.Approval, len(signers))
	if dirs := d.project.ListPolicyDirs(workTree.Spec.Policy); len(dirs) > 0 {
		d.checkTool(ctx, spec.Conftest)
		if err := policy.Validate(workTree.Tree, dirs); err != nil {
			d.addFailure("policy", err.Error(), "correct policy.dirs")
		}
	}
	return settings
}

// checkApprovalMode checks that the approval mode in settings is usable and safe. signerCount is the number of keys in
// the signers file.
func (d *diagnosis) checkApprovalMode(settings spec.Approval, signerCount int) {
	switch mode := settings.Mode; {
	case mode == spec.Signed && signerCount == 0:
		d.addFailure("signers", "approval.mode is sealed, and nobody can sign",
			"add a line with a login and a public key to "+spec.SignersFile)
	case mode == spec.Signed && signerCount == 1:
		d.addWarning("signers", "there is only one signing key, so one lost key would stop every apply",
			"add a second key to "+spec.SignersFile)
	case mode == spec.Ledger:
		d.addWarning("approvals", "approval.mode is ledger, so anyone who can push can approve as any user",
			"set approval.mode to verified")
	case mode == spec.Verified && d.project.ForgeKind == forge.Forgejo && len(settings.Approvers) == 0:
		d.addWarning("approvals",
			"a Forgejo job's token cannot query which users have write access, so approvals by comment are "+
				"ignored; only reviews and signatures count",
			"list logins under approval.approvers to approve by comment")
	default:
		d.addPass("approvals", fmt.Sprintf("mode %s; signing keys: %d", mode, signerCount))
	}
}

// checkRecoveryKeys checks that settings has a recovery key, and that the key is active. A job needs one to encrypt and
// save a state that the backend rejects at the end of an apply.
func (d *diagnosis) checkRecoveryKeys(settings *ledger.Settings) {
	const name = "recovery"
	var activeSettings *ledger.Settings
	if active := d.project.Ledger.GetCached().ActiveSettings(); active != nil {
		activeSettings = active.Settings
	}
	switch keyCount := len(gate.SelectRecoveryKeys(settings, nil, time.Now())); {
	case keyCount == 0:
		d.addFailure(name, "there is no recovery key, so a job could not save a state that the backend rejects",
			"add an age, ssh-ed25519 or ssh-rsa public key to recovery_keys in "+spec.FileName)
	case len(gate.SelectRecoveryKeys(settings, activeSettings, time.Now())) == 0:
		d.addWarning(name, "no recovery key is active yet",
			"merge the commit that adds the key to recovery_keys, and approve the new gate settings")
	default:
		d.addPass(name, fmt.Sprintf("recovery keys, which can decrypt an unsaved state: %d", keyCount))
	}
}
