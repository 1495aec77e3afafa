package engine

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice-ci/sluice/internal/engine/provider"
)

// unitMarker is an extra argument that Sluice adds to a unit's own engine command. unitWrapperScript uses it to
// distinguish that command from the commands that Terragrunt runs for the unit's dependencies.
const unitMarker = "-sluice-own-command"

// unitWrapperScript is what Terragrunt runs instead of the engine. Terragrunt gives the same environment to the unit
// and to its dependencies, but the workspace and the plugin cache that are chosen for the unit must not apply to them.
const unitWrapperScript = `#!/bin/sh
is_own=
for argument; do
	shift
	if [ "$argument" = ` + unitMarker + ` ]; then is_own=1; else set -- "$@" "$argument"; fi
done
if [ -n "$is_own" ] && [ -n "$SLUICE_UNIT_WORKSPACE" ]; then
	mkdir -p .terraform && printf %s "$SLUICE_UNIT_WORKSPACE" >.terraform/environment || exit
	unset TF_WORKSPACE
fi
if [ -n "$is_own" ] && [ -n "$SLUICE_UNIT_PLUGIN_CACHE" ]; then
	export TF_PLUGIN_CACHE_DIR="$SLUICE_UNIT_PLUGIN_CACHE" ` + trustPluginCacheVariable + `=1
fi
if [ -z "$is_own" ] && [ -n "$SLUICE_UNIT_PLACEHOLDERS" ] && ! [ . -ef "$SLUICE_UNIT_WORK_DIR" ]; then
	case $1:$(pwd -P) in
	init:*/` + terragruntCacheDir + `/* | output:*/` + terragruntCacheDir + `/*)
		export TF_REATTACH_PROVIDERS="$SLUICE_UNIT_PLACEHOLDERS" ;;
	esac
fi
exec "$SLUICE_UNIT_ENGINE" "$@"
`

// unitWrapper holds the path of the file that contains unitWrapperScript. The file is written on first use.
type unitWrapper struct {
	sync.Once
	path string
	err  error
}

// engineSettings are settings for the engine process of the root itself. They must not affect the engines that
// Terragrunt runs for a unit's dependencies.
type engineSettings struct {
	// workspace, if set, is selected through the file .terraform/environment. Unlike TF_WORKSPACE, that file lets init
	// fall back to the default workspace instead of creating a missing one.
	workspace string
	// pluginCache, if set, holds packages that the engine accepts even without a lock entry.
	pluginCache string
}

// canApplySettings reports whether [engineSettings] can be applied to the root. A unit needs unitWrapperScript for
// that, which cannot run on Windows.
func (r *Root) canApplySettings() bool { return !r.target.Terragrunt || runtime.GOOS != "windows" }

// newCommandWithSettings returns the command of [Root.newCommand] with settings applied. For a Terragrunt unit,
// unitWrapperScript applies them. For a unit on Windows, where that script cannot run, only settings.workspace is
// applied, through TF_WORKSPACE.
func (r *Root) newCommandWithSettings(args []string, settings engineSettings) (command, error) {
	cmd := r.newCommand(args)
	switch {
	case settings == engineSettings{}:
		return cmd, nil
	case !r.canApplySettings():
		cmd.env = append(cmd.env, "TF_WORKSPACE="+settings.workspace)
		return cmd, nil
	case !r.target.Terragrunt:
		return r.applySettings(cmd, settings)
	}
	wrapperPath, err := r.engine.writeUnitWrapper()
	cmd.args = append(cmd.args, unitMarker)
	cmd.env = append(cmd.env, "TG_TF_PATH="+wrapperPath, "SLUICE_UNIT_ENGINE="+r.engine.options.EnginePath,
		"SLUICE_UNIT_WORKSPACE="+settings.workspace, "SLUICE_UNIT_PLUGIN_CACHE="+settings.pluginCache)
	return cmd, err
}

// applySettings returns cmd with the environment variables for settings, and writes settings.workspace, if set, to the
// root's workspace file. cmd must start the engine directly, and not through Terragrunt.
func (r *Root) applySettings(cmd command, settings engineSettings) (command, error) {
	if settings.pluginCache != "" {
		cmd.env = cmd.env.withTrustedPluginCache(settings.pluginCache)
	}
	if settings.workspace == "" {
		return cmd, nil
	}
	cmd.env = append(cmd.env, "TF_WORKSPACE=")
	if err := os.MkdirAll(filepath.Dir(r.getWorkspaceFile()), 0o755); err != nil {
		return cmd, err
	}
	return cmd, os.WriteFile(r.getWorkspaceFile(), []byte(settings.workspace), 0o644)
}

// getWorkspaceFile returns the path of the file in which the engine records the selected workspace.
func (r *Root) getWorkspaceFile() string {
	return filepath.Join(r.workDir, defaultDataDir, "environment")
}

// skipDependencyProviders returns env with settings that skip provider downloads for the unit's dependencies.
// Terragrunt initialises each dependency in order to read its outputs, and reading outputs needs no provider. The
// settings cover the providers that this unit or this run is known to use. It returns env unchanged if the downloads
// cannot be skipped safely.
func (r *Root) skipDependencyProviders(env environment) (environment, error) {
	supportsPlaceholders := r.engine.isVersionInRange(relayTofuVersions, relayTerraformVersions) &&
		env.getValue("TF_REATTACH_PROVIDERS") == ""
	// Once init has set r.Providers, the wrapper script can recognise the unit's own commands only by their working
	// directory. Skip no downloads if that directory is unknown.
	isWorkDirUnknown := r.Providers != nil && r.workDir == r.target.Dir
	if !r.target.HasPrivateDependencies || !supportsPlaceholders || isWorkDirUnknown || !r.canShareProviders(env) {
		return env, nil
	}
	addresses := slices.Collect(maps.Keys(r.Providers))
	for _, lock := range r.locks {
		addresses = append(addresses, lock.Address)
	}
	for _, stored := range r.engine.providers.listPackages() {
		addresses = append(addresses, stored.address)
	}
	wrapperPath, err := r.engine.writeUnitWrapper()
	env = env.withValue("TG_TF_PATH", wrapperPath).
		withValue("SLUICE_UNIT_ENGINE", r.engine.options.EnginePath).
		withValue("SLUICE_UNIT_WORK_DIR", r.workDir).
		withValue("SLUICE_UNIT_PLACEHOLDERS", provider.EncodePlaceholders(addresses))
	return env, err
}

// writeUnitWrapper returns the path of a file that contains unitWrapperScript. Only the first call writes the file.
func (e *Engine) writeUnitWrapper() (string, error) {
	wrapper := &e.unitWrapper
	wrapper.Do(func() {
		wrapper.path = filepath.Join(e.scratchDir, string(e.options.Binary))
		wrapper.err = os.WriteFile(wrapper.path, []byte(unitWrapperScript), 0o700)
	})
	return wrapper.path, wrapper.err
}
