package engine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/ops/spec"
)

// moduleConfig is the part of a module's configuration that decides how to run the engine on it.
type moduleConfig struct {
	// hasFixedCloudWorkspace is set if a cloud block names its workspace. The engine then rejects any other
	// TF_WORKSPACE.
	hasFixedCloudWorkspace bool
	// hasRemoteService is set by a cloud block, the remote backend or a state store. The state, and perhaps the plan,
	// is then handled by a service or a provider.
	hasRemoteService bool
	// isAmbiguous is set if the fields calls and providers may be wrong: a file or a value could not be read, or an
	// override file changes them.
	isAmbiguous bool
	// hasLocalExec is set by a local-exec provisioner.
	hasLocalExec bool
	// usesProgramResources is set by a resource or data source for which the provider runs a local program.
	usesProgramResources bool
	// usesRootPath is set by a reference to path.root or path.cwd.
	usesRootPath bool
	// backendType is empty without a backend block.
	backendType string

	calls []moduleCall
	// providers has every provider that the module uses, keyed by local name.
	providers map[string]*declaredProvider
}

// moduleCall is a module block.
type moduleCall struct {
	name, source, version string
	// isComputed is set if source or version refers to a variable. That field is then empty.
	isComputed bool
}

// declaredProvider is what a module requires of one provider. Both fields are empty for an implied provider.
type declaredProvider struct {
	source      string
	constraints []string
}

func newModuleConfig() *moduleConfig { return &moduleConfig{providers: map[string]*declaredProvider{}} }

