package spec

import (
	"regexp"
	"strings"
)

// Validate reports all problems that can be detected without access to the repository or the forge.
// The error is a [Problems].
func (s *Spec) Validate() error { return s.findProblems().Err() }

func (s *Spec) findProblems() Problems {
	validator := &validator{spec: s}
	validator.checkSpec(s)
	return validator.problems
}

func (v *validator) checkSpec(spec *Spec) {
	v.checkEnum("forge", spec.Forge)
	v.checkSingleLine("default_branch", spec.DefaultBranch)
	v.checkEnum("binary", spec.Binary)
	if spec.Version != "" {
		v.checkFormat("version", spec.Version, versionFormat)
	}
	for _, tool := range listSortedKeys(spec.Tools) {
		v.checkEnum("tools."+string(tool), tool)
		v.checkFormat("tools."+string(tool), spec.Tools[tool], versionFormat)
	}
	v.checkInstall(spec.Install)
	for i, root := range spec.Roots {
		v.checkRoot(joinIndex("roots", i), root)
	}
	v.checkGlobs("exclude", spec.Exclude)
	v.checkGlobs("canaries", spec.Canaries)
	v.checkApproval(spec.Approval)
	v.checkGlobs("policy.dirs", spec.Policy.Dirs)
	v.checkItemFormats("policy.overriders", spec.Policy.Overriders, loginFormat)
	v.checkMask(spec.Mask)
	v.checkRecoveryKeys(spec.RecoveryKeys)
	v.checkReports("reports", spec.Reports)
	for i, project := range spec.Projects {
		v.checkProject(joinIndex("projects", i), project)
	}
	for _, name := range spec.ListOpNames() {
		v.checkOp(name, spec.Ops[name])
	}
}

func (v *validator) checkInstall(install Install) {
	isBuild := install.Source != "" || install.Ref != ""
	isDownload := install.URL != "" || install.SHA256 != ""
	switch {
	case isBuild && isDownload:
		v.addProblem("install", "mixes two install methods; set either source and ref, or url and sha256, but not both")
	case isBuild:
		v.checkRequired("install.source", install.Source)
		v.checkFormat("install.ref", install.Ref, commitIDFormat)
	case isDownload:
		v.checkRequired("install.url", install.URL)
		v.checkFormat("install.sha256", install.SHA256, checksumFormat)
	}
}

// checkRecoveryKeys records a problem for each of recoveryKeys that is a private key, without printing the key. The
// format of the public keys is checked later, by "sluice lint" and by each run.
func (v *validator) checkRecoveryKeys(recoveryKeys []string) {
	for i, recoveryKey := range recoveryKeys {
		uppercase := strings.ToUpper(recoveryKey)
		if strings.Contains(uppercase, "AGE-SECRET-KEY-") || strings.Contains(uppercase, "PRIVATE KEY-----") {
			v.addProblem(joinIndex("recovery_keys", i),
				"is a private key; treat it as leaked, create a new key, and list its public key")
		}
	}
}

func (v *validator) checkAuth(key string, auth Auth) {
	if auth.AWS != nil {
		v.checkRequired(key+".aws.role", auth.AWS.Role)
		v.checkRequired(key+".aws.region", auth.AWS.Region)
	}
	if auth.GCP != nil {
		v.checkRequired(key+".gcp.provider", auth.GCP.Provider)
		v.checkSingleLine(key+".gcp.service_account", auth.GCP.ServiceAccount)
	}
	if auth.Azure != nil {
		v.checkRequired(key+".azure.client_id", auth.Azure.ClientID)
		v.checkRequired(key+".azure.tenant_id", auth.Azure.TenantID)
		v.checkSingleLine(key+".azure.subscription_id", auth.Azure.SubscriptionID)
	}
}

func (v *validator) checkApproval(approval Approval) {
	v.checkEnum("approval.mode", approval.Mode)
	v.checkItemFormats("approval.approvers", approval.Approvers, loginFormat)
	for i, rule := range approval.Rules {
		key := joinIndex("approval.rules", i)
		v.checkGlobs(key+".roots", rule.Roots)
		v.checkItemFormats(key+".approvers", rule.Approvers, loginFormat)
		approverCount := len(approval.GetEligibleApprovers(rule))
		if rule.Count < 0 {
			v.addProblem(key+".count", "is negative, but must be at least 1")
		} else if approverCount > 0 && rule.Count > approverCount {
			v.addProblem(key+".count", "requires %d approvers, but only %d are listed; lower count or add approvers",
				rule.Count, approverCount)
		}
	}
}

func (v *validator) checkMask(mask Mask) {
	for i, pattern := range mask.Patterns {
		key := joinIndex("mask.patterns", i)
		if compiled, err := regexp.Compile(pattern); err != nil {
			v.addProblem(key, "%v", err)
		} else if compiled.MatchString("") {
			v.addProblem(key, "%q matches empty text; make it match at least one character", pattern)
		}
	}
	v.checkItemFormats("mask.variables", mask.Variables, identifierFormat)
}
