package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// defaultRolloutSecret is the name of the secret that [Op.GetRolloutSecret] returns by default.
const defaultRolloutSecret = "SLUICE_ROLLOUT_TOKEN"

// ModuleUpgrade changes the pinned version of one module in every root that calls it, one wave of roots at a time.
type ModuleUpgrade struct {
	// Module is the module's source address, without a version or ref.
	Module string `yaml:"module"`
	// From lists the versions, tags, commits or digests to replace.
	From []string `yaml:"from"`
	// To is the new version, tag, commit or digest.
	To string `yaml:"to"`
	// ToCommit is the commit or digest of the new version. A module call that is pinned to a commit or digest gets this
	// value, with the new version in a trailing comment.
	ToCommit string `yaml:"to_commit"`

	// Canaries lists names or globs of the roots in the first wave. Default: the top-level canaries.
	Canaries []string `yaml:"canaries"`
	// DependsOn maps a root to additional roots that must be upgraded before it, in this rollout only.
	DependsOn map[string][]string `yaml:"depends_on"`
	// WavesFrom is a file that defines the waves. It contains the output of "choudoufu live-waves -json".
	WavesFrom string `yaml:"waves_from"`
	// WavesPrefix is the directory that the paths in the waves_from file are relative to.
	WavesPrefix string `yaml:"waves_prefix"`
	// MaxWaveSize is the maximum number of roots in one pull request. Default: no limit.
	MaxWaveSize int `yaml:"max_wave_size"`
	// Soak is the minimum time between applying a wave and opening the pull request of the next wave.
	Soak time.Duration `yaml:"soak"`
	// Skip lists names or globs of roots that the rollout neither upgrades nor waits for.
	Skip []string `yaml:"skip"`

	// AppliedCheck is the name of the check on the merge commit that reports a root as applied. {root} is replaced with
	// the root's name. Default: the ledger determines whether a root is applied.
	AppliedCheck string `yaml:"applied_check"`
	// PinFiles maps a generated root to the source file that contains its module version.
	PinFiles map[string]string `yaml:"pin_files"`
	// DryRun reports the rollout's status without opening a pull request.
	DryRun bool `yaml:"dry_run"`
}

// GetRolloutSecret returns the name of the secret that contains the token for opening the Op's rollout pull requests on
// GitHub and Forgejo. It returns "" if the Op opens none.
func (o Op) GetRolloutSecret() string {
	if o.Rollout == nil || o.Rollout.DryRun {
		return ""
	}
	return cmp.Or(o.Variables[TokenVariable].Secret, defaultRolloutSecret)
}

var (
	moduleVersionFormat = newValueFormat(`[A-Za-z0-9_]+([.+:/@-]-*[A-Za-z0-9_]+)*`,
		"one exact version, tag, commit or digest, with no spaces, wildcards or range operators")
	commitOrDigestFormat = newValueFormat(`[0-9a-f]{40}|(sha256:)?[0-9a-f]{64}`,
		"a full commit ID, or a digest such as sha256:HEX, in lower-case hex digits")
)

// jobTokenSecrets are the secret names under which the forges expose a job's own token.
var jobTokenSecrets = []string{"GITHUB_TOKEN", "FORGEJO_TOKEN", "GITEA_TOKEN"}

// Validate checks an upgrade that is not part of an Op. The error is a [Problems] whose paths are the flag names of
// "sluice rollout".
func (u ModuleUpgrade) Validate() error {
	validator := &validator{spec: &Spec{}}
	keyToFlag := strings.NewReplacer("canaries", "canary", "pin_files", "pin-file", "_", "-")
	validator.checkModuleUpgrade(u, func(field string) string { return "--" + keyToFlag.Replace(field) })
	return validator.problems.Err()
}

func (v *validator) checkRollout(opKey string, op Op) {
	if op.Kind != Rollout {
		return
	}
	if op.Rollout == nil {
		v.addProblem(opKey+".rollout", "is missing; set its keys module, from and to")
		return
	}
	v.checkModuleUpgrade(*op.Rollout, func(field string) string { return opKey + ".rollout." + field })
	if canMatchSeveralBranches(op.Trigger.Push) {
		v.addProblem(opKey+".trigger.push",
			"can match several branches, but a rollout opens its pull requests against exactly one branch; "+
				"list only that branch")
	}
	token, hasToken := op.Variables[TokenVariable]
	isAccountSecret := token.Secret != "" && !slices.Contains(jobTokenSecrets, strings.ToUpper(token.Secret))
	if hasToken && !isAccountSecret && !op.Rollout.DryRun {
		v.addProblem(opKey+".variables."+TokenVariable,
			"a pull request that the job's own token opens starts no plan, "+
				"and this value is not a secret with another token; "+
				"name a secret that contains an account's token, or remove this key to use the secret %s",
			defaultRolloutSecret)
	}
}

// checkModuleUpgrade validates upgrade. getKey converts the YAML key of one of its fields to the path of the problem.
func (v *validator) checkModuleUpgrade(upgrade ModuleUpgrade, getKey func(field string) string) {
	v.checkRequired(getKey("module"), upgrade.Module)
	if len(upgrade.From) == 0 {
		v.checkFormat(getKey("from"), "", moduleVersionFormat)
	}
	for _, version := range upgrade.From {
		v.checkFormat(getKey("from"), version, moduleVersionFormat)
	}
	v.checkFormat(getKey("to"), upgrade.To, moduleVersionFormat)
	if upgrade.ToCommit != "" {
		v.checkFormat(getKey("to_commit"), upgrade.ToCommit, commitOrDigestFormat)
	}
	if upgrade.To != "" && slices.Contains(upgrade.From, upgrade.To) {
		v.addProblem(getKey("to"), "%q is also listed in %s; the new version must differ from the old versions",
			upgrade.To, getKey("from"))
	}
	if upgrade.WavesFrom != "" && len(upgrade.Canaries)+len(upgrade.DependsOn) > 0 {
		v.addProblem(getKey("waves_from"), "the waves file already defines the canaries and the order; "+
			"remove either this setting, or %s and %s", getKey("canaries"), getKey("depends_on"))
	}
	if upgrade.WavesFrom == "" && upgrade.WavesPrefix != "" {
		v.addProblem(getKey("waves_prefix"), "has no effect without %s; set both, or neither", getKey("waves_from"))
	}
	if upgrade.MaxWaveSize < 0 {
		v.addProblem(getKey("max_wave_size"), "is negative, but must be at least 1")
	}
	v.checkDuration(getKey("soak"), upgrade.Soak)
	v.checkGlobs(getKey("canaries"), upgrade.Canaries)
	v.checkGlobs(getKey("skip"), upgrade.Skip)
	v.checkSingleLine(getKey("applied_check"), upgrade.AppliedCheck)
	for _, rootName := range listSortedKeys(upgrade.PinFiles) {
		v.checkGlob(getKey("pin_files"), upgrade.PinFiles[rootName])
	}
}
