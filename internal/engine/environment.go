package engine

import (
	"context"
	"os"
	"slices"
	"strings"
)

// environment is a list of NAME=value entries. Its methods never modify the receiver.
type environment []string

// getValue returns the value of the variable name, or "" if it is not set. If env has several entries for name, it
// returns the last one, which is the value that a child process gets.
func (env environment) getValue(name string) string {
	for _, entry := range slices.Backward(env) {
		if value, hasName := strings.CutPrefix(entry, name+"="); hasName {
			return value
		}
	}
	return ""
}

// withValue returns a copy of env in which the variable name is set to value. An empty value removes the variable.
func (env environment) withValue(name, value string) environment {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	if value == "" {
		return env
	}
	return append(env, name+"="+value)
}

// withAutomationSettings returns a copy of env that disables prompts and update checks, selects workspace, and uses the
// default data directory. It overrides any TF_WORKSPACE or TF_DATA_DIR from the user's shell.
func (env environment) withAutomationSettings(workspace string) environment {
	return env.withValue("TF_IN_AUTOMATION", "1").
		withValue("TF_INPUT", "0").
		withValue("CHECKPOINT_DISABLE", "1").
		withValue("TF_WORKSPACE", workspace).
		withValue("TF_DATA_DIR", "")
}

// withTerragruntSettings returns a copy of env that makes Terragrunt run the engine at enginePath without retries, and
// forward the engine's output unchanged.
func (env environment) withTerragruntSettings(enginePath string) environment {
	return env.withValue("TG_TF_PATH", enginePath).
		withValue("TG_NON_INTERACTIVE", "true").
		withValue("TG_NO_COLOR", "true").
		withValue("TG_TF_FORWARD_STDOUT", "true").
		withValue("TG_NO_AUTO_RETRY", "true").
		withValue("TG_NO_TIPS", "true").
		withValue("TG_LOG_FORMAT", "bare").
		withValue("TG_LOG_LEVEL", "warn").
		withValue("TG_LOG_DISABLE", "").
		withValue("TG_LOG_CUSTOM_FORMAT", "").
		withValue("TG_ALL", "").
		withValue("TG_WORKING_DIR", "").
		withValue("TG_SOURCE_UPDATE", "") // Each command would download the source again, after it was hashed.
}

// buildEnvironment returns the environment for one command in the root.
func (r *Root) buildEnvironment(ctx context.Context) (environment, error) {
	baseEnv, err := r.target.GetEnvironment(ctx)
	if err != nil {
		return nil, err
	}
	env := environment(baseEnv).withAutomationSettings(r.workspace)
	if r.target.Terragrunt {
		env = env.withTerragruntSettings(r.engine.options.EnginePath)
	}
	if r.privatePluginCache != "" {
		env = env.withValue("TF_PLUGIN_CACHE_DIR", r.privatePluginCache)
	}
	if r.engine.options.DisableProviderProxy {
		return env, nil
	}
	env = env.withTunedGC()
	if r.target.Terragrunt {
		return r.skipDependencyProviders(env)
	}
	return env, nil
}

// newVersionEnvironment returns the minimal environment for a command that prints a program's version. Such a command
// runs outside any root, so the result has only a few variables of Sluice's own environment, such as PATH.
func newVersionEnvironment() environment {
	env := environment{"CHECKPOINT_DISABLE=1"}
	for _, name := range []string{"PATH", "HOME", "SystemRoot", "USERPROFILE", "APPDATA"} {
		env = env.withValue(name, os.Getenv(name))
	}
	return env
}
