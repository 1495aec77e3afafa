package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// CollectSettings returns the gate settings of config. signers is the content of allowed_signers, and policyDigest the
// digest of the policy's rules. The settings span all Ops, so that renaming or adding an Op cannot bypass a gate.
func CollectSettings(config *spec.Spec, signers, policyDigest string) *ledger.Settings {
	settings := &ledger.Settings{
		Gates:        map[string]ledger.GateSettings{},
		Approval:     config.Approval,
		Signers:      signers,
		Policy:       config.Policy,
		PolicyRules:  policyDigest,
		RecoveryKeys: config.RecoveryKeys,
	}
	settings.Approval.Mode = cmp.Or(config.Approval.Mode, spec.Verified)
	for _, op := range config.ListOps() {
		if !op.IsGated() {
			continue
		}
		gate := ledger.GateSettings{Gate: op.Gate}
		if op.Gate != spec.Always {
			gate.Branch = config.GetBranch(op)
			gate.Roots = op.Roots
			gate.AlwaysGatedRoots = op.ListGateStepRoots()
		}
		settings.Gates[op.Name] = gate
	}
	for _, root := range config.Roots {
		if len(root.Unstable) > 0 {
			entry := ledger.UnstableAttributes{Dir: root.Dir, Attributes: root.Unstable}
			settings.Unstable = append(settings.Unstable, entry)
		}
	}
	return settings
}

// DescribeUnsatisfiable returns the reason why no set of approvals could satisfy the commit's settings, or "" if it
// finds none. Its only check is for the approval mode "sealed": allowed_signers must list enough eligible approvers for
// every rule. If unsatisfiable settings became active, they would block every apply, including the change that corrects
// them.
func (r Rules) DescribeUnsatisfiable() string {
	commitSet := r.sets[0]
	if commitSet.Approval.Mode != spec.Signed {
		return ""
	}
	for _, rule := range commitSet.listSettingsRules() {
		requirement := commitSet.newRequirement(rule, Authors{})
		eligibleSigners := slices.DeleteFunc(commitSet.signers.ListNames(), func(name string) bool {
			return !requirement.isEligible(name)
		})
		if len(eligibleSigners) < requirement.Count {
			return fmt.Sprintf("approval.mode is sealed and needs %s, but %s has keys for %d of the eligible approvers",
				textutil.FormatCount(requirement.Count, "approval"), spec.SignersFile, len(eligibleSigners))
		}
	}
	return ""
}

// MergeCommitApprovers returns a copy of the active settings in which Approval and Signers are replaced with the values
// from the commit's settings. The gates and the policy are unchanged.
func (r Rules) MergeCommitApprovers() *ledger.Settings {
	commitSettings := r.CommitSettings()
	settings := *cmp.Or(r.getDifferingActiveSettings(), commitSettings)
	settings.Approval = commitSettings.Approval
	settings.Signers = commitSettings.Signers
	return &settings
}

// GetSettingsChange returns the plan that must be approved before the commit's settings become active. needsApproval
// is false if they are active already, or if the active settings restrict nothing.
func (r Rules) GetSettingsChange() (plan ledger.Planned, needsApproval bool) {
	active, proposed := r.getDifferingActiveSettings(), r.CommitSettings()
	if active == nil || !hasRestrictions(active) {
		return ledger.Planned{}, false
	}
	differences := strings.Join(listDifferences(active, proposed), ", ")
	return ledger.Planned{
		Name:    ledger.SettingsSubject.String(),
		Subject: ledger.SettingsSubject,
		Digest:  hashJSON([]*ledger.Settings{active, proposed}),
		Note:    "Approving also activates new gate settings: " + differences + ".",
	}, true
}

// hasRestrictions reports whether settings can block any plan. Only then does a change to them need an approval.
func hasRestrictions(settings *ledger.Settings) bool {
	for _, gate := range settings.Gates {
		if gate.Gate != spec.Never || len(gate.AlwaysGatedRoots) > 0 {
			return true
		}
	}
	return len(settings.Policy.Dirs) > 0
}

// listDifferences names the parts of the settings that differ between active and proposed, in sorted order.
func listDifferences(active, proposed *ledger.Settings) []string {
	const missingOp = "no such Op"
	var differences []string
	for _, op := range slices.AppendSeq(slices.Collect(maps.Keys(active.Gates)), maps.Keys(proposed.Gates)) {
		activeGate, proposedGate := active.Gates[op], proposed.Gates[op]
		if activeGate.Gate != proposedGate.Gate {
			differences = append(differences, fmt.Sprintf("ops.%s.gate from %s to %s",
				op, cmp.Or(activeGate.Gate, missingOp), cmp.Or(proposedGate.Gate, missingOp)))
		} else if !isEqualJSON(activeGate, proposedGate) {
			differences = append(differences, "the branch, roots or gate steps of ops."+op)
		}
	}
	for name, isEqual := range map[string]bool{
		"approval":           isEqualJSON(active.Approval, proposed.Approval),
		spec.SignersFile:     active.Signers == proposed.Signers,
		"policy":             isEqualJSON(active.Policy, proposed.Policy),
		"the policy's rules": active.PolicyRules == proposed.PolicyRules,
		"recovery_keys":      slices.Equal(active.RecoveryKeys, proposed.RecoveryKeys),
		"unstable":           isEqualJSON(active.Unstable, proposed.Unstable),
	} {
		if !isEqual {
			differences = append(differences, name)
		}
	}
	return textutil.SortUnique(differences)
}

// hashJSON returns the SHA-256 digest of the JSON encoding of value. The ledger stores JSON, so a value has the same
// digest after it is written to the ledger and read back.
func hashJSON(value any) string {
	encoded, _ := json.Marshal(value) // Settings and lists of strings always encode.
	return textutil.FormatSHA256(encoded)
}

func isEqualJSON[T any](a, b T) bool { return hashJSON(a) == hashJSON(b) }
