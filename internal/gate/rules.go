package gate

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Rules combine the two versions of the gate settings that a run must satisfy: the settings of its commit, and the
// active settings in the ledger. A stricter setting therefore takes effect immediately, and a more permissive one only
// after it is approved.
type Rules struct {
	// sets holds the commit's settings, followed by the active settings if they differ.
	sets []ruleSet
}

// ruleSet is one version of the settings, with its allowed_signers parsed.
type ruleSet struct {
	*ledger.Settings
	signers sshsig.Signers
}

// NewRules combines commitSettings with the active settings in records.
func NewRules(commitSettings *ledger.Settings, records *ledger.Ledger) (Rules, error) {
	versions := []*ledger.Settings{commitSettings}
	if active := records.ActiveSettings(); active != nil && !isEqualJSON(active.Settings, commitSettings) {
		versions = append(versions, active.Settings)
	}
	var rules Rules
	for _, settings := range versions {
		signers, err := sshsig.ParseSigners(spec.SignersFile, settings.Signers)
		if err != nil {
			return Rules{}, err
		}
		rules.sets = append(rules.sets, ruleSet{settings, signers})
	}
	return rules, nil
}

// CommitSettings returns the commit's settings, or nil for the zero Rules.
func (r Rules) CommitSettings() *ledger.Settings {
	if len(r.sets) == 0 {
		return nil
	}
	return r.sets[0].Settings
}

// getDifferingActiveSettings returns the active settings if they differ from the commit's, and otherwise nil.
func (r Rules) getDifferingActiveSettings() *ledger.Settings {
	if len(r.sets) < 2 {
		return nil
	}
	return r.sets[1].Settings
}

// EqualSettings reports whether the commit's settings equal settings.
func (r Rules) EqualSettings(settings *ledger.Settings) bool {
	return isEqualJSON(r.CommitSettings(), settings)
}

// AreSettingsActive reports whether the commit's settings equal the active settings. It is also true if the ledger has
// no active settings yet.
func (r Rules) AreSettingsActive() bool { return len(r.sets) == 1 }

// ListModes returns the approval modes that an approval must satisfy.
func (r Rules) ListModes() []spec.Mode {
	var modes []spec.Mode
	for _, set := range r.sets {
		modes = append(modes, set.Approval.Mode)
	}
	return slices.Compact(modes)
}

// ListPrincipals returns the sorted logins for which key is valid at the time now, in the commit's allowed_signers or
// in the active one.
func (r Rules) ListPrincipals(key ssh.PublicKey, now time.Time) []string {
	var names []string
	for _, set := range r.sets {
		names = append(names, set.signers.ListPrincipals(key, now)...)
	}
	return textutil.SortUnique(names)
}

// RequiresApproval reports whether the gate of op requires an approval for a plan of root that has changes.
// isDestructive is whether the plan has a destructive action, such as a delete, which matters for the gate setting
// on-destroy. No approval is required only if both the commit's settings and the active settings exempt the plan.
//
// The root's former names in history are checked too, so that a rename cannot move the root to an Op with a more
// permissive gate.
func (r Rules) RequiresApproval(op, root string, history ledger.History, isDestructive bool) bool {
	rootNames := append([]string{root}, history.RootNames...)
	return slices.ContainsFunc(r.sets, func(set ruleSet) bool {
		gate := set.Gates[op]
		isExempt := gate.Gate == spec.Never || gate.Gate == spec.OnDestroy && !isDestructive
		isOutOfScope := slices.ContainsFunc(rootNames, func(name string) bool {
			return !spec.MatchOrAll(gate.Roots, name) || slices.Contains(gate.AlwaysGatedRoots, name)
		})
		return !isExempt || isOutOfScope || gate.Branch != r.CommitSettings().Gates[op].Branch
	})
}

// ExcludesAuthors reports whether any approval rule forbids the authors of a change to approve it. If none does, the
// caller need not look up the authors for [Rules.NewGatedPlan].
func (r Rules) ExcludesAuthors() bool {
	return slices.ContainsFunc(r.sets, func(set ruleSet) bool {
		return slices.ContainsFunc(set.Approval.Rules, excludesAuthor)
	})
}

// excludesAuthor reports whether rule forbids the authors of a change to approve it.
func excludesAuthor(rule spec.Rule) bool { return rule.Author != nil && !*rule.Author }

// NewGatedPlan returns plan with the requirements of every approval rule that matches its root's name, its directory,
// or a former name in history. If plan is a change to the gate settings, it gets the requirements of all rules. authors
// are the people who wrote the change, and a rule that excludes authors does not accept their approvals.
func (r Rules) NewGatedPlan(plan ledger.Planned, history ledger.History, authors Authors) GatedPlan {
	rootNames := append([]string{plan.Name, cmp.Or(plan.Dir, plan.Name)}, history.RootNames...)
	plan.Authors = textutil.SortUnique(authors.Logins)
	gated := GatedPlan{Planned: plan}
	for _, set := range r.sets {
		rules := set.listRootRules(rootNames)
		if plan.Subject == ledger.SettingsSubject {
			rules = set.listSettingsRules()
		}
		for _, rule := range rules {
			gated.Requirements = append(gated.Requirements, set.newRequirement(rule, authors))
		}
	}
	return gated
}

// listRootRules returns the approval rules that match any of rootNames, or the default rule if none does.
func (s ruleSet) listRootRules(rootNames []string) []spec.Rule {
	rules := slices.DeleteFunc(slices.Clone(s.Approval.Rules), func(rule spec.Rule) bool {
		return !slices.ContainsFunc(rootNames, func(name string) bool { return spec.MatchOrAll(rule.Roots, name) })
	})
	if len(rules) == 0 {
		return []spec.Rule{{}}
	}
	return rules
}

// listSettingsRules returns every approval rule and the default rule, because a settings change can relax any of them.
func (s ruleSet) listSettingsRules() []spec.Rule {
	return append(slices.Clone(s.Approval.Rules), spec.Rule{})
}

// newRequirement converts rule to a [Requirement] with the approval mode and the signers of s. authors is used only if
// rule excludes authors.
func (s ruleSet) newRequirement(rule spec.Rule, authors Authors) Requirement {
	requirement := Requirement{
		Mode:      s.Approval.Mode,
		Signers:   s.signers,
		Approvers: s.Approval.GetEligibleApprovers(rule),
		Count:     cmp.Or(rule.Count, 1),
	}
	if excludesAuthor(rule) {
		requirement.ExcludedAuthors = authors
	}
	return requirement
}

// FilterUnstableAttributes returns each item of attributes that the active settings also declare as unstable for the
// root directory dir. It returns all of attributes if there are no active settings, or if they equal the commit's
// settings.
func (r Rules) FilterUnstableAttributes(dir string, attributes []string) []string {
	active := r.getDifferingActiveSettings()
	return slices.DeleteFunc(slices.Clone(attributes), func(attribute string) bool {
		return active != nil && !slices.ContainsFunc(active.Unstable, func(entry ledger.UnstableAttributes) bool {
			return spec.Match([]string{entry.Dir}, dir) && slices.Contains(entry.Attributes, attribute)
		})
	})
}
