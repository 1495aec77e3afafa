package engine

import (
	"strings"
	"time"
)

// buildInitArgs returns the arguments of the init command for target. It omits -backend-config if backendConfigPath is
// empty.
func buildInitArgs(target Target, backendConfigPath string) []string {
	args := []string{"init", "-input=false", "-no-color"}
	if target.Upgrade {
		args = append(args, "-upgrade")
	}
	if target.Reconfigure {
		args = append(args, "-reconfigure")
	}
	if backendConfigPath != "" {
		args = append(args, "-backend-config="+backendConfigPath)
	}
	return args
}

// buildPlanArgs returns the arguments of a plan command that saves its plan to planPath. The command waits up to
// lockTimeout for the state lock. If lockTimeout is zero, the command does not lock the state.
func buildPlanArgs(planPath string, lockTimeout time.Duration) []string {
	lockFlag := "-lock=false"
	if lockTimeout > 0 {
		lockFlag = "-lock-timeout=" + lockTimeout.String()
	}
	return []string{"plan", "-input=false", "-no-color", "-detailed-exitcode", lockFlag, "-out=" + planPath}
}

// buildApplyArgs returns the arguments of an apply command for the plan file at planPath. The command always locks the
// state, and waits up to lockTimeout for the lock. If lockTimeout is zero, a held lock fails the apply immediately.
func buildApplyArgs(planPath string, lockTimeout time.Duration) []string {
	return []string{"apply", "-input=false", "-no-color", "-lock-timeout=" + lockTimeout.String(), planPath}
}

// buildJSONArgs returns the arguments that make subcommand, which is "show" or "output", print one JSON document.
func buildJSONArgs(subcommand string, operands ...string) []string {
	return append([]string{subcommand, "-json", "-no-color"}, operands...)
}

func buildVarFileArgs(paths []string) []string {
	args := make([]string, len(paths))
	for i, path := range paths {
		args[i] = "-var-file=" + path
	}
	return args
}

// buildUnlockArgs returns the arguments of a force-unlock command that releases the state lock with lockID.
func buildUnlockArgs(lockID string) []string {
	args := []string{"force-unlock", "-force", "-no-color"}
	if strings.HasPrefix(lockID, "-") {
		// Add "--" so that lockID is not parsed as a flag. Other IDs get no "--", because Terragrunt forwards that
		// separator as "-".
		args = append(args, "--")
	}
	return append(args, lockID)
}

// getSubcommand returns the leading elements of args that name the engine's subcommand, such as "state", "push".
func getSubcommand(args []string) []string {
	if len(args) > 1 && !strings.HasPrefix(args[1], "-") && (args[0] == "state" || args[0] == "workspace") {
		return args[:2]
	}
	return args[:1]
}
