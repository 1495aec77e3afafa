package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/ops/result"
)

// Call is one use of the target's module: a module block, the source of a Terragrunt unit, or an entry in a pin file.
// It holds the details that are needed to classify and edit its pin, which is the version in its source.
type Call struct {
	result.ModuleCall

	pin modulesource.Pin
	// commentVersion is the version in the comment after a pin to a git commit or an OCI image digest, as in
	// `?ref=9f0c2d4" # v1.3.0`.
	commentVersion string
	// uneditableReason, if set, explains why no upgrade can edit the call.
	uneditableReason string
	// otherModuleRoots names the roots for which the same source expression evaluates to another module.
	otherModuleRoots []string
	// expressionRange is the position in File of the expression that holds the pin. It is zero if the expression has
	// not been located.
	expressionRange byteRange
}

// hasCommentVersion reports whether the comment after the pin names version, with or without a leading "v".
func (c *Call) hasCommentVersion(version string) bool {
	return c.commentVersion != "" && trimVersionPrefix(c.commentVersion) == trimVersionPrefix(version)
}

// trimVersionPrefix removes a leading "v" that is followed by a digit.
func trimVersionPrefix(version string) string {
	if len(version) > 1 && version[0] == 'v' && '0' <= version[1] && version[1] <= '9' {
		return version[1:]
	}
	return version
}

// isNewVersionContentAddressed reports whether the new version, t.To, is a git commit ID or an OCI image digest, as
// opposed to a tag or a version number.
func (t Target) isNewVersionContentAddressed() bool {
	return modulesource.IsDigest(t.To) || t.module.Kind != modulesource.OCI && modulesource.IsCommit(t.To)
}

// findOldVersion returns the version in t.From that call is pinned to, or "" if there is none. The version in the
// comment after a pin counts too, unless call already has the new version.
func (t Target) findOldVersion(call *Call) string {
	index := slices.IndexFunc(t.From, call.pin.MatchesVersion)
	if index < 0 && !t.hasNewVersion(call) {
		index = slices.IndexFunc(t.From, call.hasCommentVersion)
	}
	if index < 0 {
		return ""
	}
	return t.From[index]
}

// hasNewVersion reports whether call is pinned to t.To or t.ToCommit, or the comment after its pin names t.To.
func (t Target) hasNewVersion(call *Call) bool {
	return call.pin.MatchesVersion(t.To) ||
		t.ToCommit != "" && call.pin.MatchesVersion(t.ToCommit) ||
		call.hasCommentVersion(t.To)
}

// getNewPin returns the pin that call will have after the upgrade, which is normally t.To. If call is pinned to a git
// commit or an OCI image digest, and t.To is a tag, it returns t.ToCommit instead, which is "" until the tag has been
// resolved.
func (t Target) getNewPin(call *Call) string {
	if call.pin.IsContentAddressed() && !t.isNewVersionContentAddressed() {
		return t.ToCommit
	}
	return t.To
}

// FindUnresolvedRemote returns the URL of the module's git repository if the version t.To must be resolved to a commit
// there. That is necessary if one of calls is upgradable and pinned to a commit, and t.ToCommit is not set. Otherwise
// it returns "".
func (t Target) FindUnresolvedRemote(calls []*Call) string {
	for _, call := range calls {
		isUpgradable := call.uneditableReason == "" && len(call.Roots) > 0 && t.findOldVersion(call) != ""
		if isUpgradable && t.getNewPin(call) == "" {
			return call.pin.Remote
		}
	}
	return ""
}

// classifyCall determines whether call is at an old version, the new version or another version, or cannot be upgraded.
// The results are the values for call.State and call.Reason. reason is a phrase such as "is at 1.2.0", which a message
// prints after the call's file and line. It is "" if call is at an old version or the new version.
func (t Target) classifyCall(call *Call) (state result.PinState, reason string) {
	if call.uneditableReason != "" {
		return result.PinRefused, call.uneditableReason
	}
	if t.findOldVersion(call) != "" {
		if reason := t.findUpgradeObstacle(call); reason != "" {
			return result.PinRefused, reason
		}
		return result.PinAtFrom, ""
	}
	if t.hasNewVersion(call) {
		return result.PinAtTo, ""
	}
	if problem, remedy := call.pin.DescribeUnpinned(); problem != "" {
		return result.PinRefused, problem + "; " + remedy
	}
	return result.PinAtOther, "is at " + cmp.Or(call.commentVersion, call.Pin)
}

// findUpgradeObstacle explains why call, which has an old version, cannot be upgraded. It returns "" if it can.
func (t Target) findUpgradeObstacle(call *Call) string {
	switch {
	case t.getNewPin(call) == "":
		return fmt.Sprintf("is pinned to a git commit or an OCI image digest; "+
			"pass the commit or image digest of version %s with --to-commit", t.To)
	case t.isNewVersionContentAddressed() && call.commentVersion != "":
		return fmt.Sprintf("has the version comment %q, which would become stale after the upgrade; "+
			"pass the new version number with --to, and pass %s with --to-commit", call.commentVersion, t.To)
	case len(call.otherModuleRoots) > 0:
		return fmt.Sprintf("is shared with %s, for which its source evaluates to another module; "+
			"give each module its own pin", joinNames(call.otherModuleRoots))
	}
	return ""
}

// GetPinStates returns the pin state of each root that uses one of calls, by root name. The state is [result.PinAtTo]
// if any of the root's calls has the new version, and otherwise [result.PinAtFrom] if any has an old version. Other
// roots are not in the map.
func (t Target) GetPinStates(calls []*Call) map[string]result.PinState {
	states := map[string]result.PinState{}
	for _, call := range calls {
		hasOldVersion := t.findOldVersion(call) != ""
		// Count a commit pin without a version comment as upgraded if t.ToCommit is unknown. The pin could be the new
		// commit, because t.ToCommit is resolved only while some pin still needs an upgrade.
		mayBeNewCommit := !hasOldVersion && call.commentVersion == "" && t.getNewPin(call) == ""
		for _, rootName := range call.Roots {
			if t.hasNewVersion(call) || mayBeNewCommit {
				states[rootName] = result.PinAtTo
			} else if hasOldVersion && states[rootName] == "" {
				states[rootName] = result.PinAtFrom
			}
		}
	}
	return states
}
