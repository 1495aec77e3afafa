package engine

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	modulesDir = defaultDataDir + "/modules"
	// maxCallDepth is the depth beyond which module calls are assumed to be a cycle, which the engine reports.
	maxCallDepth = 32

	terraformRegistry = "registry.terraform.io"
	openTofuRegistry  = "registry.opentofu.org"
)

// moduleManifest is the engine's modules.json, which lists the modules that a root calls.
type moduleManifest struct{ Modules []moduleRecord }

// moduleRecord is one module in a [moduleManifest].
type moduleRecord struct {
	// Key is the path of module block names from the root module, joined by dots.
	Key     string
	Source  string
	Version string `json:",omitempty"`
	// Dir has forward slashes and is relative to the root.
	Dir string
}

// moduleTree is a root module with all the modules that it calls, except those that are not downloaded yet.
type moduleTree struct {
	// providerConstraints maps the address of every required provider to its version constraints.
	providerConstraints map[string][]string
	// localModules are in the repository, and downloadedModules were installed by init.
	localModules, downloadedModules []moduleRecord
	// remoteCalls are the calls from the repository's modules to modules outside it. Each name is a manifest key.
	remoteCalls []moduleCall
	// isComplete is set if no module remains to be downloaded.
	isComplete bool
	// noRelayReason is why the configuration prevents the use of the provider relay, or "".
	noRelayReason string
	// isAmbiguous is set if the tree may be wrong: it may lack a module block, or record the wrong source for one.
	isAmbiguous bool

	root           *Root
	installedByKey map[string]moduleRecord
	configByDir    map[string]*moduleConfig
}

func (r *Root) getManifestPath() string { return filepath.Join(r.workDir, modulesDir, "modules.json") }

// readModuleTree reads the configuration of the root module and of every module on disk that it calls, directly or
// indirectly.
func (r *Root) readModuleTree() *moduleTree {
	tree := &moduleTree{
		root: r, isComplete: true, providerConstraints: map[string][]string{},
		installedByKey: map[string]moduleRecord{}, configByDir: map[string]*moduleConfig{".": r.config},
	}
	var manifest moduleManifest
	_ = readJSONFile(r.getManifestPath(), &manifest) // Ignore an invalid manifest here, because the engine reports it.
	for _, record := range manifest.Modules {
		tree.installedByKey[record.Key] = record
	}
	if r.config.hasRemoteService {
		tree.noRelayReason = "a root has a cloud block, the remote backend or a state store"
	}
	tree.addModule(moduleRecord{Dir: "."}, true)
	return tree
}

// addModule adds module to the tree and, recursively, the modules that it calls. isInRepository is false for a module
// that init installed.
func (t *moduleTree) addModule(module moduleRecord, isInRepository bool) {
	config := t.configByDir[module.Dir]
	if config == nil {
		config = readModuleConfig(makeAbsolute(t.root.workDir, module.Dir), t.root.engine.options.Binary)
		t.configByDir[module.Dir] = config
	}
	t.addRequirements(config)
	if strings.Count(module.Key, ".") > maxCallDepth {
		t.noRelayReason = "modules call each other in a cycle"
		t.isAmbiguous = true
		// Cache an empty configuration for this directory, so that any later visit stops the recursion at once.
		t.configByDir[module.Dir] = &moduleConfig{}
		return
	}
	for _, call := range config.calls {
		call.name = strings.TrimPrefix(module.Key+"."+call.name, ".")
		isLocalSource := strings.HasPrefix(call.source, "./") || strings.HasPrefix(call.source, "../")
		if isInRepository && isLocalSource {
			child := moduleRecord{Key: call.name, Source: call.source, Dir: path.Join(module.Dir, call.source)}
			t.localModules = append(t.localModules, child)
			t.addModule(child, true)
			continue
		}
		if isInRepository {
			t.remoteCalls = append(t.remoteCalls, call)
		}
		child, isInstalled := t.installedByKey[call.name]
		if !isInstalled {
			t.isComplete = false
			continue
		}
		t.downloadedModules = append(t.downloadedModules, child)
		t.addModule(child, false)
	}
}

// addRequirements adds the provider requirements of one module's config to the tree. It sets t.noRelayReason if that
// module prevents the use of the provider relay.
func (t *moduleTree) addRequirements(config *moduleConfig) {
	switch {
	case config.isAmbiguous:
		t.isAmbiguous = true
		t.noRelayReason = "a module overrides its providers or its module calls, or cannot be read"
	case config.hasLocalExec:
		t.noRelayReason = "a local-exec provisioner could start another engine, which would inherit the relay"
	}
	for localName, declared := range config.providers {
		isBuiltIn := localName == "terraform" && declared.source == "" ||
			strings.HasPrefix(declared.source, "terraform.io/builtin/")
		if isBuiltIn {
			continue
		}
		address := expandProviderAddress(cmp.Or(declared.source, localName), t.root.engine.getDefaultRegistry())
		t.providerConstraints[address] = append(t.providerConstraints[address], declared.constraints...)
	}
}

// expandProviderAddress returns source as HOST/NAMESPACE/TYPE, in lower case and with defaults for the omitted parts.
func expandProviderAddress(source, defaultRegistry string) string {
	parts := strings.Split(strings.ToLower(source), "/")
	omittedCount := max(0, 3-len(parts))
	defaults := []string{defaultRegistry, "hashicorp"}
	return strings.Join(slices.Concat(defaults[:omittedCount], parts), "/")
}

func (e *Engine) getDefaultRegistry() string {
	if e.options.Binary == spec.Terraform {
		return terraformRegistry
	}
	return openTofuRegistry
}