// listConfigFiles returns the paths of the files in dir that binary loads as configuration.
func listConfigFiles(dir string, binary spec.Binary) []string {
	entries, _ := os.ReadDir(dir) // Ignore an unreadable directory here, because the engine reports it.
	hasEntry := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name })
	}
	var paths []string
	for _, entry := range entries {
		if !entry.IsDir() && hclread.IsLoadedFile(entry.Name(), binary != spec.Terraform, hasEntry) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// readModuleConfig parses the configuration files of the module in dir. An invalid file only sets isAmbiguous in the
// result, because the engine reports the error later.
func readModuleConfig(dir string, binary spec.Binary) *moduleConfig {
	config := newModuleConfig()
	var overrideBackendType string
	for _, path := range listConfigFiles(dir, binary) {
		file, err := parseHCLFile(path)
		if err != nil {
			config.isAmbiguous = true
			continue
		}
		config.readFileBody(file.Body)
		config.usesRootPath = config.usesRootPath || rootPathPattern().Match(file.Bytes)
		backendType := readBackendType(file.Body)
		config.backendType = cmp.Or(backendType, config.backendType)
		if hclread.IsOverrideFile(filepath.Base(path)) {
			config.isAmbiguous = config.isAmbiguous || changesRequirements(file.Body)
			overrideBackendType = cmp.Or(backendType, overrideBackendType)
		}
	}
	config.backendType = cmp.Or(overrideBackendType, config.backendType)
	return config
}

// readBackendType returns the type of the first backend block in fileBody, or "" if there is none.
func readBackendType(fileBody hcl.Body) string {
	for _, settings := range findBlocks(fileBody, "terraform") {
		if backends := findBlocks(settings.Body, "backend", "type"); len(backends) > 0 {
			return backends[0].Labels[0]
		}
	}
	return ""
}

// changesRequirements reports whether an override file sets the source or the version of a provider or a module.
func changesRequirements(overrideBody hcl.Body) bool {
	override := newModuleConfig()
	override.readFileBody(overrideBody)
	for _, declared := range override.providers {
		if declared.source != "" || len(declared.constraints) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(override.calls, func(call moduleCall) bool {
		return call.isComputed || call.source != "" || call.version != ""
	})
}

// readFileBody adds to c the settings, module blocks, providers and provisioners in body, which is one file's content.
func (c *moduleConfig) readFileBody(body hcl.Body) {
	for _, block := range findBlocks(body, "terraform") {
		c.readTerraformBlock(block.Body)
	}
	for _, block := range findBlocks(body, "module", "name") {
		source, version := findAttribute(block.Body, "source"), findAttribute(block.Body, "version")
		c.calls = append(c.calls, moduleCall{
			name: block.Labels[0], source: evaluateLiteral(source), version: evaluateLiteral(version),
			isComputed: isComputed(source) || isComputed(version),
		})
	}
	for _, block := range findBlocks(body, "provider", "name") {
		c.addProvider(block.Labels[0], findAttribute(block.Body, "version"))
	}
	for _, blockType := range []string{"resource", "data", "ephemeral"} {
		for _, block := range findBlocks(body, blockType, "type", "name") {
			resourceType := block.Labels[0]
			if findAttribute(block.Body, "provider") == nil {
				c.addProvider(hclread.GetImpliedProvider(resourceType), nil)
			}
			c.readProvisioners(block.Body)
			c.usesProgramResources = c.usesProgramResources || isProgramResource(resourceType)
		}
	}
	for _, block := range findBlocks(body, "removed") {
		c.readProvisioners(block.Body)
	}
}

// readProvisioners sets c.hasLocalExec if resourceBody has a local-exec provisioner.
func (c *moduleConfig) readProvisioners(resourceBody hcl.Body) {
	for _, provisioner := range findBlocks(resourceBody, "provisioner", "type") {
		c.hasLocalExec = c.hasLocalExec || provisioner.Labels[0] == "local-exec"
	}
}

// readTerraformBlock records in c the remote service and the required providers that a terraform block declares.
func (c *moduleConfig) readTerraformBlock(body hcl.Body) {
	for _, cloud := range findBlocks(body, "cloud") {
		c.hasRemoteService = true
		for _, workspaces := range findBlocks(cloud.Body, "workspaces") {
			c.hasFixedCloudWorkspace = findAttribute(workspaces.Body, "name") != nil
		}
	}
	for _, backend := range findBlocks(body, "backend", "type") {
		c.hasRemoteService = c.hasRemoteService || backend.Labels[0] == "remote"
	}
	c.hasRemoteService = c.hasRemoteService || len(findBlocks(body, "state_store", "type")) > 0
	for _, requiredProviders := range findBlocks(body, "required_providers") {
		attributes, _ := requiredProviders.Body.JustAttributes()
		for localName, attribute := range attributes {
			c.readRequiredProvider(localName, attribute.Expr)
		}
	}
}

// readRequiredProvider reads one attribute of a required_providers block.
func (c *moduleConfig) readRequiredProvider(localName string, expression hcl.Expression) {
	pairs, diagnostics := hcl.ExprMap(expression)
	if diagnostics.HasErrors() {
		c.addProvider(localName, expression) // The legacy form is a version constraint instead of an object.
		return
	}
	declared := c.addProvider(localName, nil)
	for _, pair := range pairs {
		switch evaluateLiteral(pair.Key) {
		case "source":
			source := evaluateLiteral(pair.Value)
			isConflicting := declared.source != "" && declared.source != source
			c.isAmbiguous = c.isAmbiguous || source == "" || isConflicting
			declared.source = source
		case "version":
			c.addProvider(localName, pair.Value)
		}
	}
}

// addProvider records that the module uses the provider localName, and returns that provider's entry. Unless
// versionConstraint is nil, it adds the constraint to the entry. A constraint that is not a literal string sets
// c.isAmbiguous.
func (c *moduleConfig) addProvider(localName string, versionConstraint hcl.Expression) *declaredProvider {
	if c.providers[localName] == nil {
		c.providers[localName] = &declaredProvider{}
	}
	declared := c.providers[localName]
	if versionConstraint != nil {
		constraint := evaluateLiteral(versionConstraint)
		c.isAmbiguous = c.isAmbiguous || constraint == ""
		declared.constraints = append(declared.constraints, constraint)
	}
	return declared
}
