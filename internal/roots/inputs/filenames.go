package inputs

import (
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// LockFile is the name of the file that pins a root's providers.
const LockFile = ".terraform.lock.hcl"

// StackFile is the name of the file that declares units which Terragrunt generates from templates.
const StackFile = "terragrunt.stack.hcl"

// IsUnitFile reports whether a file called baseName is the configuration of a Terragrunt unit.
func IsUnitFile(baseName string) bool {
	return baseName == "terragrunt.hcl" || baseName == "terragrunt.hcl.json"
}

// IsAutoVarFile reports whether an engine loads a var file called baseName without a -var-file argument.
func IsAutoVarFile(baseName string) bool {
	baseName = strings.TrimSuffix(baseName, ".json")
	return baseName == "terraform.tfvars" || strings.HasSuffix(baseName, ".auto.tfvars")
}

// ListAutoVarFiles returns the paths of the automatic var files in dir, in the order in which an engine loads them.
func (t *Tree) ListAutoVarFiles(dir string) []string {
	var defaultFiles, autoFiles []string
	for _, baseName := range t.ListFileNames(dir) {
		if strings.TrimSuffix(baseName, ".json") == "terraform.tfvars" {
			defaultFiles = append(defaultFiles, path.Join(dir, baseName))
		} else if IsAutoVarFile(baseName) {
			autoFiles = append(autoFiles, path.Join(dir, baseName))
		}
	}
	return append(defaultFiles, autoFiles...)
}

// IsLoadedConfiguration reports whether the engine would load a file at name as configuration.
func (t *Tree) IsLoadedConfiguration(name string) bool {
	return hclread.IsLoadedFile(name, t.isOpenTofu, t.hasEntry)
}

func (t *Tree) hasEntry(name string) bool {
	_, exists := t.FindEntry(name)
	return exists
}

// isEngineOutput reports whether entry is a file that an engine writes: a state, an untracked lock file or a file in an
// engine's cache directory. If such a file were an input, every run would make the root out of date again.
func isEngineOutput(entry git.Entry) bool {
	baseName := path.Base(entry.Path)
	isStateFile := strings.HasSuffix(baseName, ".tfstate") ||
		strings.Contains(baseName, ".tfstate.") && !hclread.IsConfigFile(baseName)
	return isStateFile || baseName == LockFile && entry.Untracked || git.IsInEngineCache(entry.Path)
}

// isEngineFile reports whether a file called baseName is a configuration file, a lock file or a var file. Such a file
// has no effect on a root unless the engine loads it.
func isEngineFile(baseName string) bool {
	return hclread.IsConfigFile(baseName) || IsUnitFile(baseName) || baseName == LockFile ||
		hclread.GetExtension(baseName) == ".tfvars"
}

// isDocumentation reports whether the file at name is written for people, or for tools other than the engine.
// Such a file is an input only if the configuration refers to it.
func isDocumentation(name string) bool {
	dir, baseName := path.Split(name)
	isBelowAny := func(dirNames ...string) bool {
		return slices.ContainsFunc(dirNames, func(dirName string) bool {
			return strings.Contains("/"+dir, "/"+dirName+"/")
		})
	}
	switch strings.ToLower(path.Ext(baseName)) {
	case ".md", ".mdx", ".markdown", ".rst", ".adoc":
		return true
	case ".png", ".jpg", ".jpeg", ".gif", ".svg", ".drawio", ".pdf":
		if isBelowAny("docs", "doc") {
			return true
		}
	}
	switch strings.TrimSuffix(strings.ToLower(baseName), ".txt") {
	case "readme", "license", "licence", "notice", "changelog", "codeowners",
		"sluice.yml", ".gitignore", ".gitattributes", ".gitkeep", ".gitlab-ci.yml", ".editorconfig",
		".pre-commit-config.yaml", ".tflint.hcl", ".terraform-docs.yml", "renovate.json":
		return true
	}
	isTestFile := strings.Contains(baseName, ".tftest.") || strings.Contains(baseName, ".tofutest.")
	return isTestFile || isBelowAny(".sluice", ".github", ".gitlab", ".forgejo", ".gitea")
}

// isDataFile reports whether the file at name is YAML or JSON.
func isDataFile(name string) bool {
	extension := path.Ext(name)
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}
