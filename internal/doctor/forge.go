package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
)

// checkToken checks that the forge token is valid and has write access, and adds the result to d. It returns the
// forge's client, or nil if the token is missing or the forge rejects it.
func (d *diagnosis) checkToken(ctx context.Context) checkout.Forge {
	const name = "token"
	client, err := d.project.GetForge()
	if err != nil {
		d.addWarning(name, err.Error(),
			"set SLUICE_TOKEN to a token of yours, to approve by comment and to check the branches' protection")
		return nil
	}
	user, err := client.GetCurrentUser(ctx)
	if err != nil {
		d.addFailure(name, err.Error(), "make a new token that can read your account and write to the repository")
		return nil
	}
	switch canWrite, err := client.CanWrite(ctx, user); {
	// Report only the token's owner if its write access cannot be queried: for a bot outside GitLab, or if the forge
	// forbids the query.
	case user.Bot && d.project.ForgeKind != forge.GitLab, errors.Is(err, forge.ErrForbidden):
		d.addPass(name, "the token belongs to "+user.Login)
	case err != nil:
		d.addFailure(name, err.Error(), "give the token access to this repository")
		return nil
	case !canWrite:
		d.addFailure(name, user.Login+" cannot write to the repository, so its approvals do not count",
			"set SLUICE_TOKEN to the token of an account with write access")
	default:
		d.addPass(name, user.Login+" can write to the repository")
	}
	return client
}

// checkLedger checks that the ledger can be read and pushed, and reports whether it could be read.
func (d *diagnosis) checkLedger(ctx context.Context) bool {
	const name = "ledger"
	l, err := d.project.Ledger.Load(ctx)
	if err != nil {
		d.addFailure(name, err.Error(), "check that origin can be reached, or repair the invalid ledger line")
		return false
	}
	err = d.project.Ledger.CheckWriteAccess(ctx)
	pushErr, isPushErr := errors.AsType[*git.PushError](err)
	switch {
	case err == nil:
		d.addPass(name, fmt.Sprintf("the ledger can be read and pushed; records: %d", len(l.Records)))
	case isPushErr && pushErr.Failure == git.PushPermission:
		d.addFailure(name, err.Error(), "let this account, and the jobs' token, push the branch "+ledger.Branch)
	default:
		d.addFailure(name, err.Error(), "") // The error ends with its own next step.
	}
	return true
}

// checkBranchProtection checks that the forge protects the ledger's branch and each branch that an Op applies.
func (d *diagnosis) checkBranchProtection(ctx context.Context, client checkout.Forge) {
	const name = "protection"
	fixByBranch := map[string]string{ledger.Branch: ledger.DescribeBranchProtection(d.project.ForgeKind)}
	for _, op := range d.project.Spec.ListOps() {
		if !op.IsGated() {
			continue
		}
		if branchName, err := d.project.ResolveBranch(ctx, op); err == nil {
			fixByBranch[branchName] = "require a reviewed pull request, " +
				"since whoever pushes here can rewrite the apply's workflow"
		}
	}
	for _, branchName := range slices.Sorted(maps.Keys(fixByBranch)) {
		fix := fixByBranch[branchName]
		switch branch, err := client.GetBranch(ctx, branchName); {
		case errors.Is(err, forge.ErrNotFound):
			d.addWarning(name, branchName+" does not exist yet, so its protection rule cannot be checked", fix)
		case err != nil:
			d.addWarning(name, err.Error(), "check this manually on the forge: "+fix)
		case !branch.Protected:
			d.addWarning(name, branchName+" is not protected", fix)
		default:
			d.addPass(name, branchName+" is protected")
		}
	}
}
