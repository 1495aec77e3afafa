package e2e

import (
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

// The first push has no pull request, and there is no signer yet.
func TestFirstApplyAfterInitCanBeApproved(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.checkout = t.CreateCheckout(t.newRoot("app", "first"))
		t.UseJobToken()
		args := []string{"init", "--forge", string(t.Kind)}
		if t.Kind == forge.Forgejo {
			args = append(args, "--approver", t.Author.Login)
		}
		t.runSluice(t.checkout.Dir, nil, exitOK, args...)
		t.pushWorkflows()
		job := t.NewDispatchJob("apply")
		t.runOp(job, "apply", exitWaiting)
		t.runInJob(job, exitOK, "notice", "apply")
		t.AdvanceClock()
		t.runAsUser(t.Author, exitOK, "approve", "apply")

		// As init advises, a protected ledger branch on Forgejo needs the token of a user account.
		t.ProtectBranch("sluice/lifecycle")
		job = t.NewDispatchJob("apply")
		if t.Kind == forge.Forgejo {
			output := t.runInJob(job, exitFailed, "run", "apply")
			t.requireContains(output.stdout, "let this account push directly to sluice/lifecycle")
			t.requireState("app", "")
			job.Env = append(job.Env, "SLUICE_TOKEN="+t.SecondReviewer.Token)
		}
		t.runOp(job, "apply", exitOK)
		t.requireState("app", "first")
	})
}
